import numpy as np
import pandas as pd
import pytest

from annealearn import AnnealClassifier, Tiles, compare, load_dataset

ROWS = 240
DAYS, MONTHS = (pd.date_range("1965-01-04", periods=ROWS, freq=step) for step in ("D", "MS"))
HOURS = pd.date_range("2021-11-20", periods=ROWS, freq="h")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def held_out(rng, is_shuffled=True, ignore=(), **columns):
    """The rows that the default split holds out, by their place in time."""
    table = pd.DataFrame({**columns, "noise": rng.normal(size=ROWS), "y": np.arange(ROWS) + 0.5})
    (table.sample(frac=1, random_state=0) if is_shuffled else table).to_csv("t.csv", index=False)
    return sorted(load_dataset("t.csv", task="regression", ignore=ignore).split()[3].astype(int))


LATEST = list(range(180, ROWS))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("when", MONTHS.strftime("%b-%y")),
        ("when", MONTHS.strftime("%m/%Y")),
        ("when", (MONTHS + pd.Timedelta(days=14)).strftime("%m/%d/%y")),
        ("when", DAYS.strftime("%a, %d %b %Y")),
        ("when", DAYS.strftime("%A, %B %d, %Y")),
        ("when", DAYS.strftime("%d%b%Y")),
        ("when", HOURS.strftime("%Y%m%dT%H%M%S")),
        ("when", HOURS.strftime("%Y-%m-%d %H:%M EST")),
        ("when", pd.date_range("2021-11-20", periods=ROWS).strftime("%y-%m-%d")),
        ("when", pd.date_range("2015-01-05", periods=ROWS, freq="7D").strftime("%G-W%V")),
        ("when", [f"{1950 + k // 4} Q{k % 4 + 1}" for k in range(ROWS)]),
        ("month", MONTHS[: ROWS // 10].repeat(10).strftime("%Y-%m")),
        ("date", DAYS.strftime("%d%m%Y")),
        ("OrderDate", DAYS.strftime("%Y%m%d")),
        ("time", 0.25 * np.arange(ROWS)),
        ("date", ["unknown", "0000-00-00", *DAYS[2:].strftime("%F")]),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value[-1]),
)
def test_the_latest_rows_are_held_out_however_dates_are_spelt(rng, name, cells):
    assert held_out(rng, **{name: cells}) == LATEST


def test_the_column_that_dates_the_rows_is_chosen(rng):
    others = {
        "clock": rng.permutation(HOURS.strftime("%H:%M")),
        "exported": "2026-01-01",
        "birth_date": rng.permutation(DAYS.strftime("%F")),
        "cancelled": ["2025-01-01", "2025-01-02"] + [None] * (ROWS - 2),
    }
    assert held_out(rng, **others, visit=HOURS.strftime("%F %H:%M")) == LATEST


def test_a_time_counts_even_if_it_is_no_input(rng):
    assert held_out(rng, ignore=["time"], time=1.7e9 + np.arange(ROWS) ** 2) == LATEST


def test_a_log_may_pass_midnight(rng):
    clock = pd.date_range("2021-01-01 22:00", periods=ROWS, freq="min").strftime("%H:%M")
    assert held_out(rng, False, time=clock) == LATEST


def test_durations_and_versions_are_no_dates(rng):
    columns = {
        "time": np.sort(rng.uniform(0, 10, ROWS)),
        "version": [f"{k // 100 + 1}.{k // 10 % 10}.{k % 10}" for k in range(ROWS)],
        "lap": [f"{24 + k // 60}:{k % 60:02}" for k in range(ROWS)],
    }
    assert min(held_out(rng, **columns)) < 30


@pytest.mark.slow
def test_compare_needs_no_dates_beside_given_test_rows_and_takes_two_groups(rng):
    dates = [f"{1 + k % 12:02}/{1 + k // 12:02}/2021" for k in range(96)]
    table = pd.DataFrame({"who": np.arange(96) % 2, "a": rng.normal(size=96), "date": dates})
    for name, scale in (("train.csv", 1), ("test.csv", 1.1)):
        table.assign(a=scale * table.a, label=table.a > 0).to_csv(name, index=False)
    for reading in ({"group": "who"}, {"test": "test.csv"}):
        found = compare(
            load_dataset("train.csv", **reading),
            AnnealClassifier(Tiles(n_tiles=1)),
            splits=2,
            n_jobs=1,
        )
        assert found.table.score["anneal"] > 0.8
