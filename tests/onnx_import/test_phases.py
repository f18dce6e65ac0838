"""Vocoders take the phase of a short STFT with a division and a few comparisons, so its rounding errors matter."""

import numpy as np

import acl.graph

from .cases import Chance, Fed, build


def test_no_bin_of_a_steady_frame_is_zero_and_a_negative_real_one_has_the_phase_pi():
    signal = np.repeat(Chance(0).reals(1, 500), 40, axis=1)
    window = np.hanning(21)[:20].astype(np.float32)
    model, feeds = build("STFT", 17, [Fed(signal[..., None]), np.int64(5), window, np.int64(20)])
    [bins] = acl.graph.load(model.SerializeToString(), "neon").run(feeds)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 20, axis=1)[:, ::5]
    np.testing.assert_allclose(bins[..., 0] + 1j * bins[..., 1], np.fft.rfft(frames * np.float64(window)), atol=1e-5)
    assert bins.any(-1).all()
    real, imaginary = np.moveaxis(bins[:, :, [0, -1]], -1, 0)
    assert (imaginary[real < 0] > 0).all()
