"""How time and memory grow with cores, rows, qubits and workers.

python -m benchmarks.scaling [threads] [rows] [product] [predict] [cluster] [cluster_fit]
python -m benchmarks.scaling memory MNIST_FOLDER
"""

import json
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from annealearn import AnnealClassifier, Graph, Simulator, TableModel, anneal, load, presets, save
from annealearn.annealers.cluster import Cluster
from annealearn.models.predicting import input_blocks
from annealearn.models.settings import configure
from annealearn.models.table_model import pipeline_of
from benchmarks.simulator import make_case
from benchmarks.timing import (
    duration,
    once,
    print_header,
    print_row,
    run_python,
    seconds,
    side_by_side,
)
from tests.reference import distance, exact

LONE_ROWS = [(14, 1, 100), (16, 1, 20), (20, 1, 2), (24, 1, 2)]


def threads():
    print_header(
        "Rows",
        "Qubits",
        "T",
        "Two cores over one",
        "The same with `out`",
        "Gain from `out` on one core",
    )
    for qubits, rows, time in [(8, 100_000, 2), (12, 5000, 2), (16, 200, 2), *LONE_ROWS]:
        case = make_case(Graph.chain(qubits), rows, time)
        run = partial(anneal, case.graph, case.couplings, case.fields, time=time)
        outs = {"fresh": None, "reused": np.ones((rows, 2**qubits))}
        found = side_by_side(
            {(k, n): partial(run, n_jobs=n, out=x) for k, x in outs.items() for n in (1, 2)}
        )
        gains = [found[k, 1] / found[k, 2] for k in outs] + [found["fresh", 1] / found["reused", 1]]
        print_row(f"{rows:,}", qubits, time, *(f"{x:.2f}" for x in gains))


def rows():
    X, y = make_classification(100_000, 30, random_state=0)
    model = configure(presets.paper_mnist(10), epochs=10)
    for name, run in {
        "anneal, 8 qubits": lambda n: anneal(
            Graph.chain(8), X[:n, :7] / 4, X[:n, 7:15] / 4, time=2
        ),
        "fit, 10 qubits": lambda n: model.fit(X[:n], y[:n]),
    }.items():
        found = side_by_side({n: partial(run, n) for n in (10_000, 100_000)})
        print(f"{name}: ten times the rows take {found[100_000] / found[10_000]:.1f}× the time")


def memory(folder):
    """The paper's model on all of MNIST, with its features in memory or in a temporary file."""
    with tempfile.TemporaryDirectory() as name:
        weights = []
        for qubits, budget in ((12, 2), (12, 0.1), (14, 2), (16, 2)):
            options = f"--preset paper-mnist --qubits {qubits} --memory-gb {budget} --no-baselines"
            command = ["-m", "annealearn", "train", folder, *options.split(), "--json"]
            elapsed, peak, printed = run_python(*command, "--out", Path(name, "model"))
            score = json.loads(printed)["test_accuracy"]
            print(f"{options}: {score:.2%}, {duration(elapsed)}, {peak:.2f} GB", flush=True)
            weights.append(load(Path(name, "model")).readout_.coef_)
    print(
        f"Streamed and in-memory weights at 12 qubits differ by {abs(weights[0] - weights[1]).max()}"
    )


def product():
    half = make_case(Graph.chain(12), 2, 2)
    whole = Graph([*half.graph.edges, *((i + 12, j + 12) for i, j in half.graph.edges)])
    terms = half.couplings.reshape(1, -1), half.fields.reshape(1, -1)
    p = Simulator(2, engine="state vector").probabilities(whole, *terms)[0]
    truth = np.kron(*exact(half.graph, half.couplings, half.fields, time=2))
    print(f"24 qubits against the product of two exact 12-qubit anneals: {distance(p, truth):.1e}")


