import numpy as np
import pytest

from rootward.faults.cycles import Spectrum


def test_harmonics_match_the_fourier_series():
    phase = 2 * np.pi * np.arange(6000) / 60 + 0.01
    waves = np.column_stack([np.sign(np.sin(phase)), np.arcsin(np.sin(phase)), np.sin(phase)])
    noise = np.random.default_rng(0).normal(0, 0.05, waves.shape)
    spectrum = Spectrum.of(waves + noise, np.array([0, 6000]))
    (cycle,) = spectrum.cycles()
    assert cycle.frequency == pytest.approx(1 / 60, rel=1e-3)
    expected = [np.hypot(1 / 3, 1 / 5), np.hypot(1 / 9, 1 / 25), 0]
    np.testing.assert_allclose(spectrum.harmonics(cycle), expected, rtol=0.1, atol=0.005)
