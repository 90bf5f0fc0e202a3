import numpy as np
import pytest

from annealearn import Graph, Schedule, Simulator
from annealearn.parts import Engine, Refusal
from tests.reference import SCHEDULE_KINDS, exact, random_schedule


def random_problem(rng, qubits, rows=2):
    pairs = Graph.complete(qubits).edges
    graph = Graph([pair for pair in pairs if rng.random() < 0.6], qubits)
    J, h = rng.uniform(-1, 1, (rows, graph.n_edges)), rng.uniform(-1, 1, (rows, qubits))
    return graph, J, h, rng.uniform(-1, 1, (rows, 2**qubits))


def slope(function, step=1e-4):
    return (function(step) - function(-step)) / (2 * step)


@pytest.mark.parametrize("field", [1, 0])
@pytest.mark.parametrize("kind", SCHEDULE_KINDS)
def test_gradients_match_differences_of_another_solver(kind, field):
    rng = np.random.default_rng([field, SCHEDULE_KINDS.index(kind)])
    graph, J, h, cotangent = random_problem(rng, int(rng.integers(2, 7)), 1)
    schedule, time = random_schedule(rng, kind)
    u, v, h, time = rng.normal(size=J.shape), rng.normal(size=h.shape), field * h, min(time, 3)

    def value(step):
        p = exact(graph, J + step * u, h + step * v, time=time, schedule=schedule, rtol=1e-11)
        return (p * cotangent).sum()

    dJ, dh = Simulator(time, schedule, tol=1e-8).gradient(graph, J, h, cotangent=cotangent)
    assert (dJ * u).sum() + (dh * v).sum() == pytest.approx(slope(value, 1e-5), abs=2e-5, rel=1e-4)


def test_the_time_and_a_table_have_gradients(rng):
    graph, J, h, cotangent = random_problem(rng, 4, 1)
    table, change = np.array([[0.5, 0.3, 0.01], [0.01, 0.2, 0.4]]), rng.normal(size=(2, 3))

    def value(time, table):
        schedule = Schedule.from_table([0, 0.3, 1], *table)
        return (exact(graph, J, h, time=time, schedule=schedule) * cotangent).sum()

    simulator = Simulator(2, Schedule.from_table([0, 0.3, 1], *table))
    found = simulator.schedule_gradient(graph, J, h, cotangent=cotangent)
    assert found.time[0] == pytest.approx(slope(lambda x: value(2 + x, table)), abs=1e-4)
    by_table = (np.vstack([found.A, found.B]) * change).sum()
    assert by_table == pytest.approx(slope(lambda x: value(2, table + x * change)), abs=1e-3)


def error_over_bound(seed):
    """For the worst cotangent of range 1 that is tried: the signs of an error, or random ones."""
    rng = np.random.default_rng(seed)
    graph, J, h, cotangent = random_problem(rng, int(rng.integers(2, 9)), 16)
    schedule, time = random_schedule(rng, rng.choice(SCHEDULE_KINDS))
    J, h = rng.choice([0.1, 1, 2]) * np.where(rng.random() < 0.3, 1, J), rng.choice([0, 1]) * h
    tol = rng.choice([1e-3, 1e-4, 1e-6])
    loose, tight = Simulator(time, schedule, tol=tol), Simulator(time, schedule, tol=tol / 1000)
    cotangent[:8] = (loose.probabilities(graph, J, h) - tight.probabilities(graph, J, h))[:8]
    found = [np.hstack(x.gradient(graph, J, h, cotangent=cotangent > 0)) for x in (loose, tight)]
    reach = time * np.trapezoid(abs(schedule.b), schedule.s)
    return abs(found[0] - found[1]).max() / (4 * tol * (1 + reach))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(k, marks=pytest.mark.slow) for k in range(2, 30))]
)
def test_the_stated_bound_holds(seed):
    assert error_over_bound(seed) < 1


@pytest.mark.parametrize("noise", [{"readout_error": 0.1}, {"disorder": 1e-7, "realisations": 3}])
def test_gradients_pass_through_noise(rng, noise):
    graph, J, h, cotangent = random_problem(rng, 4)
    simulator, v = Simulator(2, tol=1e-9, **noise), rng.normal(size=h.shape)
    expected = slope(
        lambda x: (simulator.probabilities(graph, J, h + x * v) * cotangent).sum(), 3e-3
    )
    assert (simulator.gradient(graph, J, h, cotangent=cotangent)[1] * v).sum() == pytest.approx(
        expected, abs=1e-3
    )


def test_a_row_has_one_gradient_in_any_batch_and_on_any_threads(rng):
    graph, J, h, cotangent = random_problem(rng, 7, 300)
    alone = Simulator(n_jobs=1).gradient(graph, J[-1:], h[-1:], cotangent=cotangent[-1:])
    together = Simulator(n_jobs=3).gradient(graph, J, h, cotangent=cotangent)
    assert np.array_equal(np.hstack(alone)[0], np.hstack(together)[-1])


class Plain(Engine):
    def cost(self, graph, request):
        return 1


@pytest.mark.parametrize(
    ("settings", "cotangent", "error", "message"),
    [
        ({}, [[np.nan, 0, 0, 0]], ValueError, "cotangent"),
        ({}, [[0, 0]], ValueError, r"shape, \(1, 4\)"),
        ({"engine": Plain()}, [[0, 0, 0, 1]], Refusal, "gradient"),
    ],
)
def test_what_has_no_gradient_is_refused(settings, cotangent, error, message):
    with pytest.raises(error, match=message):
        Simulator(**settings).gradient(Graph.chain(2), [[1]], cotangent=cotangent)
