"""Every feature, through each interface, beside the best that a user could do instead.

python -m benchmarks.everything [--mnist FOLDER] [--plot FILE]
"""

import argparse
import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import ParameterGrid
from threadpoolctl import threadpool_limits

from annealearn import AnnealFeatures, Graph, Schedule, Simulator, load_dataset, presets, sweep
from annealearn.compute import streams
from annealearn.compute.sampling import sample_frequencies
from annealearn.models import RidgeClassifierReadout, SoftmaxReadout
from annealearn.models.estimators import features_for
from annealearn.models.settings import configure
from annealearn.studies.plots import style
from benchmarks import expert_script, peers, simulator
from benchmarks.timing import (
    duration,
    print_header,
    print_row,
    run_python,
    side_by_side,
    usual_times,
)

RNG = np.random.default_rng(0)


def shots():
    for outcomes, rows in ((4096, 500), (64, 10_000)):
        p = RNG.dirichlet(np.full(outcomes, 2.0), rows)
        keys = streams.row_keys(np.arange(rows)[:, None])
        name = f"1,000 shots from {outcomes:,} outcomes, {rows:,} rows"
        yield (
            name,
            "function",
            partial(sample_frequencies, p, 1000, keys),
            "NumPy multinomial",
            partial(RNG.multinomial, 1000, p),
        )


def disorder():
    graph, terms = Graph.chain(8), RNG.uniform(-1, 1, (300, 15))

    def by_hand():
        draws = (terms[:, None] + RNG.uniform(-0.1, 0.1, (300, 100, 15))).reshape(-1, 15)
        return expert_script.distributions(graph, draws).reshape(300, 100, -1).mean(axis=1)

    run = partial(
        Simulator(2, disorder=0.1, n_jobs=1).probabilities, graph, terms[:, :7], terms[:, 7:]
    )
    yield "Disorder, 300 rows × 100 draws, one core", "function", run, "NumPy solver", by_hand


def by_hand(features, X):
    """A fitted model's problems through the tuned NumPy solver. It gets our encoding and pooling."""
    encoding, annealer = features.encoder_, features.annealer_
    sample = encoding.problems(X[:4])
    case = peers.Case(
        sample.graph,
        sample.couplings,
        sample.fields,
        annealer.time,
        Schedule.linear(),
        annealer.tol,
    )
    layers = peers.tune_splitting(case, simulator.ours(case, annealer.tol / 100))

    def run():
        problems = encoding.problems(X)
        p = peers.numpy_splitting(
            replace(case, couplings=problems.couplings, fields=problems.fields), layers
        )
        return np.sqrt(encoding.pool(p.astype(np.float64)))

    return run


def encoders():
    X = RNG.normal(size=(5000, 20))
    tiles = AnnealFeatures().set_params(annealer__n_jobs=1).fit(X[:500])
    for rows in (1, 5000):
        yield (
            f"Tiles, {rows:,} row{'s' * (rows > 1)}, one core",
            "estimator",
            partial(tiles.transform, X[:rows]),
            "NumPy solver",
            by_hand(tiles, X[:rows]),
        )
    images = RNG.random((100, 784))
    patches = features_for(configure(presets.images((28, 28)), n_jobs=1)).fit(images)
    yield (
        "Patches, 100 images, one core",
        "estimator",
        partial(patches.transform, images),
        "NumPy solver",
        by_hand(patches, images),
    )


def readouts():
    X, y = RNG.standard_normal((60_000, 4096), np.float32), RNG.integers(10, size=60_000)
    # Checking the input is paid once for a hundred epochs, so it is spread over five here.
    run = partial(SoftmaxReadout(epochs=5).fit, X, y)
    plain = partial(expert_script.adagrad, X, y, 5)
    yield "AdaGrad, 5 epochs on 60,000 × 4,096", "estimator", run, "NumPy loop", plain
    for rows, columns in ((1000, 4096), (10_000, 1024)):
        part = np.ascontiguousarray(X[:rows, :columns])
        labels = (part[:, :10] + part[:, 10:20] ** 2).argmax(axis=1)
        rival = partial(RidgeClassifierCV(np.logspace(-2, 6, 9)).fit, part, labels)
        yield (
            f"Tuned ridge on {rows:,} × {columns:,}",
            "estimator",
            partial(RidgeClassifierReadout().fit, part, labels),
            "RidgeClassifierCV",
            rival,
        )