def cluster():
    from distributed import Client, LocalCluster

    X, y = make_classification(40_000, 30, random_state=0)
    model, times = presets.paper_mnist(12, time=8).fit(X[:1000], y[:1000]), {}
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **options) as local, Client(local) as client:
            model.features_.annealer_.scheduler = local.scheduler_address
            model.predict(X[:2000])
            times[workers], _ = once(lambda: model.predict(X))
            if workers == 1:
                _task_costs(client, model, X, int(0.3 * len(X) / times[1]), times[1] / len(X))
    print(f"Two one-thread workers give {times[1] / times[2]:.2f}× one")


def _task_costs(client, model, X, rows, seconds_per_row):
    """A task that only moves the bytes, so that all its time is overhead."""
    shared = len(
        pickle.dumps(
            (pipeline_of(model).job(X[:0]), model.features_.scaler_, model.readout_.scorer())
        )
    )
    print(f"Sent once for each job: {shared / 1e3:.0f} kB")
    width = 8 * len(model.classes_)

    def round_trips():
        echo = lambda rows: np.zeros((len(rows), width), np.uint8)  # noqa: E731
        for task in [client.submit(echo, X[:rows], pure=False) for _ in range(20)]:
            task.result()

    overhead, work = seconds(round_trips) / 20, rows * seconds_per_row
    print(
        f"predict: {rows:,} rows a task, {X[:rows].nbytes / 1e3:,.0f} kB out, {rows * width / 1e3:,.0f} kB back, "
        f"{duration(overhead)} of overhead on {duration(work)}: the client limits at {work / overhead:.0f} workers"
    )


def cluster_fit():
    """The client is the limit once the workers finish as fast as it does its own part."""
    from distributed import Client, LocalCluster

    X, y = make_classification(40_000, 30, random_state=0)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as local, Client(local) as client:
        model = configure(
            presets.paper_mnist(12, time=8), readout="ridge", scheduler=local.scheduler_address
        )
        model.fit(X[:5000], y[:5000])
        for rows in (10_000, 40_000):
            # This process holds the scheduler too, and its time counts as the client's.
            start = process_time(), sum(client.run(process_time).values())
            back = []

            def counted(cluster, task, result=Cluster.result, back=back):
                back.append(len(pickle.dumps(found := result(cluster, task))))
                return found

            with patch.object(Cluster, "result", counted):
                model.fit(X[:rows], y[:rows])
            own, work = process_time() - start[0], sum(client.run(process_time).values()) - start[1]
            print(
                f"fit on {rows:,} rows: {sum(back) / 1e3:.0f} kB back, {duration(own)} on the client and "
                f"{duration(work)} on the workers: the client limits at {work / own:.0f} workers"
            )


def predict():
    X, y = make_classification(100_000, 10, random_state=0)
    table = (
        pd.DataFrame(X.round(4))
        .add_prefix("x")
        .assign(colour=np.array(["red", "blue"])[y ^ (X[:, 0] > 1)])
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(TableModel(AnnealClassifier()).fit(table[:1000], y[:1000]), folder / "model")
        for copies in (1, 10):
            pd.concat([table] * copies).to_csv(folder / "rows.csv", index=False)
            elapsed, memory, _ = run_python(
                "-m",
                "annealearn",
                "predict",
                folder / "model",
                folder / "rows.csv",
                "--out",
                folder / "out.csv",
            )
            reading, _ = once(
                lambda: sum(map(len, input_blocks(load(folder / "model"), folder / "rows.csv")))
            )
            print(
                f"Predicting {copies * len(X):,} rows: {duration(elapsed)}, {memory:.2f} GB, reading {reading / elapsed:.0%}"
            )


if __name__ == "__main__":
    # Dask goes last, since it leaves its settings for malloc in the environment.
    parts = {
        part.__name__: part for part in (threads, rows, product, predict, cluster, cluster_fit)
    }
    if sys.argv[1:2] == ["memory"]:
        memory(sys.argv[2])
    else:
        for name in sys.argv[1:] or parts:
            parts[name]()
