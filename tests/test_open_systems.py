"""Dephasing, relaxation and the bath, against QuTiP and against what physics demands."""

import numpy as np
import pytest

from annealearn import (
    AnnealClassifier,
    Bath,
    Graph,
    Schedule,
    Simulator,
    Tiles,
    Training,
    diagnostics,
    load,
    presets,
    save,
    sweep,
)
from annealearn.testing import check_annealer
from tests.open_systems import lindblad, redfield
from tests.reference import SCHEDULE_KINDS, distance, energies, random_anneal

CHIP, BATH = Schedule.device("Advantage2_system1"), Bath.device("Advantage2_system1")
KITE = Graph([(2, 0), (0, 1), (1, 2), (3, 1)])


def terms(rng, graph, rows=2, size=1):
    return (size * rng.uniform(-1, 1, (rows, n)) for n in (graph.n_edges, graph.n_qubits))


@pytest.mark.parametrize("rate", [1e-3, 0.1, 3, 30])
@pytest.mark.parametrize("kinds", [(1, 0), (0, 1), (0.5, 1)])
@pytest.mark.parametrize("graph", [Graph([], 1), KITE, Graph.chain(5)])
def test_damping_agrees_with_mesolve(rate, kinds, graph, rng):
    (J, h), rates = (
        terms(rng, graph),
        dict(zip(("dephasing", "relaxation"), rate * np.array(kinds), strict=True)),
    )
    p = Simulator(2, **rates).probabilities(graph, J, h)
    assert distance(p[1], lindblad(graph, J[1], h[1], 2, **rates, tol=1e-7)) < 1e-4
    assert p.min() >= 0
    assert p.sum(axis=1) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(x, marks=pytest.mark.slow) for x in range(4, 40))]
)
def test_damping_meets_tol_on_random_anneals(seed):
    case, rng = (
        random_anneal(seed, SCHEDULE_KINDS[seed % 4], most_qubits=5, rows=6),
        np.random.default_rng(seed),
    )
    graph, J, h, time, schedule = case.values()
    rates = dict(
        zip(
            ("dephasing", "relaxation"),
            10 ** rng.uniform(-3, 1, 2) * [1, seed % 3 == 0],
            strict=True,
        )
    )
    tol = 1e-6 if seed % 5 == 0 else 1e-4
    p = Simulator(time, schedule, tol=tol, **rates).probabilities(graph, J, h)
    for row in (seed % 3, 3 + seed % 3):
        assert distance(p[row], lindblad(graph, J[row], h[row], time, schedule, **rates)) < tol


def test_no_noise_is_the_closed_system_and_a_trace_of_it_nearly(rng):
    J, h = terms(rng, KITE, size=0.4)
    closed = Simulator(5, CHIP).probabilities(KITE, J, h)
    for settings in ({"dephasing": 0, "relaxation": 0}, {"bath": Bath(20, 0)}):
        assert np.array_equal(Simulator(5, CHIP, **settings).probabilities(KITE, J, h), closed)
    for settings, tol in (({"dephasing": 1e-9}, 1e-4), ({"bath": Bath(20, 1e-9)}, 1e-3)):
        assert (
            distance(Simulator(5, CHIP, **settings).probabilities(KITE, J, h), closed).max() < tol
        )


@pytest.mark.parametrize("engine", ["density matrix", "trajectories"])
@pytest.mark.parametrize("start", [None, "0110"])
def test_each_damped_engine_from_each_start(engine, start, rng):
    (J, h), rates = terms(rng, KITE, 1), {"dephasing": 0.2, "relaxation": 0.3}
    simulator = Simulator(2, engine=engine, trajectories=1000, **rates)
    p, truth = (
        simulator.probabilities(KITE, J, h, start=start)[0],
        lindblad(KITE, J[0], h[0], 2, start=start, **rates),
    )
    assert abs(p - truth).max() < (1e-4 if engine == "density matrix" else 1.5 / 1000**0.5)


