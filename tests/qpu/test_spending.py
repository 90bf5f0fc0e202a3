"""Nothing is paid twice, past its budget or on the wrong chip."""

import json
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from annealearn import (
    Graph,
    TableModel,
    load,
    presets,
    save,
)
from annealearn.annealers.dwave.service import REHEARSAL_TOKEN as TOKEN
from annealearn.qpu import (
    BudgetError,
    DWaveAnnealer,
    LocalQPU,
    QPUError,
    summarise_record,
)
from tests.qpu.models import X, features


def test_nothing_is_measured_twice(qpu):
    first = features(qpu).fit_transform(X)
    again = features(qpu, budget=None).fit(X).transform(X[[5, 2, 2]])
    assert np.array_equal(again, first[[5, 2, 2]])
    features(qpu, shots=130).fit_transform(X)
    features(qpu, gamma=0.7).fit_transform(X)
    assert [problem["params"]["num_reads"] for problem in qpu.accepted] == [100, 30, 100]


def test_a_budget_may_be_withdrawn_at_any_level_and_a_refit_needs_its_record(qpu):
    model = presets.hardware(tiles=1, shots=20)
    model.annealer = DWaveAnnealer.replacing(model.annealer, budget=1, config_file=qpu.config_file)
    rows, y = pd.DataFrame(X[:, :3]).add_prefix("x"), np.arange(20) % 2
    outer, inner = (TableModel(clone(model)).fit(rows[:20], y) for _ in range(2))
    save(inner, "table.model")
    loaded = load("table.model", budget=1, config_file=qpu.config_file)
    inner.model_.set_params(annealer__budget=0)
    outer.set_params(model__annealer__budget=0)
    loaded.set_params(model__annealer__budget=None)
    for predict in (inner.predict, loaded.predict, lambda x: outer.model_.predict(x.to_numpy())):
        with pytest.raises(BudgetError):
            predict(rows[20:])
    Path("qpu-record.sqlite").rename("moved.sqlite")
    with pytest.raises(FileNotFoundError, match="record is missing"):
        loaded.set_params(model__annealer__budget=1).fit(rows[:20], y)
    assert len(qpu.accepted) == 1


@pytest.mark.slow
def test_a_budget_holds_across_workers(qpu):
    model = presets.paper_digits(shots=100)
    model.set_params(
        annealer=DWaveAnnealer.replacing(model.annealer, budget=0.2, config_file=qpu.config_file)
    )
    y = np.arange(40) % 2
    GridSearchCV(
        model, {"readout__epochs": [1, 2]}, cv=2, n_jobs=2, refit=False, error_score="raise"
    ).fit(X, y)
    assert len(qpu.accepted) == 4  # two folds, to fit and to score
    with pytest.raises(BudgetError):
        GridSearchCV(
            model, {"encoder__gamma": [0.1, 0.2, 0.3]}, cv=2, n_jobs=2, error_score="raise"
        ).fit(X, y)
    assert qpu.seconds_used <= 0.2


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"budget": 0.01}, BudgetError, "not submitted"),
        ({"budget": None}, BudgetError, "needs a budget"),
        ({"fields": True}, ValueError, "allows no fields"),
        ({"gamma": 3}, ValueError, "outside the extended_j_range"),
        ({"time": 2}, ValueError, "5 to 2e"),
        ({"mode": "standard"}, ValueError, "annealing_time_range"),
        ({"shots": None}, ValueError, "set shots"),
        ({"graph": Graph.complete(5)}, ValueError, r"Native graphs include Graph.pegasus_cell"),
        ({"config_file": None}, QPUError, "no D-Wave token"),
        ({"solver": "elsewhere"}, QPUError, "dwave solvers"),
    ],
)
def test_refusals_submit_nothing(qpu, settings, error, message):
    with pytest.raises(error, match=message):
        features(qpu, **settings).fit_transform(X)
    assert not qpu.accepted


def test_the_linear_schedule_has_no_place_on_a_chip(cli):
    assert "no meaning on a chip" in cli("qpu", "run", "digits", "--budget", 1, code=1).err


def test_a_missing_extra():
    program = "import sys; sys.modules['dwave'] = None; from annealearn.cli.app import main\n"
    program += "sys.exit(main('qpu run digits --preset paper-digits --budget 1'.split()))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "pip install '.[dwave]'" in done.stderr) == (1, True)


def test_the_token_goes_nowhere(qpu):
    Path("bad.conf").write_text(qpu.config_file.read_text().replace(TOKEN, "DEV-secret"))
    with pytest.raises(QPUError, match="rejected the token") as raised:
        features(qpu, config_file="bad.conf").fit_transform(X)
    assert "DEV-secret" not in "".join(traceback.format_exception(raised.value))
    model = features(qpu)
    model.fit_transform(X)
    save(model, "m")
    assert TOKEN.encode() not in Path("m").read_bytes() + Path("qpu-record.sqlite").read_bytes()
    with pytest.raises(BudgetError):  # a model file cannot spend
        load("m").transform(X + 1)


def test_a_rehearsal_is_never_taken_for_another_solver(qpu):
    features(qpu).fit_transform(X)
    with pytest.raises(ValueError, match="simulated answers from local_pegasus"):
        features(qpu, solver="Advantage_system4", budget=None).fit_transform(X)
    with pytest.raises(QPUError, match="not available"):
        features(qpu, solver='{"topology__type": "zephyr"}').fit_transform(X + 1)


