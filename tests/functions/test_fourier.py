"""Fourier transforms, against NumPy's in float64."""

import numpy as np
import pytest

from acl import neon
from acl.core import Tensor
from acl.core.testing import assert_matches

from .running import OUT, assert_refuses_cleanly, everywhere, noise, on_cpus, run


def numbers(parts):
    return parts.astype(float) @ [1, 1j][: parts.shape[-1]]


def parts(numbers):
    return np.stack([numbers.real, numbers.imag], axis=-1).astype(np.float32)


@on_cpus
@pytest.mark.parametrize(("shape", "axis"), [((64, 2), -1), ((3, 37, 1), 1), ((30, 2, 5, 2), 0), ((1, 4, 2), -2)])
def test_fft_1d(package, shape, axis):
    x = noise(*shape)
    for direction, transform in (("forward", np.fft.fft), ("inverse", np.fft.ifft)):
        result = run(package.FFT1D, x, OUT, package.FFT1DInfo(axis, direction))
        assert_matches(result, parts(transform(numbers(x), axis=axis)), 1e-5)


@everywhere
def test_fft_2d_of_real_numbers_and_back(package):
    x, back = noise(2, 12, 7, 1), Tensor(np.zeros((2, 12, 7, 1), np.float32))
    spectrum = run(package.FFT2D, x, OUT)
    assert_matches(spectrum, parts(np.fft.fft2(numbers(x))), 1e-5)
    run(package.FFT2D, spectrum, back, package.FFT2DInfo(1, 2, package.FFTDirection.INVERSE))
    assert_matches(back.numpy(), x, 1e-5)


USES = {"FFT1D": (noise(3, 4, 2), OUT, neon.FFT1DInfo()), "FFT2D": (noise(3, 4, 2), OUT, neon.FFT2DInfo())}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
