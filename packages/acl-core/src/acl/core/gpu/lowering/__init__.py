"""Turns nodes into launches."""
