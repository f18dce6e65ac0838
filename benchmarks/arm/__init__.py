"""Estimates for Arm processors, made under emulation."""
