"""Outages and interruptions lose nothing."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from annealearn.annealers.dwave.record import open_record
from annealearn.qpu import (
    QPUError,
    summarise_record,
)
from tests.qpu.models import X, features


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
@pytest.mark.slow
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


def test_an_unsupported_media_type_is_final(qpu):
    qpu.inject("before_accepting", 415, 415)
    with pytest.raises(QPUError, match="refused"):
        features(qpu).fit_transform(X)
    assert len(qpu._faults["before_accepting"]) == 1
