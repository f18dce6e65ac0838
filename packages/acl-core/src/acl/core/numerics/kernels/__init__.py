"""The reference kernel of each operator."""
