"""The rewriter, and the rules that acl-graph and the back ends share."""