def test_trajectories_take_over_beyond_a_density_matrix(rng):
    """Bonds of 0 leave the first five qubits to themselves."""
    (J, h), sites = terms(rng, chain := Graph.chain(14), 1), [(0, 1), (3, 4)]
    J[0, 4] = 0
    simulator = Simulator(2, dephasing=0.1, relaxation=0.05)
    alone = simulator.marginals(Graph.chain(5), J[:, :4], h[:, :5], sites=sites)
    assert abs(simulator.marginals(chain, J, h, sites=sites) - alone).max() < 1.5 / 400**0.5


@pytest.mark.parametrize(
    "settings",
    [{"dephasing": 0.05}, pytest.param({"bath": Bath(15, 1e-3, 0.02)}, marks=pytest.mark.slow)],
)
def test_an_open_simulator_conforms(settings):
    check_annealer(
        Simulator(4, Schedule.from_table([0, 1], [0.5, 0], [0, 0.5]), tol=1e-2, **settings)
    )


@pytest.mark.parametrize("fields", [0, 1])
def test_the_bath_agrees_with_the_secular_brmesolve(fields, rng):
    (J, h), bath = terms(rng, chain := Graph.chain(2), 1, 0.15), Bath(20, 2e-3)
    truth = redfield(chain, J[0], fields * h[0], 12, CHIP, bath, sec_cutoff=0.01, tol=1e-6)
    p, closed = (
        Simulator(12, CHIP, bath=x).probabilities(chain, J, fields * h)[0] for x in (bath, None)
    )
    assert distance(p, truth) < 1e-3 < distance(closed, truth) / 4


@pytest.mark.parametrize(("graph", "fields"), [(KITE, 1), (Graph.ring(4), 0), (Graph.ring(3), 0)])
def test_a_held_hamiltonian_reaches_its_gibbs_state(graph, fields, rng):
    J, h = (
        terms(rng, graph, 1)
        if fields
        else (np.ones((1, graph.n_edges)), np.zeros((1, graph.n_qubits)))
    )
    held, outcomes = (
        Schedule.from_table([0, 1], [0.3, 0.3], [0.4, 0.4]),
        np.arange(2**graph.n_qubits),
    )
    driver = np.bitwise_count(outcomes[:, None] ^ outcomes) == 1
    levels, states = np.linalg.eigh(
        np.pi * (0.4 * np.diag(energies(graph, J, h)[0]) - 0.3 * driver)
    )
    weights = np.exp(-levels / (20e-3 * 2 * np.pi * 20.8366))  # k / h is 20.8 GHz for each kelvin
    p = Simulator(1e5, held, bath=Bath(20, 1e-3)).probabilities(graph, J, h)[0]
    assert distance(p, states**2 @ weights / weights.sum()) < 1e-3


def test_without_a_driver_the_bath_mixes_no_degenerate_outcomes():
    frozen = Schedule.from_table([0, 1], [1e-9, 1e-9], [5, 5])
    p = Simulator(1e4, frozen, bath=BATH).probabilities(
        Graph.ring(4), -np.ones((1, 4)), start="0011"
    )
    assert p[0, 0b0011] > 0.999


def test_the_bath_gives_the_rings_dip_and_recovery():
    """The chip's shares at these times are 0.99, 0.90 and 0.95."""
    for time, share in ((39, 0.99), (1133, 0.90), (19_961, 0.95)):
        p = Simulator(time, CHIP.scaled(0.9), bath=BATH, tol=1e-2).probabilities(
            Graph.ring(6), [[-0.2124] * 6]
        )
        assert 2 * p[0, 0] == pytest.approx(share, abs=0.02)


def test_field_noise_is_a_gaussian_average():
    pair, J, (nodes, weights) = Graph.chain(2), [[-0.1]], np.polynomial.hermite_e.hermegauss(5)
    h, weights = (
        0.02 * np.dstack(np.meshgrid(nodes, nodes)).reshape(-1, 2),
        np.outer(weights, weights).ravel(),
    )
    mean = weights @ Simulator(5, CHIP).probabilities(pair, J * 25, h) / weights.sum()
    p, closed = (
        Simulator(5, CHIP, bath=x).probabilities(pair, J)[0] for x in (Bath(0, 0, 0.02), None)
    )
    assert distance(p, mean) < 0.2 * distance(closed, mean)


