"""The simulator as an Ocean sampler. Needs the `dwave` extra."""

from functools import partial
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.annealers.simulator.connected_parts import read_spins
from annealearn.annealers.simulator.solve import Dynamics, solve
from annealearn.compute.memory import require_memory
from annealearn.compute.threads import thread_count
from annealearn.ising.schedule import Schedule, schedule_or_linear

with checks.needs_extra("dwave"):
    import dimod

DEFAULT_CHIP = "Advantage2_system1"


class CoherentSampler(dimod.Sampler):
    """Samples the end of a coherent anneal, which Ocean's own samplers do not model.

    Biases are used as given, as with ``auto_scale=False``. Each connected part of a problem is
    simulated on its own, so only the largest must fit in memory.

    Parameters
    ----------
    schedule : Schedule, optional
        In GHz and ns. The fast anneal of Advantage2_system1 by default.
    """

    def __init__(self, schedule: Schedule | None = None) -> None:
        self.schedule = Schedule.device(DEFAULT_CHIP) if schedule is None else schedule
        if not schedule_or_linear(self.schedule).time_unit:
            raise ValueError(
                "annealing_time is in µs, but the linear schedule has no unit; use Schedule.device "
                "or Schedule.from_table"
            )

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {"num_reads": [], "annealing_time": [], "seed": [], "tol": []}

    @property
    def properties(self) -> dict[str, Any]:
        return {"schedule": self.schedule.name}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        num_reads: int = 1,
        annealing_time: float = 0.005,
        seed: int | None = None,
        tol: float = 1e-4,
        **others: Any,
    ) -> dimod.SampleSet:
        """One row for each read. `annealing_time` is in µs, and `tol` is as for `anneal`."""
        self.remove_unknown_kwargs(**others)
        reads, variables = checks.whole("num_reads", num_reads), list(bqm.variables)
        require_memory(reads * (48 + 10 * len(variables)), f"{reads:,} reads", "take fewer")
        nanoseconds = 1000 * checks.number("annealing_time", annealing_time)
        dynamics = Dynamics.checked(self.schedule, nanoseconds, tol)
        spin_model = bqm.change_vartype(dimod.SPIN, inplace=False)
        h, (i, j, J), _ = spin_model.to_numpy_vectors(variables)
        spins = read_spins(
            checks.finite_array("the linear biases", h),
            np.stack([i, j], axis=1).astype(np.int64),
            checks.finite_array("the quadratic biases", J),
            partial(solve, dynamics=dynamics, threads=thread_count(-1)),
            reads,
            np.random.default_rng(seed),
        )
        samples = spins if bqm.vartype is dimod.SPIN else (spins + 1) // 2
        return dimod.SampleSet.from_samples_bqm((samples, variables), bqm)
