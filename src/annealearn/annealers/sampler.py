"""Any of Ocean's samplers as an annealer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from annealearn import checks
from annealearn.aliases import Spins
from annealearn.annealers.base import Annealer
from annealearn.compute.streams import Keys
from annealearn.compute.threads import checkpoint
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal, Request
from annealearn.ising.results import Reads


class SamplerAnnealer(Annealer):
    """Hands each problem to a dimod sampler. Needs the `dwave` extra.

    The model's shots become `num_reads`, and a sampler that takes a `seed` gets one for each
    problem. For D-Wave's chips use `DWaveAnnealer`, which packs, budgets and keeps a record.

    Parameters
    ----------
    sampler : dimod.Sampler
        Its variables are the graph's qubits, 0 to n - 1.
    parameters : dict, optional
        Passed to each call of `sample`.
    n_jobs : int
        Threads. Raise it only for a sampler that is safe in threads, as Ocean's classical ones are.

    Examples
    --------
    >>> from dwave.samplers import SimulatedAnnealingSampler
    >>> from annealearn import AnnealFeatures, Graph, Tiles
    >>> annealer = SamplerAnnealer(SimulatedAnnealingSampler(), {"num_sweeps": 10})
    >>> features = AnnealFeatures(Tiles(Graph.chain(60), 1), annealer, observables="local", shots=50)
    >>> features.fit_transform([[0], [1], [3]]).shape
    (3, 119)
    """

    def __init__(
        self, sampler: Any, parameters: Mapping[str, Any] | None = None, n_jobs: int | None = 1
    ) -> None:
        self.sampler = sampler
        self.parameters = parameters
        self.n_jobs = n_jobs

    def __sklearn_clone__(self) -> Self:
        """A sampler may hold a connection, which cannot be copied."""
        return type(self)(self.sampler, self.parameters and dict(self.parameters), self.n_jobs)

    @property
    def costs_money(self) -> bool:  # type: ignore[override]
        return _is_in_the_cloud(self.sampler)

    def check_settings(self) -> None:
        if isinstance(self.sampler, type) or not hasattr(self.sampler, "sample"):
            raise TypeError(f"sampler must be an instance of a dimod sampler, got {self.sampler!r}")
        for name in {"num_reads", "seed"} & set(self.parameters or {}):
            raise ValueError(
                f"{name} is set for each problem; use the model's shots and random_state"
            )
        for name in set(self.parameters or {}) - set(self.sampler.parameters):
            raise ValueError(
                f"the sampler has no parameter {name!r}; it takes {sorted(self.sampler.parameters)}"
            )

    def answer(self, problems: Problems, request: Request, seeds: Keys) -> Reads:
        with checks.needs_extra("dwave"):
            import dimod

        assert request.shots is not None
        spins, ends = (
            np.empty((len(problems), request.shots, problems.graph.n_qubits), np.int8),
            problems.graph.ends,
        )
        for reads, J, h, seed in zip(
            spins, problems.couplings, problems.fields, seeds, strict=True
        ):
            checkpoint()
            model = dimod.BQM.from_numpy_vectors(h, (*ends.T, J), 0, dimod.SPIN)
            reads[:] = self._read(model, request.shots, np.random.default_rng(seed))
        return Reads(spins)

    def _read(self, model: Any, shots: int, random: np.random.Generator) -> Spins:
        """A sampler may give fewer reads than were asked for, merge equal ones, or sort them."""
        found: list[Spins] = []
        while (missing := shots - sum(map(len, found))) > 0:
            own = {"num_reads": missing, "seed": int(random.integers(2**31))}
            options = {
                name: value for name, value in own.items() if name in self.sampler.parameters
            }
            answer = self.sampler.sample(model, **options, **self.parameters or {})
            columns = [answer.variables.index(qubit) for qubit in range(model.num_variables)]
            found.append(
                answer.record.sample[:, columns].repeat(answer.record.num_occurrences, axis=0)
            )
            if "num_reads" not in options and len(answer) == 2**model.num_variables > 2:
                raise Refusal(
                    "the sampler lists every state and draws none; for the best one, wrap it in "
                    "dimod.TruncateComposite(sampler, 1)"
                )
            if len(found[-1]) < missing and (self.costs_money or not len(found[-1])):
                raise Refusal(
                    f"the sampler gave {len(found[-1])} read(s) of {missing}; lower shots"
                )
        return np.asarray(random.permutation(np.concatenate(found))[:shots], np.int8)


def _is_in_the_cloud(sampler: Any) -> bool:
    is_paid = getattr(sampler, "properties", {}).get("category") in ("qpu", "hybrid")
    return is_paid or any(map(_is_in_the_cloud, getattr(sampler, "children", None) or ()))