def test_the_rate_is_recovered_within_its_interval(rng):
    (J, _), times = terms(rng, KITE, 12), np.repeat([2, 6], 6)
    p = [
        Simulator(0.8 * time, dephasing=0.05).probabilities(KITE, [row])[0]
        for row, time in zip(J, times, strict=True)
    ]
    fit = diagnostics.fit_noise(KITE, J, rng.multinomial(3000, p), time=times)
    assert 0.03 < fit.interval[0] < 0.04 < fit.interval[1] < 0.05
    assert fit.energy_scale_interval[0] < 0.8 < fit.energy_scale_interval[1] < 0.85


@pytest.mark.parametrize("settings", [{"dephasing": 0.1, "relaxation": 0.01}, {"bath": BATH}])
def test_an_open_model_trains_and_is_saved(settings, tmp_path):
    X, y = np.linspace(-1, 1, 30)[:, None], np.arange(30) > 14
    annealer = Simulator(3, CHIP, tol=1e-2, **settings)
    model = AnnealClassifier(
        Tiles(Graph.chain(2), 1, gamma=0.2), annealer, training=Training(1)
    ).fit(X, y)
    save(model, tmp_path / "open.model")
    loaded = load(tmp_path / "open.model")
    assert loaded.annealer.get_params() == annealer.get_params()
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.score(X, y) > 0.9


@pytest.mark.slow
def test_noise_reaches_sweeps_and_the_command_line(digits, cli):
    table = sweep(presets.paper_mnist(3, time=6), digits, {"dephasing": [0, 1]})
    assert table["mean_participation_ratio"].is_monotonic_increasing
    assert table["mean_participation_ratio"][1] > 7.5
    options = "--preset paper-digits --qubits 2 --time 50 --tol 0.01 --bath Advantage2_system1"
    assert (
        "test_accuracy"
        in cli("train", "digits", *options.split(), "--temperature", 12, "--json").out
    )


def test_the_ocean_sampler_dephases():
    ocean = pytest.importorskip("annealearn.ocean")
    reads = ocean.CoherentSampler(dephasing=5).sample_ising(
        {}, {(0, 1): -1}, num_reads=2000, seed=0
    )
    assert abs(reads.record.energy.mean()) < 0.1


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: Simulator(dephasing=-1).probabilities(KITE, [[1] * 4]), "dephasing"),
        (lambda: Simulator(relaxation=np.nan).probabilities(KITE, [[1] * 4]), "relaxation"),
        (lambda: Simulator(dephasing=1e9).probabilities(KITE, [[1] * 4]), "rates"),
        (lambda: Bath(-1), "temperature"),
        (lambda: Bath(10, 1), "coupling"),
        (lambda: Bath.device("Advantage_system7.1"), "give its temperature"),
        (lambda: Simulator(bath=BATH).probabilities(KITE, [[1] * 4]), "has no units"),
        (
            lambda: Simulator(5, CHIP, bath=BATH, dephasing=1).probabilities(KITE, [[1] * 4]),
            "not both",
        ),
        (lambda: Simulator(5, CHIP, bath=BATH).probabilities(Graph.chain(9), [[1] * 8]), "up to 8"),
        (lambda: Simulator(1e9, CHIP, bath=BATH).probabilities(KITE, [[1] * 4]), "ns"),
        (lambda: Simulator(dephasing=1).samples(Graph.chain(40), [[1] * 39]), "up to 24"),
        (lambda: Simulator(dephasing=1).amplitudes(KITE, [[1] * 4]), "closed system"),
        (
            lambda: Simulator(dephasing=1).gradient(KITE, [[1] * 4], cotangent=np.ones((1, 16))),
            "closed system",
        ),
        (
            lambda: Simulator(dephasing=1, engine="windows").probabilities(KITE, [[1] * 4]),
            "density matrix",
        ),
    ],
)
def test_bad_settings_are_refused_with_the_cause(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