def models():
    split, model = load_dataset("digits").split(), presets.paper_mnist(10)
    run = lambda model: model.fit(split[0], split[2]).score(split[1], split[3])  # noqa: E731
    yield (
        "The paper's model on Digits, 10 qubits",
        "estimator",
        partial(run, model),
        "Expert script",
        partial(expert_script.accuracy, split, 10),
    )
    grid = {"shots": [100, 300, 1000, 3000, 10_000]}
    noisy = configure(presets.paper_mnist(8), disorder=0.1)
    loop = lambda: [run(configure(noisy, **point)) for point in ParameterGrid(grid)]  # noqa: E731
    yield (
        "Five shot counts with disorder",
        "sweep",
        partial(sweep, noisy, split, grid),
        "A loop over our estimator",
        loop,
    )


def files(folder):
    X, y = make_classification(5000, 20, random_state=0)
    table = pd.DataFrame(X.round(4)).add_prefix("x").assign(kind=np.array(["a", "b"])[y])
    for rows in (500, 5000):
        table[:rows].to_csv(path := folder / f"{rows}.csv", index=False)
        name = f"Training on {rows:,} rows"
        options = (
            "--target",
            "kind",
            "--no-baselines",
            "--projection",
            "mixed",
            "--readout",
            "ridge",
        )
        ours = partial(run_python, "-m", "annealearn", "train", path, *options)
        script = partial(run_python, "-m", "benchmarks.expert_table_script", path)
        yield name, "command line", ours, "Expert script", script


def other_jobs():
    print_header("Job", "Interface", "annealearn", "Alternative", "Its time", "×")
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for group in (shots(), disorder(), encoders(), readouts(), models(), files(Path(folder))):
            for name, interface, ours, rival, theirs in group:
                with threadpool_limits(1 if name.endswith("one core") else None):
                    race = usual_times if interface == "command line" else side_by_side
                    found = race({"ours": ours, "theirs": theirs})
                ratios[name] = found["theirs"] / found["ours"]
                print_row(
                    name,
                    interface,
                    duration(found["ours"]),
                    rival,
                    duration(found["theirs"]),
                    f"{ratios[name]:.2g}",
                )
    return ratios


def mnist_job(folder):
    command = ["-m", "annealearn", "train", folder, "--preset", "paper-mnist", "--json"]
    ours, memory, printed = min(run_python(*command) for _ in range(2))  # the first may compile
    script = ["-m", "benchmarks.expert_script", folder]
    theirs, their_memory, accuracy = min(run_python(*script) for _ in range(2))
    name = f"MNIST, 12 qubits ({json.loads(printed)['test_accuracy']:.2%}, {memory:.1f} GB)"
    rival = f"Expert script ({float(accuracy):.2%}, {their_memory:.1f} GB)"
    print_row(name, "command line", duration(ours), rival, duration(theirs), f"{theirs / ours:.1f}")
    return {"MNIST, 12 qubits, whole process": theirs / ours}


def plot(ratios, path):
    figure, (axes,) = style.panels(size=(8, 0.22 * len(ratios) + 0.8))
    axes.axvline(1, color="grey", linewidth=1)
    axes.plot(list(ratios.values())[::-1], list(ratios)[::-1], "o", color=style.COLOURS[0])
    axes.set_xlabel("Speed relative to the best alternative (times)")
    axes.grid(axis="y", color="#eeeeee")
    axes.margins(y=0.02)
    style.log_axis(axes)
    style.save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", metavar="FOLDER")
    parser.add_argument("--plot", metavar="FILE")
    args = parser.parse_args()
    ratios = simulator.on_one_core(simulator.against_our_peers) | other_jobs()
    if args.mnist:
        ratios |= mnist_job(args.mnist)
    else:
        print("\nSkipped the whole MNIST job: pass --mnist FOLDER.")
    if args.plot:
        plot(ratios, args.plot)


if __name__ == "__main__":
    main()
