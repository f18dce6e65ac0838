"""What each operator computes, in NumPy: the oracle, the constant folder, and the source of every 8-bit table."""
