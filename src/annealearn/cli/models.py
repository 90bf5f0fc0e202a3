"""Commands that make and use one model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from annealearn.cli.options import (
    DataOptions,
    FileOptions,
    Force,
    Json,
    ModelFile,
    ModelOptions,
    Seed,
    Source,
)
from annealearn.cli.printing import say, show, show_json, show_result
from annealearn.storage import replacing
from annealearn.storage.atomic import check_writable

if TYPE_CHECKING:
    from annealearn.datasets.dataset import Dataset
    from annealearn.models.estimators import AnnealModel
    from annealearn.models.predicting import Output


Measured = Annotated[
    Path | None,
    Parameter(help="A file from `annealearn export`, with the counts or reads that were measured."),
]


@Parameter(name="*", group=Group.create_ordered("For a model that measures"))
@dataclass(frozen=True, kw_only=True)
class QPUAccess:
    measured: Measured = None
    budget: float | None = None
    "The QPU seconds that its record may add up to."
    record: Path | None = None
    "Its record, if that has moved without it."
    config_file: Path | None = None
    "An Ocean configuration file, such as the one that `qpu emulate` writes."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TrainingOutputs:
    out: Path | None = None
    "Save the model to this file."
    plot: Path | None = None
    "Draw the confusion matrix or the residuals to this PNG, PDF or SVG file."
    loss_plot: Path | None = None
    "Draw a trained encoder's losses to this file."
    no_baselines: bool = False
    "Skip the linear models."
    force: Force = False
    json: bool = False
    "Print the result as JSON."


def train(
    data: Source,
    /,
    *,
    seed: Seed = 0,
    measured: Measured = None,
    outputs: TrainingOutputs = TrainingOutputs(),
    reading: DataOptions = DataOptions(),
    options: ModelOptions = ModelOptions(),
) -> None:
    """Train a model, and score it beside linear models.

    For example:
    ```
    annealearn train digits --preset paper-digits --shots 1000
    annealearn train mnist --preset images --out mnist.model
    annealearn train houses.xlsx --target price --ignore address --plot fit.png
    ```
    """

    def make_model(dataset: "Dataset") -> "AnnealModel":
        from annealearn.annealers.measured import MeasuredAnnealer
        from annealearn.studies.training import with_encoder_trained

        model = options.single_model(dataset, seed)
        if measured is None:
            return model
        model = with_encoder_trained(model, dataset, seed, reading.test_size)
        return model.set_params(annealer=MeasuredAnnealer(measured))

    train_and_report(data, make_model, seed, outputs, reading, options)


def train_and_report(
    data: str,
    make_model: Callable[["Dataset"], "AnnealModel"],
    seed: int,
    outputs: TrainingOutputs,
    reading: DataOptions,
    options: ModelOptions,
) -> None:
    start, out, plot, loss_plot = perf_counter(), outputs.out, outputs.plot, outputs.loss_plot
    for path, kind in ((out, replacing.MODEL), (plot, replacing.PLOT), (loss_plot, replacing.PLOT)):
        if path:
            check_writable(path, data, reading.test, options.schedule)
            replacing.check_replaceable(path, kind, outputs.force)
    from annealearn.models.files import save
    from annealearn.studies import training

    if plot or loss_plot:
        from annealearn.studies.plots import results, style

        for path in filter(None, (plot, loss_plot)):
            style.check_plot_name(path)
    files = [path.resolve() for path in (out, plot, loss_plot) if path]
    if len(set(files)) < len(files) or (plot and not (reading.test_size or reading.test)):
        raise ValueError("--plot needs test rows, and each output a file other than the others'")
    dataset, described = reading.load(data)
    if loss_plot and options.single_model(dataset, seed).training is None:
        raise ValueError("--loss-plot needs --training-epochs or a trained preset")
    result = training.train(
        make_model(dataset), dataset, seed, reading.test_size, not outputs.no_baselines
    )
    if out:
        save(result.model, out, outputs.force)
        say(f"Saved the model, trained on {result.summary['train_rows']:,} rows, to {out}.")
    if plot and dataset.task == "classification":
        style.save_figure(results.plot_confusion(result.y_test, result.predictions), plot)
    elif plot:
        style.save_figure(
            results.plot_residuals(result.y_test, result.predictions, dataset.target), plot
        )
    if loss_plot:
        style.save_figure(results.plot_losses(result.model), loss_plot)
    summary = result.summary | {"seconds": perf_counter() - start}
    if outputs.json:
        show_json(described | summary)
    else:
        _show_scores(summary)


def _show_scores(summary: dict[str, Any]) -> None:
    from annealearn.studies.scores import METRICS, title_of

    is_accuracy = summary["task"] == "classification"
    metric, title, form = ("accuracy", "Accuracy", ".2%") if is_accuracy else ("r2", "R²", ".4f")
    show(f"{title:32}{'train':>9}{'test':>9}")
    for prefix, name in (
        ("", "Annealed model"),
        ("linear_", "Linear, on the same components"),
        ("tuned_linear_", "Tuned linear, on the columns"),
        ("guess_", "Always the commonest class" if is_accuracy else "Always the mean"),
    ):
        scores = [summary.get(f"{prefix}{part}_{metric}") for part in ("train", "test")]
        if scores != [None, None]:
            show(
                f"{name:32}"
                + "".join(f"{'-' if x is None else format(x, form):>9}" for x in scores)
            )
    for key in METRICS[summary["task"]][1:]:
        if (score := summary.get(f"test_{key}")) is not None:
            guess = summary[f"guess_test_{key}"]
            show(f"Test {title_of(key)}: {score:.4g}, against {guess:.4g} for that guess")
    show(
        f"Rows: {summary['train_rows']:,} to train, {summary['test_rows']:,} to test ({summary['held_out']})"
    )
    if importances := summary.get("importances"):
        leading = [f"{name} {share:.0%}" for name, share in [*importances.items()][:5]]
        show(f"Columns that count most: {', '.join(leading)}")
        show(f"Linear part, which bypasses the anneal: {summary['linear_share']:.0%} of the fit")
    if logarithm := summary.get("log_participation_per_qubit"):
        show(f"ln(participation ratio) for each qubit: {logarithm:.3f}, of at most 0.693")
    if ratio := summary.get("mean_participation_ratio"):
        show(f"Mean participation ratio: {ratio:,.1f} of {summary['outcomes']:,} outcomes")
    show(
        f"Time: {summary['seconds']:.1f} s, of which the annealed model {summary['model_seconds']:.1f} s"
    )


def predict(
    model: ModelFile,
    data: Source,
    /,
    *,
    out: Path | None = None,
    probabilities: bool = False,
    force: Force = False,
    as_json: Json = False,
    reading: FileOptions = FileOptions(),
    qpu: QPUAccess = QPUAccess(),
) -> None:
    """Predict each row of a file, in order. Columns are matched by name.

    For example:
    ```
    annealearn predict plants.model new.csv > predictions.csv
    annealearn predict plants.model new.xlsx --probabilities --out predictions.xlsx
    ```

    Parameters
    ----------
    out
        Write to this CSV, TSV, Excel, Parquet or JSON file, not as CSV to stdout.
    probabilities
        Add a column for each class.
    """
    _check_table_name(out, model, data)
    from annealearn.models.files import load
    from annealearn.models.predicting import predict_file
    from annealearn.tables.output import table_kind

    if out:
        kind = table_kind("a table of predictions", _are_predictions)
        replacing.check_replaceable(out, kind, force)
    _write(
        predict_file(load(model, **vars(qpu)), data, probabilities, **vars(reading)), out, as_json
    )


def _are_predictions(names: list[str]) -> bool:
    return names[0] in ("prediction", "prediction_0") and all(
        name.startswith(("prediction_", "probability_")) for name in names[1:]
    )


def features(
    model: ModelFile,
    data: Source,
    /,
    *,
    out: Path | None = None,
    force: Force = False,
    as_json: Json = False,
    reading: FileOptions = FileOptions(),
    qpu: QPUAccess = QPUAccess(),
) -> None:
    """Write the annealed features that a model's readout sees.

    For example:
    ```
    annealearn features plants.model plants.csv --out features.npy
    ```

    Parameters
    ----------
    out
        Write to this NPY, Parquet, CSV, TSV, Excel or JSON file, not as CSV to stdout.
    """
    _check_table_name(out, model, data)
    from annealearn.models.files import load
    from annealearn.models.predicting import features_of_file
    from annealearn.tables.output import table_kind

    names, blocks = features_of_file(load(model, **vars(qpu)), data, **vars(reading))
    if out:
        kind = table_kind(
            "a table of these features", lambda found: found in (names, [""] * len(names))
        )
        replacing.check_replaceable(out, kind, force)
    _write((names, blocks), out, as_json)


def export(
    model: ModelFile,
    data: Source,
    /,
    *,
    out: Path,
    force: Force = False,
    reading: FileOptions = FileOptions(),
) -> None:
    """Write the Ising problems that a model poses for each row, to be measured elsewhere.

    Add `counts` or `reads` to the file, and pass it to `train` or `predict` as --measured:
    ```
    annealearn export plants.model plants.csv --out problems.npz
    annealearn train plants.csv --target species --shots 1000 --measured measured.npz
    ```

    Parameters
    ----------
    out
        An NPZ file.
    """
    import numpy as np

    from annealearn.models.exporting import export_job
    from annealearn.models.files import load
    from annealearn.models.predicting import input_blocks
    from annealearn.models.table_model import pipeline_of

    check_writable(out, model, data)
    fitted = load(model)
    rows = np.concatenate(list(input_blocks(fitted, data, **vars(reading))))
    arrays = export_job(pipeline_of(fitted).job(rows, "diagnosis"), out, force)
    say(f"Wrote {len(arrays['couplings']):,} problems, for {len(rows):,} rows, to {out}.")


def info(model: ModelFile, /, *, as_json: Json = False) -> None:
    """Describe a saved model.

    For example:
    ```
    annealearn info plants.model
    ```
    """
    from annealearn.cli.describing import describe_model
    from annealearn.models.files import load

    show_result(describe_model(load(model)), as_json)


def _check_table_name(out: Path | None, *inputs: str | Path) -> None:
    from annealearn.tables.output import output_format

    if out:
        check_writable(out, *inputs)
        output_format(out)


def _write(table: "Output", out: Path | None, as_json: bool) -> None:
    from annealearn.tables.output import print_table, write_table

    if out:
        write_table(out, *table)
    else:
        print_table(*table, as_json)
