"""From a graph and the shapes of its inputs to compiled programs."""