def test_a_record_of_format_1_answers_offline():
    data = Path(__file__).parents[1] / "data"
    shutil.copy(data / "record-format-1.sqlite", "qpu-record.sqlite")
    model = load(data / "qpu-format-1.model")
    model.annealer_.record = "qpu-record.sqlite"
    expected = json.loads((data / "expected-format-1.json").read_text())["qpu"]
    assert np.allclose(model.transform(X[:5]), expected)
    refit = clone(model).set_params(annealer__record="qpu-record.sqlite")
    assert np.allclose(refit.fit_transform(X[:5]), expected)  # with no budget


def fitted_on(qpu, chip="Advantage_system6", **settings):
    model = presets.hardware(tiles=1, shots=50, chip=chip)
    settings = {"budget": 1, "config_file": qpu.config_file} | settings
    return model.set_params(annealer=DWaveAnnealer.replacing(model.annealer, **settings)).fit(
        X, X[:, 0] > 0
    )


def as_a_real_service(qpu, monkeypatch, name):
    """The local QPU under a chip's name and another token, as through a tunnel."""
    monkeypatch.setattr("annealearn.annealers.dwave.local.server.TOKEN", "DEV-secret")
    qpu._model.description["identity"]["name"] = qpu._model.chip.name = name
    qpu._model.description["properties"].pop("simulated_chip")
    lines = qpu.config_file.read_text().replace(TOKEN, "DEV-secret").splitlines()
    qpu.config_file.write_text("\n".join(line for line in lines if "solver" not in line))


def test_a_model_goes_only_to_the_chip_that_it_was_designed_for(qpu, monkeypatch):
    with pytest.raises(QPUError, match="designed for Advantage2_system1"):
        fitted_on(qpu, "Advantage2_system1")
    as_a_real_service(qpu, monkeypatch, "Advantage_system4.1")
    with pytest.raises(
        QPUError, match=r"designed for Advantage_system6.*Advantage_system4.1.*--solver"
    ):
        fitted_on(qpu)
    assert not qpu.accepted
    fitted_on(qpu, "Advantage_system4").predict(X[:3] + 1)
    assert not summarise_record("qpu-record.sqlite")["simulated"]
    with pytest.raises(QPUError, match="its record belongs to Advantage_system4"):
        fitted_on(qpu, record="qpu-record.sqlite", spin_reversals=1)
    fitted_on(qpu, solver="Advantage_system4.1", spin_reversals=1)
    assert len(qpu.accepted) == 3


def test_a_model_and_its_record_move_together(qpu, cli, monkeypatch):
    model = fitted_on(qpu, record="project/qpu/record")
    expected = model.predict(X + 1)
    save(model, "project/m")
    Path("project").rename("moved")
    assert np.array_equal(load("moved/m").predict(X + 1), expected)
    found = json.loads(cli("info", "moved/m", "--json").out)
    assert (found["solver"], found["rehearsal"]) == ("local_pegasus", True)
    assert Path(found["record"]).samefile("moved/qpu/record")
    with LocalQPU("zephyr") as other, pytest.raises(ValueError, match="stays on its solver"):
        load("moved/m", 1, config_file=other.config_file).predict(X + 2)
    Path("moved/qpu/record").rename("elsewhere")
    with pytest.raises(FileNotFoundError, match="record is missing"):
        load("moved/m", 1, config_file=qpu.config_file).predict(X + 1)
    assert np.array_equal(load("moved/m", record="elsewhere").predict(X + 1), expected)
    as_a_real_service(qpu, monkeypatch, "Advantage_system6")
    Path("blank").touch()
    with pytest.raises(ValueError, match="simulated answers"):
        load("moved/m", 1, record="blank", config_file=qpu.config_file).predict(X + 2)
    assert (len(qpu.accepted), other.accepted, Path("project").exists()) == (2, [], False)


@pytest.mark.parametrize("budget", [0, None])
def test_lowering_a_fitted_models_budget(qpu, budget):
    model = fitted_on(qpu)
    table = TableModel(clone(model)).fit(pd.DataFrame(X), X[:, 0] > 0)
    with pytest.raises(BudgetError):
        model.set_params(annealer__budget=budget).predict(X + 1)
    with pytest.raises(BudgetError):
        table.set_params(model__annealer__budget=budget).predict(pd.DataFrame(X + 1))
    assert len(qpu.accepted) == 1


def test_standard_times_that_round_alike_are_measured_once(qpu):
    for time_in_ns in (1004, 998):
        features(qpu, mode="standard", time=time_in_ns).fit_transform(X)
    assert [problem["params"]["annealing_time"] for problem in qpu.accepted] == [1.0]


@pytest.mark.slow
def test_adaptive_tiles_are_measured_once_and_respect_an_older_record(qpu, cli):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    np.savetxt("rows.csv", np.c_[rows, rows[:, 0] > 0], delimiter=",", header="a,b,y", comments="")
    command = "qpu run rows.csv --schedule Advantage_system6 --time 500 --qubits 2"
    command += " --tiles 16 --gamma 0.5"
    command = [*command.split(), "--shots", 20, "--budget", 10, "--config-file", qpu.config_file]
    first = cli(*command)
    assert first.err.count("Sending") == 1
    assert "Columns that count most: a" in first.out
    assert "Sending" not in cli(*command).err

    older = [*command, "--record", "older.sqlite"]
    cli(*older, "--tails", "clip", "--projection", "mixed", "--split", "rows")
    assert "--tails clip --projection mixed --split rows" in cli(*older, code=1).err
