"""Runs that feed some of a model's outputs back to its inputs."""
