"""The reference Fourier transform."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call


def transform(op: ops.Fourier, call: Call) -> Array:
    parts = call.wide(0)
    signal = parts[..., 0] + (1j * parts[..., 1] if parts.shape[-1] == 2 else 0)
    result = (np.fft.ifft if op.inverse else np.fft.fft)(signal)[..., : call.output.shape[-2]]
    return np.stack([result.real, result.imag], -1)
