"""Cython's support code for memoryviews and the like, which setup.py builds once for all the extensions."""
