"""The options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from annealearn.cli.printing import say_what_was_read

if TYPE_CHECKING:
    from annealearn.datasets.dataset import Dataset
    from annealearn.models.estimators import AnnealModel

_SINGLE = ("preset", "shape", "memory_gb", "jobs", "scheduler", "device")  # never lists
_READING = Group.create_ordered("Reading the data")

Source = Annotated[
    str,
    Parameter(
        help="digits, mnist, fashion-mnist, a folder of IDX files, Parquet files or pictures, or a "
        "text, Excel, Parquet, ARFF, LIBSVM, NPY, NPZ, MAT or IDX file."
    ),
]
ModelFile = Annotated[Path, Parameter(help="A file written by `train --out`.")]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
Force = Annotated[
    bool, Parameter(help="Replace an existing file of another kind, but never a record.")
]
Seed = Annotated[int, Parameter(help="Decides the split, the shots and the readout's shuffling.")]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    sheet: str | None = None
    "The worksheet, where a workbook has several tables."
    decimal: Literal[".", ","] | None = None
    "The decimal mark, where the file leaves it in doubt."
    encoding: str | None = None
    "For text that is neither Unicode nor Windows-1252, such as cp1251 or shift_jis."
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    "Whether a row names the columns, where the file leaves it in doubt. If not, they are 1, 2, 3, ..."


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class DataOptions(FileOptions):
    target: str | None = None
    "The column to predict. -1 is the last, which is the default in a file with no header."
    ignore: tuple[str, ...] = ()
    "Columns to drop. Separate several with commas, or repeat the option."
    categories: tuple[str, ...] = ()
    "Columns to use as categories, whatever they look like."
    numbers: tuple[str, ...] = ()
    "Columns to use as numbers, even if they look like identifiers."
    task: Literal["classification", "regression"] | None = None
    "Inferred from the target by default."
    test: Path | None = None
    "A separate test file."
    test_size: float = 0.25
    "The share of rows held out, where there is no separate test set."
    split: str = "auto"
    """Which rows are held out: random, time (the latest), order (the last), rows (random, even if
    that parts copies), or a column of times. By default time if there is a date, else random."""
    group: str | None = None
    "A column whose rows belong together, such as a subject's. Each group stays on one side."

    def load(self, source: str) -> tuple["Dataset", dict[str, Any]]:
        """The data, and its description, which is also said."""
        from annealearn.cli.describing import describe_data
        from annealearn.datasets.loading import load_dataset

        reading = {name: value for name, value in vars(self).items() if name != "test_size"}
        data = load_dataset(source, **reading)
        say_what_was_read(found := describe_data(data))
        return data, found


@Parameter(name="*", group=Group.create_ordered("The model"))
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    preset: (
        Literal["paper-digits", "paper-mnist", "images", "hardware", "trained", "trained-images"]
        | None
    ) = None
    "A ready-made model, in place of the default for tables."
    shape: str | None = None
    "What a row holds, for --preset images on flat rows: 28x28, 32x32x3, or a signal's length."
    qubits: str | None = None
    "Make each tile a chain of this many qubits. Beyond 26, the default is one tile, read locally."
    graph: str | None = None
    "pegasus-cell, chain-N, ring-N or complete-N."
    tiles: str | None = None
    "How many small annealers."
    projection: str | None = None
    "How tiles see the columns: adaptive, mixed, dense or principal."
    gamma: str | None = None
    "The strength of the data in the couplings."
    tails: str | None = None
    "What happens to a column's extreme values: compress or clip."
    time: str | None = None
    "The anneal time: in ns, or without a unit on the linear schedule."
    schedule: str | None = None
    "linear, a chip such as Advantage_system7.1, or one of D-Wave's schedule files."
    energy_scale: str | None = None
    "Multiplies the schedule's energies."
    shots: str | None = None
    "Reads of each anneal, or 'exact'."
    disorder: str | None = None
    "Adds U[-d, d) to each coupling and field. The paper uses 0.1."
    realisations: str | None = None
    "How many draws of the disorder are averaged (100)."
    readout_error: str | None = None
    "The chance that each bit is misread."
    dephasing: str | None = None
    "The rate of the jump Z on each qubit, for each unit of time."
    relaxation: str | None = None
    "The rate at which each qubit falls to 0."
    trajectories: str | None = None
    "How many are averaged for those two, beyond 12 qubits (400)."
    bath: str | None = None
    "The thermal bath of a chip, such as Advantage2_system1, or 'none'."
    temperature: str | None = None
    "The bath's, in mK."
    bath_coupling: str | None = None
    "How strongly the bath acts, without a unit."
    field_noise: str | None = None
    "The deviation of the bath's slow error in each field."
    observables: str | None = None
    "distribution, sqrt, outcomes, z, zz, local, windows-K or sqrt-windows-K. Join several with +."
    readout: str | None = None
    "ridge or softmax."
    epochs: str | None = None
    "For the softmax readout."
    training_epochs: str | None = None
    "Train the encoder's weights for up to this many epochs. 0 leaves them as drawn."
    tol: str | None = None
    "The largest total-variation error of a distribution."
    engine: str | None = None
    "auto, state-vector, components, windows, fermions, matrix-product or trajectories."
    memory_gb: float | None = None
    "Features beyond this go to a temporary file (2)."
    jobs: int | None = None
    "Threads. All cores by default."
    scheduler: str | None = None
    "The address of a Dask scheduler to run on."
    device: Literal["cpu", "gpu"] | None = None
    "The GPU path has never run on a real card."

    def values(self) -> dict[str, list[Any]]:
        """For each setting given, its comma-separated values."""
        given = {k: text for k, text in vars(self).items() if text is not None and k not in _SINGLE}
        return {
            name: [_value(name, x.strip()) for x in text.split(",")] for name, text in given.items()
        }

    def model(self, data: "Dataset", seed: int, **settings: Any) -> "AnnealModel":
        """The preset or default model, with these settings."""
        from annealearn import presets
        from annealearn.ising.requests import MOST_QUBITS_LISTED
        from annealearn.models.settings import configure
        from annealearn.studies.data import default_model

        if self.preset is None:
            model = default_model(data)
        else:
            shape = [self._image_shape(data)] if self.preset.endswith("images") else []
            model = getattr(presets, self.preset.replace("-", "_"))(*shape)
        if self.preset and data.task == "regression":
            model = presets.as_regressor(model)
        if self._most_qubits() > MOST_QUBITS_LISTED:  # too many outcomes to list
            settings = {"observables": "local", "tiles": 1} | settings
        settings |= {"random_state": seed, "memory_gb": self.memory_gb}
        where = {"n_jobs": self.jobs, "scheduler": self.scheduler, "device": self.device}
        return configure(model, **settings, **{k: v for k, v in where.items() if v is not None})

    def single_model(self, data: "Dataset", seed: int) -> "AnnealModel":
        """Several times go side by side. Any other list is for `sweep`."""
        settings = self.values()
        for name, values in settings.items():
            if len(values) > 1 and name != "time":
                raise ValueError(f"--{name} takes one value here; `annealearn sweep` takes lists")
        return self.model(data, seed, **{k: v if len(v) > 1 else v[0] for k, v in settings.items()})

    def _most_qubits(self) -> int:
        from annealearn.models.settings import named_graph

        values = self.values()
        graphs = [named_graph(name).n_qubits for name in values.get("graph", [])]
        return max([0, *graphs, *values.get("qubits", [])])

    def _image_shape(self, data: "Dataset") -> tuple[int, ...]:
        if self.shape is None and data.image_shape is not None:
            return data.image_shape
        if not re.fullmatch(r"\d+([x,]\d+){0,2}", self.shape or ""):
            raise ValueError(
                f"--preset {self.preset} needs the shape of a row, such as --shape 28x28"
            )
        return tuple(map(int, re.split("[x,]", self.shape or "")))


def _value(name: str, text: str) -> Any:
    if name == "bath":
        return None if text.lower() == "none" else text
    if name == "engine":
        return text.replace("-", " ")
    if name in ("graph", "schedule", "readout", "observables", "tails", "projection"):
        return text.split("+") if name == "observables" and "+" in text else text
    if name == "shots" and text.lower() in ("exact", "none"):
        return None
    try:
        number = float(text)
    except ValueError:
        raise ValueError(f"--{name.replace('_', '-')} needs a number, got {text!r}") from None
    is_count = name in (
        "qubits",
        "tiles",
        "shots",
        "realisations",
        "trajectories",
        "epochs",
        "training_epochs",
    )
    return int(number) if is_count and number.is_integer() else number
