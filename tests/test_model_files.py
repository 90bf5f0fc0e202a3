import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from annealearn import (
    AnnealClassifier,
    AnnealFeatures,
    AnnealRegressor,
    Graph,
    Patches,
    Schedule,
    Simulator,
    TableModel,
    Tiles,
    load,
    presets,
    save,
)
from annealearn.models.settings import configure
from annealearn.storage import archive

DATA = Path(__file__).with_name("data")
TILES = Tiles(Graph.ring(3), 2)


def rows(count=40):
    """The same in any NumPy, for the stored models' sake."""
    return np.random.RandomState(0).normal(size=(count, 16))


def frame(count=40):
    X = rows(count)
    return pd.DataFrame(
        {
            "size": np.where(X[:, 1] > 1, np.nan, X[:, 0]),
            "colour": np.where(X[:, 2] > 0, "red", "blue"),
        }
    )


def small_models():
    """Between them, every part that a file can hold. Stored as tests/data/NAME-format-1.model."""
    X = rows()
    noisy = Simulator(
        [1, 2], Schedule.from_table([0, 1], [1, 0], [0, 2]), disorder=0.1, realisations=2
    )
    patches = Patches(
        (4, 4), Tiles(Graph.chain(3), 1, n_components=3), size=3, regions=2, contrast=0.1
    )
    return {
        "paper": presets.paper_mnist(3, random_state=0).fit(X, X[:, 0] > 0),
        "patches": AnnealClassifier(patches, class_weight={0: 1, 1: 2}).fit(
            X, (X[:, 5] > 0).astype(int)
        ),
        "regressor": AnnealRegressor(TILES, noisy, observables=("z", "zz")).fit(X, X[:, :2]),
        "table": TableModel(AnnealClassifier(TILES), "kind").fit(
            frame(), np.where(X[:, 0] > 0, "é", "=1")
        ),
        "features": AnnealFeatures(TILES, shots=20, random_state=3).fit(X),
    }


def outputs(model):
    X = frame(5) if isinstance(model, TableModel) else rows(5)
    if hasattr(model, "transform"):
        return model.transform(X).tolist()
    return (model.predict_proba if hasattr(model, "predict_proba") else model.predict)(X).tolist()


def test_another_process_predicts_identically(tmp_path):
    X = rows()
    models = small_models() | {
        "digits": presets.paper_digits(shots=100).fit(X, X[:, 0] > 0),
        "images": presets.images((4, 4)).fit(X, X[:, 0] > 0),
        "hardware": configure(presets.hardware(), tiles=2).fit(X, X[:, 0] > 0),
    }
    for name, model in models.items():
        save(model, tmp_path / name)
    program = "import sys, json, annealearn, tests.test_model_files as t\n"
    program += "print(json.dumps([t.outputs(annealearn.load(path)) for path in sys.argv[1:]]))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *(tmp_path / name for name in models)]
    )
    assert json.loads(printed) == [outputs(model) for model in models.values()]
    for name, model in models.items():
        assert repr(load(tmp_path / name)) == repr(model)


@pytest.mark.parametrize("name", ["paper", "patches", "regressor", "table", "features"])
def test_format_1_keeps_opening(name, tmp_path):
    expected = json.loads((DATA / "expected-format-1.json").read_text())[name]
    model = load(DATA / f"{name}-format-1.model")
    assert np.allclose(outputs(model), expected, rtol=0, atol=1e-4)
    save(model, tmp_path / "again")
    assert outputs(load(tmp_path / "again")) == outputs(model)


def test_format_1_keeps_clipping_tails():
    table = pd.DataFrame({"size": [10.0, 1000.0], "colour": "red"})
    far, further = load(DATA / "table-format-1.model").predict_proba(table)
    assert far.tolist() == further.tolist()


def test_a_foreign_readout_is_refused_with_the_alternative(tmp_path):
    model = AnnealClassifier(TILES, readout=LogisticRegression()).fit(rows(), rows()[:, 0] > 0)
    with pytest.raises(ValueError, match=r"LogisticRegression.*joblib\.dump"):
        save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_cut_and_flipped_bytes_are_refused_or_harmless(tmp_path, rng):
    content, path = (DATA / "table-format-1.model").read_bytes(), tmp_path / "model"
    expected, refusals = outputs(load(DATA / "table-format-1.model")), []
    for place in rng.integers(len(content), size=300):
        flipped = content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                assert outputs(load(path)) == expected
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > 550
    assert all("is not an annealearn model, or is damaged" in message for message in refusals)


def rewritten(tmp_path, name, change, sign=True):
    with zipfile.ZipFile(DATA / f"{name}-format-1.model") as original:
        members = {member: original.read(member) for member in original.namelist()}
    document, checksum = json.loads(members["model.json"]), members.pop("sha256.txt")
    change(document, members)
    members["model.json"] = json.dumps(document).encode()
    members["sha256.txt"] = archive._checksum(members) if sign else checksum
    with zipfile.ZipFile(tmp_path / "model", "w") as file:
        for member, content in members.items():
            file.writestr(member, content)
    return tmp_path / "model"


def npy_header(descr, shape):
    np.lib.format.write_array_header_1_0(
        out := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return out.getvalue()


@pytest.mark.parametrize(
    ("change", "sign", "message"),
    [
        (lambda document, _: document.update(version=3), False, "upgrade annealearn"),
        (
            lambda document, _: document["model"]["fitted"].update(training_score_=1),
            False,
            "checksum",
        ),
        (lambda document, _: document["model"].update(type="os.system"), True, "lacks 'os.system'"),
        (
            lambda _, members: members.update({"0.npy": npy_header("<f8", (10**12,))}),
            True,
            "declares",
        ),
        (
            lambda _, members: members.update({"0.npy": npy_header("|O", (1,)) + b"12345678"}),
            True,
            "declares",
        ),
    ],
)
def test_altered_files(tmp_path, change, sign, message):
    with pytest.raises(ValueError, match=message):
        load(rewritten(tmp_path, "paper", change, sign))


@pytest.mark.parametrize("name", ["patches", "regressor", "table"])
def test_fuzzed_documents_never_crash(tmp_path, rng, name):
    """Even with a matching checksum, a file either fails with a ValueError or predicts."""
    junk = [None, -1, 0, 7, 10**15, 1e308, "x", [], [1], {}, {"array": "1.npy"}, {"tuple": [9, 9]}]

    def slots(node):
        for key in (
            list(node)
            if isinstance(node, dict)
            else range(len(node))
            if isinstance(node, list)
            else ()
        ):
            yield node, key
            yield from slots(node[key])

    def mutate(document, _):
        found = list(slots(document))
        node, key = found[rng.integers(len(found))]
        node[key] = junk[rng.integers(len(junk))]

    refused = 0
    for _ in range(250):
        try:
            assert len(outputs(load(rewritten(tmp_path, name, mutate)))) == 5
        except ValueError:
            refused += 1
    assert refused > 100


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
@pytest.mark.parametrize("signal", [9, 15])
def test_a_kill_during_save_leaves_the_old_file(tmp_path, signal):
    (tmp_path / "model").write_bytes(b"old")
    program = (
        f"import os, sys, annealearn as a; os.fsync = lambda _: os.kill(os.getpid(), {signal})\n"
    )
    program += "a.save(a.load(sys.argv[1]), sys.argv[2], force=True)"
    done = subprocess.run(
        [sys.executable, "-c", program, DATA / "paper-format-1.model", tmp_path / "model"]
    )
    assert (done.returncode, (tmp_path / "model").read_bytes()) == (-signal, b"old")
    assert signal == 9 or len(list(tmp_path.iterdir())) == 1
