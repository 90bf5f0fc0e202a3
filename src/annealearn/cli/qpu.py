"""Commands for D-Wave hardware."""

import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import App, Group, Parameter

from annealearn.cli.fitting import fit
from annealearn.cli.models import TrainingOutputs, train_and_report
from annealearn.cli.options import DataOptions, Json, ModelOptions, Seed, Source
from annealearn.cli.printing import say, show_result

if TYPE_CHECKING:
    from annealearn.datasets.dataset import Dataset
    from annealearn.models.estimators import AnnealModel

app = App("qpu", help="Estimate, run, resume and rehearse on D-Wave hardware.", help_epilogue="")

DEFAULT_SHOTS = 1000


@Parameter(name="*", group=Group.create_ordered("The QPU"))
@dataclass(frozen=True, kw_only=True)
class Connection:
    record: Path = Path("qpu-record.sqlite")
    "The file that keeps every submission and answer."
    solver: str | None = None
    "By default the record's, or else the chip of the model's schedule."
    profile: str | None = None
    "A profile in Ocean's configuration."
    config_file: Path | None = None
    "An Ocean configuration file, such as the one that `qpu emulate` writes."
    spaced: bool = False
    "Pack the copies so that no coupler joins two of them. Far fewer then fit."
    spin_reversals: int = 0
    "Split the reads over this many random spin-reversal transforms."

    def model(
        self,
        data: "Dataset",
        seed: int,
        test_size: float,
        options: ModelOptions,
        budget: float | None,
    ) -> "AnnealModel":
        from annealearn.annealers.dwave.annealer import DWaveAnnealer
        from annealearn.studies.training import with_encoder_trained

        model = options.single_model(data, seed)
        annealer = DWaveAnnealer.replacing(model.annealer, budget=budget, **vars(self))
        shots = model.shots if options.shots else model.shots or DEFAULT_SHOTS
        model.set_params(shots=shots)
        return with_encoder_trained(model, data, seed, test_size).set_params(annealer=annealer)


def _parts(data: "Dataset", seed: int, test_size: float) -> list[Any]:
    from annealearn.studies.data import numeric

    return [X for X in numeric(data.split(seed, test_size), needs_test=False)[:2] if len(X)]


def _check_not_paid_for(
    data: "Dataset",
    model: "AnnealModel",
    options: ModelOptions,
    seed: int,
    test_size: float,
    problems: int,
) -> None:
    """A record of format 1 has the same rows on plain tiles, with clipped tails and a split by row."""
    from annealearn.models.settings import configure, setting
    from annealearn.qpu.planning import jobs_of

    plain, former = options.single_model(data, seed), dict[str, Any](tails="clip")
    if plain.training is not None:
        return
    if setting(plain.encoder, "projection") == "adaptive":
        former["projection"] = "mixed"
    parts = _parts(replace(data, split_by="rows"), seed, test_size)
    annealer, jobs = jobs_of(configure(model, encoder=plain.encoder, **former), *parts)
    flags = " ".join(f"--{name} {value}" for name, value in former.items())
    if not (annealer.is_recorded(*jobs) or 2 * annealer.estimate(*jobs).problems < problems):
        return
    raise ValueError(
        f"the record has these rows with clipped tails. Pass {flags} --split rows to use them, "
        "or --tails compress to pay for new ones"
    )


@app.command(sort_key=0)
def estimate(
    data: Source,
    /,
    *,
    nominal: bool = False,
    seed: Seed = 0,
    as_json: Json = False,
    reading: DataOptions = DataOptions(),
    options: ModelOptions = ModelOptions(),
    connection: Connection = Connection(),
) -> None:
    """Say what `qpu run` would cost. Submits nothing.

    For example:
    ```
    annealearn qpu estimate digits --preset paper-digits --nominal
    ```

    Parameters
    ----------
    nominal
        Assume a typical chip of its kind, which needs no token.
    """
    from annealearn import qpu

    dataset, _ = reading.load(data)
    model = connection.model(dataset, seed, reading.test_size, options, None)
    found = qpu.estimate(model, *_parts(dataset, seed, reading.test_size), nominal=nominal)
    show_result(asdict(found), as_json)


