"""Which engine answers a request."""

from functools import lru_cache

from annealearn.engines.base import Engine
from annealearn.engines.components import Components
from annealearn.engines.state_vector.engine import StateVector
from annealearn.ising.graph import Graph
from annealearn.ising.requests import Refusal, Request

ENGINES: dict[str, Engine] = {
    "state vector": StateVector(),
    "components": Components(StateVector()),
}


def choose_engine(engine: str | Engine, graph: Graph, request: Request) -> Engine:
    """The one that is named or given, or for "auto" the cheapest. Raises the reason if none can."""
    if isinstance(engine, str):
        return cheapest_engine(engine, graph, request)
    if not isinstance(engine, Engine):
        raise TypeError(f"engine must be a name or an Engine, got {engine!r}")
    request.check(graph)
    engine.cost(graph, request)
    return engine


@lru_cache(maxsize=256)
def cheapest_engine(name: str, graph: Graph, request: Request) -> Engine:
    if name != "auto" and name not in ENGINES:
        raise ValueError(f"engine must be one of {('auto', *ENGINES)}, got {name!r}")
    request.check(graph)
    costs, refusals = {}, []
    for engine in ENGINES.values() if name == "auto" else [ENGINES[name]]:
        try:
            costs[engine] = engine.cost(graph, request)
        except Refusal as refusal:
            refusals.append(refusal)
    if not costs:
        raise refusals[-1]
    return min(costs, key=costs.__getitem__)
