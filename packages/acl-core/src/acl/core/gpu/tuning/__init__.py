"""Chooses each layer's tiling: by a guess, or by timing the candidates."""
