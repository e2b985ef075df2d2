import numpy as np
import pytest

from icl_robot.recording.report.series import MAX_BINS, Durations, Series


def test_long_series_keep_their_means_extremes_and_quantiles():
    values, series, durations = np.random.default_rng(0).lognormal(size=6400), Series(), Durations()
    for x, value in enumerate(values.tolist()):
        series.add(x, value)
        durations.add(value)
    _, mean, low, high = series.columns()
    bins = values.reshape(-1, series.width)
    assert len(mean) <= MAX_BINS
    np.testing.assert_allclose([mean, low, high], [bins.mean(1), bins.min(1), bins.max(1)])
    for share in (0.5, 0.99):
        assert durations.quantile_ms(share) == pytest.approx(np.quantile(values, share), rel=0.025)
