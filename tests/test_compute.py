import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from annealearn.compute import streams
from annealearn.compute.products import FixedProduct
from annealearn.compute.sampling import sample_frequencies


def keys(count):
    return streams.row_keys(np.arange(count)[:, None])


@pytest.mark.parametrize("shots", [1, 7, 64, 1000, 100_000])
def test_shots_are_multinomial(rng, shots):
    p = rng.dirichlet(np.ones(64)).astype(np.float32)
    p[[0, 17, 63]] = 0
    counts = (sample_frequencies(np.tile(p, (3000, 1)), shots, keys(3000)) * shots).round()
    assert (counts.sum(axis=1) == shots).all()
    assert not counts[:, p == 0].any()
    share = p[p > 0] / p.sum(dtype=float)
    assert stats.chisquare(counts.sum(axis=0)[p > 0], share * 3000 * shots).pvalue > 1e-3
    assert counts.var(axis=0).sum() == pytest.approx(shots * (share * (1 - share)).sum(), rel=0.03)


def test_keys_follow_values_not_types():
    rows = np.array([[0, 3], [3, 0], [0, 4]], np.uint8)
    assert len(set(streams.row_keys(rows))) == 3
    assert np.array_equal(streams.row_keys(rows), streams.row_keys(np.where(rows, rows, -0.0)))


def test_split_streams_are_uniform_and_unrelated():
    draws = streams.uniform(streams.split(keys(500), 20), 4)
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(draws[:-1, 1], draws[1:, 0])[0, 1]) < 0.04


@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 40), st.sampled_from("fd"))
def test_products_match_numpy_and_ignore_the_batch(rows, depth, columns, dtype):
    rng = np.random.default_rng(rows)
    x, weights = rng.normal(size=(rows, depth)), rng.normal(size=(depth, columns)).astype(dtype)
    product = FixedProduct(weights)
    assert product(x) == pytest.approx(x @ weights, abs=1e-4)
    assert np.array_equal(product(x)[-1:], product(x[-1:]))
