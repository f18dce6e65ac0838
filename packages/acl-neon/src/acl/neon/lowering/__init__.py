"""Turns a program into kernels: Python picks every algorithm and tile here, once."""