@app.command(sort_key=1)
def run(
    data: Source,
    /,
    *,
    budget: float,
    seed: Seed = 0,
    outputs: TrainingOutputs = TrainingOutputs(),
    reading: DataOptions = DataOptions(),
    options: ModelOptions = ModelOptions(),
    connection: Connection = Connection(),
) -> None:
    """Like `train`, on the QPU, with 1,000 shots by default. Run it again to resume.

    For example:
    ```
    annealearn qpu run digits --preset paper-digits --schedule Advantage_system6 --budget 2
    ```

    Parameters
    ----------
    budget
        The QPU seconds that everything in the record may add up to.
    """
    from annealearn.annealers.dwave.campaign import check_budget
    from annealearn.models.stages import check_model_settings
    from annealearn.qpu.planning import jobs_of
    from annealearn.qpu.records import summarise_record

    def prepare(dataset: "Dataset") -> "AnnealModel":
        model = connection.model(dataset, seed, reading.test_size, options, budget)
        check_model_settings(model)
        annealer, jobs = jobs_of(model, *_parts(dataset, seed, reading.test_size))
        if connection.record.exists():
            annealer.collect()
        # Training and test rows are priced together, so that the budget cannot end between them.
        if not annealer.is_recorded(*jobs):
            check_budget(cost := annealer.estimate(*jobs), budget)
            if connection.record.exists() and not options.tails:
                _check_not_paid_for(dataset, model, options, seed, reading.test_size, cost.problems)
            say(
                f"Sending {cost.problems:,} problem(s) to {cost.solver}, for about {cost.seconds:.3g} s."
            )
        return model

    if connection.record.resolve() in [
        path.resolve() for path in (outputs.out, outputs.plot) if path
    ]:
        raise ValueError(f"{connection.record} is the record; write the output to another file")
    train_and_report(data, prepare, seed, outputs, reading, options)
    found = summarise_record(connection.record)
    kind = "simulated, not from hardware" if found["simulated"] else "from hardware"
    say(f"{connection.record} has spent {found['seconds_spent']:.3g} s. Its answers are {kind}.")


@app.command(sort_key=2)
def resume(*, as_json: Json = False, connection: Connection = Connection()) -> None:
    """Fetch the answers that an interrupted run left behind, and describe the record.

    It submits nothing. To measure the rest, repeat the `qpu run`.

    For example:
    ```
    annealearn qpu resume --record digits.sqlite
    ```
    """
    from annealearn import qpu

    qpu.DWaveAnnealer(**vars(connection)).collect()
    show_result(qpu.summarise_record(connection.record), as_json)


app.command(fit, sort_key=3)


@app.command(sort_key=4)
def emulate(
    *,
    config_file: Path = Path("local-qpu.conf"),
    topology: Literal["pegasus", "zephyr"] = "pegasus",
    calibration_error: float = 0.01,
    port: int = 0,
    seed: int = 0,
) -> None:
    """Serve a simulated QPU on 127.0.0.1 until Ctrl-C, for rehearsal.

    For example, with the second command in another terminal:
    ```
    annealearn qpu emulate
    annealearn qpu run digits --preset paper-digits --budget 2 \\
        --config-file local-qpu.conf --record rehearsal.sqlite
    ```

    Parameters
    ----------
    config_file
        Where to write the Ocean configuration that points at it.
    topology
        The chip's graph.
    calibration_error
        The deviation of the fixed error of each field and each coupler.
    port
        A free one by default.
    seed
        Decides the dead qubits, the errors and the reads.
    """
    from annealearn.qpu import LocalQPU

    settings: dict[str, Any] = {"calibration_error": calibration_error, "seed": seed, "port": port}
    with LocalQPU(topology, config_file=config_file, **settings) as qpu:
        say(
            f"A simulated QPU is at {qpu.endpoint}. Pass --config-file {config_file}. Ctrl-C stops it."
        )
        threading.Event().wait()
