"""Users' encoders, observables, samplers and measurements, through every interface."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError

import annealearn
from annealearn import (
    AnnealClassifier,
    AnnealFeatures,
    CustomEncoder,
    CustomObservable,
    Graph,
    MeasuredAnnealer,
    Patches,
    Simulator,
    Tiles,
    anneal,
    compare,
    diagnostics,
    export_problems,
    load,
    save,
    sweep,
    testing,
)
from annealearn.parts import Annealer, Distributions, Engine, Reads, Refusal
from annealearn.storage.fingerprint import fingerprint

X, Y = make_moons(80, noise=0.1, random_state=0)
CHAIN = Graph.chain(3)


def five_terms(rows):
    return np.c_[rows, np.sin(2 * rows), rows[:, 0] * rows[:, 1]]


def roots(p):
    return p ** (1 / 3)


def simulated_annealing(**settings):
    samplers = pytest.importorskip("dwave.samplers")
    from annealearn.ocean import SamplerAnnealer

    return SamplerAnnealer(samplers.SimulatedAnnealingSampler(), settings)


MODELS = {
    "encoder": lambda: (AnnealClassifier(CustomEncoder(CHAIN, five_terms)), {"gamma": [0.5, 1]}),
    "observable": lambda: (AnnealClassifier(Tiles(CHAIN, 4), observables=roots), {"time": [2, 3]}),
    "sampler": lambda: (
        AnnealClassifier(
            Tiles(Graph.chain(60), 1, gamma=2),
            simulated_annealing(num_sweeps=4, beta_range=(0.3, 1)),
            observables="local",
            shots=10,
        ),
        {"shots": [10, 20]},
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_part_goes_through_fit_sweep_compare_and_diagnostics(name):
    model, grid = MODELS[name]()
    assert model.fit(X[:60], Y[:60]).score(X[60:], Y[60:]) >= 0.75
    assert diagnostics.participation(model, X[:3]).mean > 1
    assert sweep(model, (X, Y), grid)["test_score"].min() >= 0.7
    result = compare((X[:40], X[40:], Y[:40], Y[40:]), model, splits=4)
    assert result.table.loc["anneal", "score"] >= 0.7
    assert list(result.left_out) == ["thermal distribution"] * (name == "sampler")


def test_custom_parts_give_what_they_say():
    observables = [
        roots,
        CustomObservable(lambda m: m[:, :, 0], "marginals", [(2,), (0,)]),
        CustomObservable(lambda psi: diagnostics.entanglement_entropy(psi, 1), "amplitudes"),
    ]
    features = AnnealFeatures(
        CustomEncoder(CHAIN, five_terms, 0.5), observables=observables, scaling=None
    )
    psi = Simulator().amplitudes(CHAIN, *np.hsplit(five_terms(X) / 2, [2]))
    p = abs(psi) ** 2
    expected = np.c_[
        roots(p),
        p[:, ::2].sum(axis=1),
        p[:, :4].sum(axis=1),
        diagnostics.entanglement_entropy(psi, 1),
    ]
    assert features.fit_transform(X) == pytest.approx(expected, abs=1e-6)


def test_a_transformer_learns_from_the_labels_and_a_function_is_pooled(digits):
    X, y = load_iris(return_X_y=True)
    encoder = CustomEncoder(CHAIN, LinearDiscriminantAnalysis(), gamma=0.1)
    model = AnnealClassifier(encoder).fit(X[::2], y[::2])
    assert model.features_.n_features_out_ == 4  # no fields, so folded
    assert model.score(X[1::2], y[1::2]) > 0.9
    patches = Patches((8, 8), Tiles(CHAIN, 1), size=6, regions=2)
    ours, theirs = (
        AnnealFeatures(patches, observables=x, scaling=None).fit_transform(digits[0])
        for x in ("distribution", lambda p: p)
    )
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        (
            {"encoder": CustomEncoder(CHAIN, lambda x: x[:, :1])},
            ValueError,
            r"shape \(2, 2\) of couplings, or \(2, 5\)",
        ),
        ({"encoder": CustomEncoder(CHAIN, lambda x: x * np.nan)}, ValueError, "must be finite"),
        ({"encoder": np.tanh}, TypeError, "CustomEncoder"),
        ({"observables": np.sum}, ValueError, "a row for each"),
        ({"observables": CustomObservable(np.abs, "samples")}, Refusal, "shots=1000"),
        (
            {"observables": CustomObservable(np.abs, "amplitudes"), "shots": 9},
            Refusal,
            "shots=None",
        ),
        ({"encoder": Tiles(Graph.chain(100), 1)}, Refusal, "observables='local'"),
        (
            {"annealer": MeasuredAnnealer(), "observables": CustomObservable(np.abs, "amplitudes")},
            Refusal,
            "use a Simulator",
        ),
    ],
)
def test_a_bad_part_is_refused_before_annealing(monkeypatch, settings, error, message):
    monkeypatch.setattr(Simulator, "_result", None)
    with pytest.raises(error, match=message):
        AnnealClassifier(**settings).fit(X, Y)


def test_an_unfitted_model_says_so():
    for use in (export_problems, diagnostics.participation):
        with pytest.raises(NotFittedError, match="Call 'fit'"):
            use(AnnealClassifier(), X)


def measured(problems, kind="reads", shots=2000, seed=0):
    graph = Graph(problems["edges"], problems["fields"].shape[1])
    terms = graph, problems["couplings"], problems["fields"]
    if kind == "reads":
        return dict(problems) | {"reads": Simulator().samples(*terms, shots=shots, seed=seed)}
    return dict(problems) | {
        "counts": np.random.default_rng(seed).multinomial(shots, anneal(*terms, time=3))
    }


def expected(problems):
    return anneal(problems.graph, problems.couplings, problems.fields, time=3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (Simulator([3, 1]), expected),
        lambda: (Simulator(disorder=0.05, realisations=3, readout_error=0.02), None),
        lambda: (simulated_annealing(num_sweeps=5), None),
        lambda: (lambda problems: MeasuredAnnealer(measured(problems)), expected),
        lambda: (lambda problems: MeasuredAnnealer(measured(problems, "counts")), expected),
    ],
)
def test_annealers_conform(make):
    testing.check_annealer(*make())


def test_the_suite_catches_a_wrong_part():
    class UpsideDown(Annealer):
        is_exact = True

        def answer(self, problems, request, seeds):
            return Distributions(problems.boltzmann(-1))

    class Hasty(Engine):
        def solve(self, problems, request, dynamics, threads):
            return Distributions(problems.boltzmann(1))

    with pytest.raises(AssertionError, match="low energies"):
        testing.check_annealer(UpsideDown())
    with pytest.raises(AssertionError, match="are off by"):
        testing.check_engine(Hasty())


@pytest.mark.parametrize("kind", ["reads", "counts"])
def test_a_model_from_another_labs_shots_scores_as_a_direct_one(digits, kind, tmp_path):
    X_train, X_test, y_train, y_test = digits
    direct = AnnealClassifier(Tiles(n_tiles=16), shots=300, random_state=0).fit(X_train, y_train)
    annealer = MeasuredAnnealer(measured(export_problems(direct, X_train[::-1]), kind, 300))
    save(clone(direct).set_params(annealer=annealer).fit(X_train, y_train), tmp_path / "m")
    later = measured(
        export_problems(load(tmp_path / "m"), np.r_[X_test, X_train[:1]]), kind, 300, 1
    )
    model = load(tmp_path / "m", measured=later)
    assert model.score(X_test, y_test) == pytest.approx(direct.score(X_test, y_test), abs=0.05)
    assert model.predict(X_train[:1]) == y_train[0]
    with pytest.raises(Refusal, match="those that training took"):
        model.set_params(annealer=annealer).predict(X_train[:1])
    with pytest.raises(ValueError, match="other couplings"):
        clone(model).set_params(shots=10).fit(X_train, y_train)


@pytest.mark.parametrize("epochs", [0, 2])
def test_export_and_import_on_the_command_line(cli, tmp_path, monkeypatch, epochs):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(label=np.where(Y, "p", "q"))
    table.to_csv("x.csv", index=False)
    table.assign(a=table["a"] + 0.01).to_csv("new.csv", index=False)
    train = ["train", "x.csv", "--tiles", 4, "--shots", 2000, "--json", "--out", "m"]
    train += ["--training-epochs", epochs]
    direct = json.loads(cli(*train).out)
    for name in ("x", "new"):
        cli("export", "m", f"{name}.csv", "--out", f"{name}.npz")
        np.savez(f"{name}.npz", **measured(np.load(f"{name}.npz"), "counts"))
    assert "--force" in cli("export", "m", "x.csv", "--out", "x.npz", code=1).err
    found = json.loads(cli(*train, "--measured", "x.npz").out)
    assert found["test_accuracy"] == pytest.approx(direct["test_accuracy"], abs=0.11)
    assert "--measured" in cli("predict", "m", "new.csv", code=1).err
    predicted = cli("predict", "m", "new.csv", "--measured", "new.npz").out.split()[1:]
    assert (table["label"] == predicted).mean() > 0.9


def test_sweep_keys_follow_a_users_code_and_what_it_reads():
    def key(source):
        exec(f"import numpy as np\nSCALE = 1\n{source}", namespace := {"__name__": "__main__"})
        return fingerprint(CustomEncoder(CHAIN, namespace["f"]))

    sources = [
        "f = lambda x: SCALE * x",
        "SCALE = 2\nf = lambda x: SCALE * x",
        "f = lambda x: SCALE + x",
        "f = np.sin",
        "f = np.cos",
    ]
    assert len({key(source) for source in sources * 2}) == len(sources)
    assert fingerprint(Graph.ring(200)) != fingerprint(Graph([*Graph.chain(200).edges, (5, 9)]))


@pytest.mark.slow
def test_an_edit_in_any_folder_changes_the_code_version(tmp_path):
    root = shutil.copytree(
        Path(annealearn.__file__).parent,
        tmp_path / "annealearn",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    program = """
