"""Kernels: each runs any sub-window of its tiles without the GIL."""
