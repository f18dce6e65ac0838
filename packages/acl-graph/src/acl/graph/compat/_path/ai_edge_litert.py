"""Is found in place of ai_edge_litert after `acl.graph.compat.install()`."""

from acl.graph.compat.replacing import stand_in_for

stand_in_for("ai_edge_litert")
