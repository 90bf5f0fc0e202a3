import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from annealearn.compute import matrices, memory, streams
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


def test_tiled_algebra_matches_numpy_on_any_threads(rng):
    rows, found = rng.normal(size=(700, 900)), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            matrices.add_gram(gram := np.eye(700), rows)
            found.append(matrices.invert_cholesky(gram))
            assert {x["num_threads"] for x in threadpool_info()} <= {threads}
    assert np.array_equal(*found)
    assert np.allclose(found[0], np.linalg.inv(np.linalg.cholesky(rows @ rows.T + np.eye(700))))
    assert np.allclose(matrices.times_lower_transposed(rows.T, found[0]), rows.T @ found[0].T)
    assert np.allclose(matrices.product(rows, rows.T), rows @ rows.T)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": 900,
                "job/memory.current": 500,
                "job/memory.stat": "inactive_file 100",
                "job/step/memory.max": "max",
            },
        ),
        (
            "4:memory:/docker/1",
            {
                "memory/memory.limit_in_bytes": 900,
                "memory/memory.usage_in_bytes": 500,
                "memory/memory.stat": "total_inactive_file 100",
            },
        ),
    ],
)
def test_a_containers_memory_limit(tmp_path, monkeypatch, line, files):
    for name, content in (files | {"own": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.available_memory() == 500


def test_slurms_memory_limit(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    with pytest.raises(MemoryError, match="is free"):
        memory.require_memory(2**28, "a job", "ask for more")
