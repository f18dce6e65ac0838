"""Micro-kernels, written once and built once for each instruction set."""