from pathlib import Path
from annealearn.storage.fingerprint import code_version
files = [file for file in Path("annealearn").rglob("*") if file.suffix in (".py", ".json")]
versions = set()
for file in files:
    file.write_bytes(file.read_bytes() + b" ")
    versions.add(code_version.__wrapped__())
assert len(versions) == len(files) > 100
"""
    subprocess.run([sys.executable, "-c", program], cwd=root.parent, check=True)


class Wrong(Annealer):
    def __init__(self, budget=None):
        self.budget = budget

    def answer(self, problems, request, seeds):
        return Reads(self.budget(np.ones((len(problems), request.shots, 3))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:, :, :2], "shape"),
        (lambda x: x.swapaxes(1, 2), "shape"),
        (lambda x: 0 * x, "not bits"),
    ],
)
def test_an_annealers_wrong_reads_are_refused(spoil, message):
    model = AnnealClassifier(Tiles(Graph.chain(3), 1), Wrong(spoil), shots=50, observables="local")
    with pytest.raises(ValueError, match=message):
        model.fit(*make_moons(20))


@pytest.mark.parametrize(
    "wrap", [staticmethod, classmethod, functools.cache, functools.cached_property]
)
def test_sweep_keys_follow_wrapped_code_and_any_setting(wrap):
    one, other = (type("Own", (), {"helper": wrap(f)})() for f in (lambda p: p, lambda p: 0))
    assert fingerprint(one) != fingerprint(other)
    assert fingerprint(Wrong(0)) != fingerprint(Wrong(2))


def test_a_point_of_a_sweep_does_not_depend_on_the_others():
    pairs = Graph([(2 * k, 2 * k + 1) for k in range(7)])
    model, data = (
        AnnealClassifier(Tiles(pairs, 1), shots=10),
        make_moons(200, noise=0.3, random_state=0),
    )
    grids = ["local"], ["local", lambda p: p[:, :2]]
    alone, beside = (sweep(model, data, {"observables": grid}, repeats=1) for grid in grids)
    assert alone.test_score[0] == beside.test_score[0]


@pytest.mark.slow
def test_a_sweep_of_a_large_noisy_graph_builds_no_distribution():
    pairs, noisy = Graph([(2 * k, 2 * k + 1) for k in range(20)]), Simulator(readout_error=0.05)
    model = AnnealClassifier(Tiles(pairs, 1), noisy, observables="local")
    table = sweep(model, make_moons(60, random_state=0), {"time": [2]}, repeats=1)
    assert table.test_score[0] > 0.8
    assert table.mean_participation_ratio.isna().all()


def test_two_lambdas_have_different_names():
    model = AnnealFeatures(Tiles(CHAIN, 1), observables=[lambda p: p[:, :1], lambda p: p[:, 1:2]])
    assert len(set(model.fit(make_moons(20)[0]).get_feature_names_out())) == 2
