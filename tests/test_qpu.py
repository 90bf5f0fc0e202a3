"""Ocean's real client against the local QPU. Nothing here leaves 127.0.0.1."""

import json
import os
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from annealearn import TableModel, load, save

pytest.importorskip("dwave.system")

from dwave.cloud.exceptions import SolverFailureError
from dwave.system import DWaveSampler

from annealearn import (
    AnnealFeatures,
    Graph,
    Schedule,
    Tiles,
    anneal,
    load_dataset,
    presets,
    testing,
)
from annealearn.annealers.dwave.local.model import STAND_IN_BETA, ModelChip
from annealearn.annealers.dwave.record import open_record
from annealearn.annealers.dwave.service import REHEARSAL_TOKEN as TOKEN
from annealearn.models.settings import configure
from annealearn.qpu import (
    BudgetError,
    DWaveAnnealer,
    LocalQPU,
    QPUError,
    estimate,
    summarise_record,
    working_graph,
)
from annealearn.studies.paper.hardware import hardware_points
from tests.reference import chi_squared_p_value, energies

KITE = Graph([(2, 0), (0, 1), (1, 2), (3, 1), (3, 4)])
CHIP = Schedule.device("Advantage_system7.1", 0.8)
X = np.random.RandomState(0).normal(size=(40, 12))


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DWAVE_")]:
        monkeypatch.delenv(name)
    (tmp_path / "none.conf").write_text("[defaults]\n")
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(tmp_path / "none.conf"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def qpu():
    with LocalQPU(calibration_error=0) as local:
        yield local


def features(qpu, graph=KITE, shots=100, fields=False, gamma=0.8, tiles=1, **settings):
    annealer = DWaveAnnealer(**{"budget": 10, "config_file": qpu.config_file} | settings)
    encoder = Tiles(graph, tiles, gamma=gamma, offset=0.1, fields=fields)
    return AnnealFeatures(encoder, annealer, observables="outcomes", shots=shots, scaling=None)


@pytest.mark.parametrize(("topology", "spin_reversals"), [("pegasus", 0), ("zephyr", 3)])
def test_counts_fit_the_simulator(topology, spin_reversals):
    with LocalQPU(topology, calibration_error=0) as qpu:
        model = features(qpu, shots=12_000, spin_reversals=spin_reversals)
        counts = 12_000 * model.fit_transform(X)
    assert len(qpu.accepted) > 1
    assert all(problem["params"]["auto_scale"] is False for problem in qpu.accepted)
    J = model.encoder_.problems(X).couplings
    schedule = CHIP if topology == "pegasus" else Schedule.device("Advantage2_system1", 0.8)
    assert chi_squared_p_value(counts, anneal(KITE, J, time=5, schedule=schedule)) > 1e-3
    assert (
        chi_squared_p_value(counts, anneal(KITE, J[:, [1, 0, 2, 3, 4]], time=5, schedule=schedule))
        < 1e-9
    )


@pytest.mark.parametrize("spin_reversals", [0, 2])
def test_a_standard_anneal_has_the_right_bits_even_in_its_first_reads(qpu, spin_reversals):
    settings = {
        "fields": True,
        "time": 20_000,
        "mode": "standard",
        "spin_reversals": spin_reversals,
    }
    features(qpu, shots=3000, **settings).fit_transform(X)
    model, sent = features(qpu, shots=500, **settings), len(qpu.accepted)
    counts = 500 * model.fit_transform(X)
    problems = model.encoder_.problems(X)
    weights = np.exp(-STAND_IN_BETA * energies(KITE, problems.couplings, problems.fields))
    assert chi_squared_p_value(counts, weights / weights.sum(axis=1, keepdims=True)) > 1e-3
    assert len(qpu.accepted) == sent


def test_digits_from_the_command_line(cli):
    with LocalQPU() as qpu:
        options = ["digits", "--preset", "paper-digits", "--config-file", qpu.config_file, "--json"]
        cost = json.loads(cli("qpu", "estimate", *options).out)
        assert (
            "not submitted"
            in cli("qpu", "run", *options, "--budget", 0.9 * cost["seconds"], code=3).err
        )
        assert not qpu.accepted
        result = json.loads(cli("qpu", "run", *options, "--budget", 2, "--out", "m").out)
    assert len(qpu.accepted) == cost["problems"] <= 4
    assert cost["seconds_unpacked"] > 150 * cost["seconds"] == pytest.approx(150 * qpu.seconds_used)
    assert result["test_accuracy"] > result["linear_test_accuracy"]
    np.savez("test.npz", X=load_dataset("digits").split()[1])
    assert len(cli("predict", "m", "test.npz").out.splitlines()) == 451  # from the record alone
    fitted = json.loads(cli("qpu", "fit", "qpu-record.sqlite", "--json", "--plot", "loss.png").out)
    assert fitted["simulated"]
    assert fitted["fits"][0]["energy_scale"] == pytest.approx(0.8, rel=0.03)
    points = hardware_points(Path("qpu-record.sqlite"))
    assert points["shots"].tolist() == [100, 250, 500, 1000]
    assert points["test_score"].iloc[-1] == result["test_accuracy"]


def test_nothing_is_measured_twice(qpu):
    first = features(qpu).fit_transform(X)
    again = features(qpu, budget=None).fit(X).transform(X[[5, 2, 2]])
    assert np.array_equal(again, first[[5, 2, 2]])
    features(qpu, shots=130).fit_transform(X)
    features(qpu, gamma=0.7).fit_transform(X)
    assert [problem["params"]["num_reads"] for problem in qpu.accepted] == [100, 30, 100]


def test_places_do_not_follow_the_order_of_rows(qpu):
    features(qpu, record="a").fit(X).transform(X)
    features(qpu, record="b").fit(X).transform(X[::-1])
    assert qpu.accepted[0]["data"] == qpu.accepted[1]["data"]


@pytest.mark.parametrize(
    ("stage", "faults"),
    [
        ("solver", [503, 429]),
        ("before_accepting", [429, 503, "drop"]),
        ("after_accepting", ["drop", 502]),
        ("answer", [429, 503, "drop", 500]),
    ],
)
def test_passing_faults_cost_nothing(qpu, stage, faults):
    qpu.inject(stage, *faults)
    features(qpu, spin_reversals=3).fit_transform(X)
    assert sum(problem["params"]["num_reads"] for problem in qpu.accepted) == 100
    assert not qpu._faults[stage]


def test_an_outage_is_resumed_after_a_graph_change(qpu, cli):
    qpu.inject("after_accepting", "drop")
    qpu.inject("list", *[503] * 7)
    with pytest.raises(QPUError, match="rerun to resume"):
        features(qpu).fit_transform(X)
    qpu.change_graph()
    assert (
        json.loads(cli("qpu", "resume", "--config-file", qpu.config_file, "--json").out)[
            "problems_answered"
        ]
        == 1
    )
    features(qpu).fit_transform(X)
    assert len(qpu.accepted) == 1


def test_a_graph_change_in_mid_run(qpu):
    qpu.inject("after_accepting", qpu.change_graph)
    features(qpu, spin_reversals=2).fit_transform(X)
    assert sum(problem["params"]["num_reads"] for problem in qpu.accepted) == 100
    assert qpu.accepted[0]["solver"] != qpu.accepted[1]["solver"]


@pytest.mark.parametrize("status", [404, 410])
def test_an_answer_that_is_withheld_is_not_bought_again_unasked(qpu, status):
    qpu.inject("answer", status)
    with pytest.raises(QPUError, match="no answer for 1 problem"):
        features(qpu).fit_transform(X)
    features(qpu).fit_transform(X)
    assert len(qpu.accepted) == 1


def test_a_post_is_not_repeated_behind_a_proxy(qpu):
    Path("proxy.conf").write_text(f"{qpu.config_file.read_text()}proxy = {qpu.endpoint}\n")
    qpu.inject("after_accepting", "drop")
    features(qpu, config_file="proxy.conf").fit_transform(X)
    assert len(qpu.accepted) == 1


def test_answers_come_home_while_the_solver_is_offline(qpu):
    qpu.inject("answer", *[503] * 7)
    with pytest.raises(QPUError):
        features(qpu).fit_transform(X)
    qpu._model.description["status"] = "OFFLINE"
    features(qpu).annealer.collect()
    assert features(qpu, budget=None).fit_transform(X).shape == (40, 32)


def test_the_profile_in_the_environment_is_obeyed(qpu, monkeypatch):
    right = qpu.config_file.read_text().replace("defaults", "rehearsal")
    Path("two.conf").write_text(right.replace("rehearsal", "first") + right)
    monkeypatch.setenv("DWAVE_PROFILE", "rehearsal")
    assert features(qpu, config_file="two.conf").fit_transform(X).shape == (40, 32)


def test_spent_quota(qpu):
    qpu.quota = 0.04
    with pytest.raises(QPUError, match="insufficient remaining solver access time"):
        features(qpu, spin_reversals=2).fit_transform(X)
    qpu.quota = 1
    features(qpu, spin_reversals=2).fit_transform(X)
    with open_record(Path("qpu-record.sqlite")) as record:
        assert sum(batch.reads for _, batch in record.answered(*record.experiments())) == 100
        assert record.spent() == pytest.approx(qpu.seconds_used)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_sigkill_at_each_stage(qpu):
    np.savez("data.npz", X=X, y=X[:, 0] > 0)
    command = [
        sys.executable,
        "-m",
        "annealearn",
        "qpu",
        "run",
        "data.npz",
        "--preset",
        "paper-digits",
    ]
    command += [
        "--budget",
        "5",
        "--shots",
        "90",
        "--spin-reversals",
        "3",
        "--config-file",
        qpu.config_file,
    ]

    def kill():
        child.kill()
        child.wait()

    def kill_before_it_arrives():
        kill()
        raise ConnectionError

    for stage, fault in [
        ("before_accepting", kill_before_it_arrives),
        ("before_accepting", kill),
        ("after_accepting", kill),
        ("list", kill),
        ("answer", kill),
    ]:
        qpu.inject(stage, fault)
        child = subprocess.Popen(command)
        assert child.wait(120) == -9
        time.sleep(0.5)  # for the dead child's request to leave the server
    subprocess.run(command, check=True)
    # 90 reads for the training rows, and 90 for the test rows.
    assert sum(problem["params"]["num_reads"] for problem in qpu.accepted) == 180
    assert summarise_record("qpu-record.sqlite")["problems_answered"] == len(qpu.accepted)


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


def test_a_trained_model_is_measured_with_its_simulated_encoder(qpu, digits):
    rows, labels = digits[0][:150], digits[2][:150]
    model = presets.trained(shots=20).set_params(training__epochs=3).fit(rows, labels)
    chip = DWaveAnnealer.replacing(model.annealer, budget=1, config_file=qpu.config_file)
    measured = clone(model).set_params(annealer=chip).fit(rows, labels)
    assert np.array_equal(*(x.features_.encoder_.weights_ for x in (model, measured)))
    assert len(qpu.accepted) == 1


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
    data = Path(__file__).with_name("data")
    shutil.copy(data / "record-format-1.sqlite", "qpu-record.sqlite")
    model = load(data / "qpu-format-1.model")
    model.annealer_.record = "qpu-record.sqlite"
    expected = json.loads((data / "expected-format-1.json").read_text())["qpu"]
    assert np.allclose(model.transform(X[:5]), expected)
    refit = clone(model).set_params(annealer__record="qpu-record.sqlite")
    assert np.allclose(refit.fit_transform(X[:5]), expected)  # with no budget


@pytest.mark.parametrize(("topology", "cells"), [("pegasus", 560), ("zephyr", 330)])
def test_packings_are_disjoint_native_and_full(topology, cells):
    chip = ModelChip(topology, 0, 0).chip
    for graph, least in [
        (Graph.pegasus_cell(), cells),
        (Graph.chain(6), 0.97 * len(chip.solver.nodes) / 6),
    ]:
        places = chip.places(graph)
        assert len(places) >= least
        assert np.unique(places).size == places.size
        assert {
            tuple(ends) for ends in places[:, graph.edges].reshape(-1, 2).tolist()
        } <= chip.solver.edges


def test_a_nominal_estimate_needs_no_account(digits):
    model = configure(presets.hardware(), tiles=4, annealer=DWaveAnnealer())
    assert estimate(clone(model), digits[0], digits[1], nominal=True).anneals == 1600


def test_oceans_own_sampler_on_the_local_qpu(qpu):
    with closing(DWaveSampler(config_file=str(qpu.config_file))) as sampler:
        edge = sampler.edgelist[0]
        fast = {"fast_anneal": True, "annealing_time": 0.005, "num_reads": 2000}

        def aligned(**options):
            record = sampler.sample_ising({}, {edge: -0.02}, **fast, **options).record
            return np.average(record.sample.prod(axis=1), weights=record.num_occurrences)

        assert aligned(auto_scale=False) < 0.4 < 0.9 < aligned()
        qubo = sampler.sample_qubo({(edge[0],) * 2: -1, edge: 3, (edge[1],) * 2: 1}, num_reads=50)
        assert (qubo.first.sample, qubo.first.energy) == ({edge[0]: 1, edge[1]: 0}, -1)
        with pytest.raises(SolverFailureError, match="no fields"):
            sampler.sample_ising({edge[0]: 1}, {}, **fast).resolve()


def test_no_two_rows_share_reads_with_training(qpu):
    rows, model = X[[0, 1, 1, 1, 2]], features(qpu, shots=1000)
    trained, later = model.fit_transform(rows), model.transform(rows)
    assert len(np.unique(np.r_[trained, later], axis=0)) == 5 + 3
    again = features(qpu, shots=1000, budget=None)
    assert np.array_equal(again.fit_transform(rows), trained)
    assert np.array_equal(again.transform(rows[[4, 1]]), later[[4, 1]])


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


def test_an_unsupported_media_type_is_final(qpu):
    qpu.inject("before_accepting", 415, 415)
    with pytest.raises(QPUError, match="refused"):
        features(qpu).fit_transform(X)
    assert len(qpu._faults["before_accepting"]) == 1


def test_standard_times_that_round_alike_are_measured_once(qpu):
    for time_in_ns in (1004, 998):
        features(qpu, mode="standard", time=time_in_ns).fit_transform(X)
    assert [problem["params"]["annealing_time"] for problem in qpu.accepted] == [1.0]


def test_the_qpu_conforms(qpu):
    def expected(problems):
        return anneal(problems.graph, problems.couplings, time=5, schedule=CHIP)

    testing.check_annealer(
        DWaveAnnealer(budget=9, config_file=qpu.config_file), expected, fields=False
    )


@pytest.mark.parametrize("topology", ["pegasus", "zephyr"])
def test_chains_and_lattices_lie_on_working_couplers(topology):
    with LocalQPU(topology) as qpu:
        chip = working_graph(config_file=qpu.config_file)
    couplers = {frozenset(pair) for pair in chip.qubits[chip.graph.ends].tolist()}
    for layout in (chip.chain(4000), chip.square(16, 12), chip.subgraph(chip.qubits[500:3500])):
        assert len(set(layout.qubits)) == layout.graph.n_qubits
        assert {frozenset(pair) for pair in layout.qubits[layout.graph.ends].tolist()} <= couplers


@pytest.mark.parametrize("is_chain", [False, True])
def test_a_graph_of_two_thousand_qubits_on_the_qpu(qpu, is_chain):
    chip = working_graph(config_file=qpu.config_file)
    layout = chip.subgraph(chip.qubits[np.arange(chip.qubits.size) % 2800 < 1000][:2000])
    graph, qubits = (Graph.chain(2000), None) if is_chain else (layout.graph, layout.qubits)
    model = features(qpu, graph, shots=200, gamma=0.3, qubits=qubits).set_params(
        observables="local"
    )
    bonds = model.fit_transform(X[:4])
    assert np.corrcoef(bonds.ravel(), model.encoder_.problems(X[:4]).couplings.ravel())[0, 1] < -0.5
    assert (bonds.shape, len(qpu.accepted)) == ((4, graph.n_edges), 2 if is_chain else 4)
    with pytest.raises(ValueError, match="has no working"):
        model.set_params(annealer__qubits=chip.qubits[::-1][:2000]).fit_transform(X[4:6])
