"""Rewrites of a program that keep its results and make it quicker.

Each is one sweep over the nodes, and none reads a large constant, except to check that F16 can hold it.
"""

from __future__ import annotations

from dataclasses import replace

from acl.core import ArgumentError, Program
from acl.core.ir.program import live_nodes

from .activations import recognise_activations
from .attention import recognise_attention
from .fusion import fuse_layers
from .layout import cancel_transposes
from .lookups import convert_after_lookups
from .precision import narrow_to_half
from .quantization import quantize_operators
from .rms_norms import recognise_rms_norms
from .shuffles import merge_shuffles
from .simplify import simplify


def optimize(program: Program, *, fuse: bool = True, precision: str = "f32") -> Program:
    """A program with the same inputs and results. With `fuse=False`, every layer keeps a node and a tensor."""
    if precision not in ("f32", "f16"):
        raise ArgumentError(f"precision must be 'f32' or 'f16', not {precision!r}")
    program = replace(program, nodes=live_nodes(program.nodes, program.outputs))  # a dead reader would block fusion
    program = simplify(program)
    if fuse:
        program = recognise_attention(program)
    program = simplify(cancel_transposes(program))
    program = convert_after_lookups(quantize_operators(program))
    if fuse:
        program = merge_shuffles(program)
        program = fuse_layers(recognise_rms_norms(recognise_activations(program)), precision == "f16")
    return narrow_to_half(program) if precision == "f16" else program
