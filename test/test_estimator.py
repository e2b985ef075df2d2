import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icl_robot.estimator import Estimator, EstimatorSettings

rewards = st.floats(-100, 100)
visits = st.lists(st.tuples(st.integers(-3, 5), rewards), min_size=1, max_size=40)
NO_FLOOR = EstimatorSettings(sigma_floor=1e-12)


@given(st.lists(rewards, min_size=1, max_size=40))
def test_it_equals_the_papers_recursions(received):
    estimator, mu, variance = Estimator(NO_FLOOR), 0.0, 0.0
    for n, x in enumerate(received):
        new_mu = n / (n + 1) * mu + x / (n + 1)  # equation 7
        variance = n / (n + 1) * (variance + mu**2) + x**2 / (n + 1) - new_mu**2  # equation 8
        mu = new_mu
        estimator.update(7, x)
        assert estimator.mu(7) == pytest.approx(mu, abs=1e-9)
        assert estimator.sigma(7) ** 2 == pytest.approx(variance, abs=1e-7)


@given(visits, st.sampled_from([1.0, 0.9, 0.3]), st.integers(0, 40))
def test_a_batch_equals_one_at_a_time(pairs, forgetting, cut):
    settings = EstimatorSettings(forgetting=forgetting)
    single, batched = Estimator(settings), Estimator(settings)
    for key, reward in pairs:
        single.update(key, reward)
    for part in (pairs[:cut], pairs[cut:]):
        batched.update([key for key, _ in part], [reward for _, reward in part])
    for column, values in single.table():
        assert getattr(batched.table(), column) == pytest.approx(values, abs=1e-8)


def test_it_holds_over_a_million_rewards_with_a_large_offset():
    noise = np.random.default_rng(0).normal(size=1_000_000)
    estimator = Estimator(NO_FLOOR)
    for part in [*np.split(noise[:2000], 2000), *np.split(noise[2000:], 1000)]:
        estimator.update(np.zeros(len(part)), part + 1e9)
    assert estimator.mu(0) - 1e9 == pytest.approx(noise.mean(), abs=1e-4)
    assert estimator.sigma(0) == pytest.approx(noise.std(), rel=1e-5)


def test_the_internal_reward_is_equation_9_from_the_baseline_with_a_floor():
    estimator = Estimator(EstimatorSettings(baseline=-10, sigma_floor=0.5))
    estimator.update([1, 1, 2], [-8, -4, -7])
    expected = np.array([4 / 2, 3 / 0.5, 0]) / math.sqrt(2 * math.pi)
    assert estimator.internal_reward([1, 2, 3]) == pytest.approx(expected)


def test_forgetting_weighs_older_rewards_less():
    estimator = Estimator(EstimatorSettings(forgetting=0.5))
    estimator.update([0, 0, 0], [8, 0, 1])
    assert estimator.mu(0) == pytest.approx((8 / 4 + 1) / 1.75)


def test_a_nan_reward_is_refused_and_changes_nothing():
    estimator = Estimator()
    estimator.update(1, 2.0)
    before = estimator.table()
    with pytest.raises(ValueError, match="NaN"):
        estimator.update([1, 2], [3.0, math.nan])
    assert estimator.table() == before
