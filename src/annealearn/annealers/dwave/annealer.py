"""A D-Wave QPU as an annealer for the estimators."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annealearn import checks
from annealearn.aliases import Integers
from annealearn.annealers.base import Annealer, Chunks, Job, Reduced, Reducer, chunks_of
from annealearn.annealers.dwave.batches import Experiment
from annealearn.annealers.dwave.errors import BudgetError
from annealearn.annealers.dwave.record import Record, open_record
from annealearn.compute.memory import require_memory
from annealearn.ising.devices import chip_named_in
from annealearn.ising.graph import Graph
from annealearn.ising.results import Reads, Result

if TYPE_CHECKING:
    from annealearn.annealers.dwave.campaign import Campaign, Estimate
    from annealearn.annealers.dwave.service import Account, Service

MOST_SHOTS = 10**7
_SHORTEST_STANDARD_ANNEAL = 500  # ns


class DWaveAnnealer(Annealer):
    """Packs a whole job onto a D-Wave chip, within a budget, and never measures anything twice.

    It has been run against a local stand-in only, never against D-Wave's service.

    Parameters
    ----------
    time : float, or a list of them
        In ns, in either mode.
    mode : {"fast", "standard"}
        A fast anneal is coherent and allows no fields. A standard one takes 500 ns or more.
    budget : float, optional
        The QPU seconds that everything in the record may add up to, so it holds across clones,
        workers and reruns. Without it, only what the record already holds can be used.
    record : path
        The SQLite file of all submissions and answers. It belongs to one solver.
    qubits : (qubits,) or (copies, qubits), optional
        Where on the chip the graph goes, as in a `Layout`. By default as many copies as fit.
    spaced : bool
        Pack the copies so that no coupler joins two of them. Far fewer then fit.
    spin_reversals : int
        Split the reads over this many random spin-reversal transforms, to average out biases.
    chip : str, optional
        The chip that the model was designed for, such as "Advantage2_system1". No other is used,
        unless `solver` names it.
    simulator : Simulator, optional
        What a model's encoder is trained or adapted on. `replacing` sets it.
    solver, profile, config_file : optional
        As Ocean takes them. The token always comes from Ocean's own configuration.

    Attributes
    ----------
    solver_ : (str, str or None), or None
        Set by the first run, and binding from then on: the solver's name, and the chip that it
        imitates if it is a local QPU. None if only the record knows.

    Examples
    --------
    >>> from annealearn import presets
    >>> model = presets.hardware()
    >>> DWaveAnnealer.replacing(model.annealer, budget=2).chip
    'Advantage_system6'
    """

    costs_money = True

    def __init__(
        self,
        time: float | Sequence[float] = 5.0,
        *,
        mode: str = "fast",
        budget: float | None = None,
        record: str | PathLike[str] = "qpu-record.sqlite",
        qubits: ArrayLike | None = None,
        spaced: bool = False,
        spin_reversals: int = 0,
        chip: str | None = None,
        simulator: Annealer | None = None,
        solver: str | None = None,
        profile: str | None = None,
        config_file: str | PathLike[str] | None = None,
    ) -> None:
        self.time = time
        self.mode = mode
        self.budget = budget
        self.record = record
        self.qubits = qubits
        self.spaced = spaced
        self.spin_reversals = spin_reversals
        self.chip = chip
        self.simulator = simulator
        self.solver = solver
        self.profile = profile
        self.config_file = config_file

    @property
    def record(self) -> str | PathLike[str]:
        return self._record

    @record.setter
    def record(self, path: str | PathLike[str]) -> None:
        # Workers with another working directory must still share one record, and so one budget.
        self._record = path if os.path.isabs(path) else os.path.abspath(os.path.expanduser(path))

    @classmethod
    def replacing(cls, simulator: Any, **settings: Any) -> Self:
        """The annealer that runs on a chip what `simulator` simulates."""
        schedule = getattr(simulator, "schedule", None)
        if schedule is None or not schedule.time_unit:
            raise ValueError(
                "this model's time is on the linear schedule, which has no unit and no meaning on "
                "a chip. Use the hardware or paper-digits preset, or give it a time in ns and a "
                "chip's schedule, such as Schedule.device('Advantage2_system1') or --schedule"
            )
        is_slow = min(simulator.times()) >= _SHORTEST_STANDARD_ANNEAL
        settings.setdefault("mode", "standard" if is_slow else "fast")
        settings.setdefault("chip", chip_named_in(schedule.name))
        return cls(simulator.time, simulator=simulator, **settings)

    def check_settings(self) -> None:
        self.times()
        if self.mode not in ("fast", "standard"):
            raise ValueError(f"mode must be 'fast' or 'standard', got {self.mode!r}")
        checks.number("budget", 0 if self.budget is None else self.budget)
        checks.whole("spin_reversals", self.spin_reversals, least=0, most=1000)
        if self.chip is not None and not chip_named_in(str(self.chip)):
            raise ValueError(f"chip must be a name such as 'Advantage2_system1', got {self.chip!r}")

    def for_training(self, tol: float) -> Annealer:
        if self.simulator is None:
            return super().for_training(tol)
        return self.simulator.for_training(tol).set_params(time=self.time)

    def follow(self, settings: Any) -> None:
        # Whichever of the two was changed last holds.
        if (budget := getattr(settings, "budget", None)) != getattr(self, "_followed_budget", None):
            self.budget = self._followed_budget = budget
        for name in ("profile", "config_file"):
            setattr(self, name, getattr(settings, name, None) or getattr(self, name))

    def check_refit(self, settings: Any) -> None:
        if getattr(settings, "record", None) == self.record:
            self._require_record()

    def run(self, job: Job, reduce: Reducer[Reduced]) -> Chunks[Reduced]:
        campaign, places = self._campaign(job)
        with self._open(create=self.budget is not None) as record:
            connection = self.budget, self.solver, self.profile, self.config_file
            if any(setting is not None for setting in connection):
                self._account(record)
            if campaign.missing(record):
                if self.budget is None:
                    raise BudgetError(
                        f"these rows are not in {self.record}, and measuring them needs a budget in "
                        "QPU seconds; `annealearn qpu estimate` says how many"
                    )
                with self._exclusive_service(record) as service:
                    campaign.complete(record, service, self.budget)
            self.solver_ = self._known_solver(record)
            packed = [campaign.packed_reads(record, x) for x in campaign.experiments]
        return _reduced(job, reduce, packed, places.reshape(len(job.rows), -1))

    def estimate(self, *jobs: Job, nominal: bool = False) -> Estimate:
        """What these jobs would cost, run one after the other, beyond what the record holds.

        Asking the service for its solver is free. `nominal` assumes a typical chip of its kind in
        its place, and needs no token.
        """
        from annealearn.annealers.dwave.campaign import Estimate
        from annealearn.annealers.dwave.local.model import nominal_chip

        campaigns = [self._campaign(job)[0] for job in jobs]
        with self._open(create=False) as record:
            if nominal:
                chip = nominal_chip(self._design())
            else:
                with closing(self._service(record)) as service:
                    chip = service.chip()
            return Estimate.total([campaign.plan(record, chip)[1] for campaign in campaigns])

    def describe(self) -> dict[str, object]:
        known, exists = getattr(self, "solver_", None), Path(self.record).exists()
        if exists:
            with open_record(Path(self.record)) as record:
                known = known or record.solver()
        return {
            "solver": known and known[0],
            "rehearsal": known and known[1] is not None,
            "record": f"{self.record}{'' if exists else ' (missing)'}",
        }

    def is_recorded(self, *jobs: Job) -> bool:
        with self._open(create=False) as record:
            return not any(self._campaign(job)[0].missing(record) for job in jobs)

    def collect(self) -> None:
        """Fetch the answers that an interrupted run left behind. Submits nothing."""
        from annealearn.annealers.dwave.campaign import settle

        with open_record(Path(self.record)) as record:
            if record.unsettled():
                with self._exclusive_service(record) as service:
                    settle(record, service)

    def _campaign(self, job: Job) -> tuple[Campaign, NDArray[np.intp]]:
        """The job's distinct problems, and each problem's place among them."""
        from annealearn.annealers.dwave.campaign import Campaign

        self.check(graph := job.graph, job.request)
        shots = checks.whole("shots on a QPU", job.request.shots, most=MOST_SHOTS)
        size = (
            len(job.rows)
            * job.encoder.problems_per_row
            * (24 * (graph.n_edges + graph.n_qubits) + 200)
        )
        require_memory(size, "planning this job", "use fewer rows, tiles or patches")
        problems = job.problems()
        if self.mode == "fast" and problems.fields.any():
            raise ValueError(
                "a fast anneal allows no fields; use Tiles(fields=False), or mode='standard' with "
                f"a time of {_SHORTEST_STANDARD_ANNEAL} ns or more"
            )
        keys, first, places = np.unique(job.keys(), return_index=True, return_inverse=True)
        experiments = [
            Experiment(graph, self.mode, T, self.spin_reversals > 0) for T in self.times()
        ]
        terms = problems.terms[first]
        layout = self._chosen_qubits(graph), bool(self.spaced)
        return Campaign(experiments, keys, terms, shots, self.spin_reversals, *layout), places

    def _chosen_qubits(self, graph: Graph) -> Integers | None:
        if self.qubits is None:
            return None
        places = np.atleast_2d(self.qubits)
        is_right = places.dtype.kind in "iu" and places.shape[1:] == (graph.n_qubits,)
        if not is_right or np.unique(places).size < places.size:
            raise ValueError(
                f"qubits needs a distinct whole number for each of the graph's {graph.n_qubits:,} "
                f"qubits, got shape {places.shape}"
            )
        return places.astype(np.int64)

    def _require_record(self) -> None:
        if hasattr(self, "solver_") and not Path(self.record).exists():
            raise FileNotFoundError(
                f"this model's QPU record is missing: {self.record}. Put it beside the model file, "
                "or say where it is with load(record=...) or --record"
            )

    def _open(self, create: bool) -> Any:
        self._require_record()
        path = Path(self.record)
        return open_record(path if create or path.exists() else None, create)

    def _known_solver(self, record: Record) -> tuple[str, str | None] | None:
        """That of the record, which must be the one that this model was measured on."""
        recorded, own = record.solver(), getattr(self, "solver_", None)
        if (own and recorded not in (None, own)) or (
            hasattr(self, "solver_") and not (own or recorded)
        ):
            raise ValueError(f"{self.record} is not the record that this model was measured with")
        return recorded or own

    def _account(self, record: Record) -> Account:
        """Refuses to mix two solvers in a record, above all a rehearsal with the real thing."""
        from annealearn.annealers.dwave.service import Account

        config_file = None if self.config_file is None else os.fspath(self.config_file)
        account = Account.load(config_file, self.profile, self.solver)
        if (known := self._known_solver(record)) is not None:
            name, is_local = known[0], known[1] is not None
            other_place = account.has_token and account.is_local != is_local
            is_named = account.is_solver_chosen or account.is_local
            if other_place or (is_named and account.solver_name not in (None, name)):
                raise ValueError(
                    f"{self.record} holds {'simulated ' * is_local}answers from {name}, but another "
                    "solver is configured. A model stays on its solver; for another, fit a new "
                    "one with a record of its own"
                )
        return account

    def _design(self) -> str | None:
        """The chip to insist on. A choice by the user, or an earlier run, has settled that."""
        is_settled = self.solver or hasattr(self, "solver_")
        return None if is_settled or self.chip is None else chip_named_in(self.chip)

    def _service(self, record: Record) -> Service:
        from annealearn.annealers.dwave.service import Service

        known = self._known_solver(record)
        return Service(self._account(record), known and known[0], self._design())

    @contextmanager
    def _exclusive_service(self, record: Record) -> Iterator[Service]:
        """Workers take turns, so that each sees all that the others have measured and spent."""
        with checks.needs_extra("dwave"):
            from filelock import FileLock

        with (
            FileLock(f"{Path(self.record).resolve()}.lock"),
            closing(self._service(record)) as service,
        ):
            yield service


def _reduced(
    job: Job, reduce: Reducer[Reduced], packed: list[NDArray[np.uint8]], places: NDArray[np.intp]
) -> Chunks[Reduced]:
    qubits = job.graph.n_qubits
    for rows in chunks_of(job, job.request.numbers(job.graph) + packed[0][0].size):
        bits = (np.unpackbits(each[places[rows].ravel()], axis=2, count=qubits) for each in packed)
        results: list[Result] = [Reads(1 - 2 * each.view(np.int8)) for each in bits]
        yield rows, reduce(results, job.rows[rows])
