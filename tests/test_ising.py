import pickle

import networkx
import numpy as np
import pytest
import xlsxwriter

from annealearn import Graph, Schedule, anneal
from annealearn.ising.devices import chip_named_in
from tests.reference import distance

HEADER = ["s", "A(s) (GHz)", "B(s) (GHz)", "c (normalized)"]
ROWS = [[0, 9.5, 0.25, 0], [0.333, 2.125, 1.5, 0.33333333], [1, 0, 7.5, 1]]
EXPECTED = Schedule.from_table([0, 0.33333333, 1], [9.5, 2.125, 0], [0.25, 1.5, 7.5])
CSV = "\n".join(",".join(map(str, row)) for row in [HEADER, *ROWS]) + "\n"


def test_edge_orders():
    assert Graph.ring(3).edges == ((0, 1), (1, 2), (2, 0))
    assert Graph.pegasus_cell().edges[:2] + Graph.pegasus_cell().edges[-1:] == (
        (0, 4),
        (0, 5),
        (6, 7),
    )
    assert Graph.from_networkx(networkx.Graph([(2, 0), (0, 1)])).edges == ((2, 0), (0, 1))
    assert networkx.is_isomorphic(Graph.square(2, 3).to_networkx(), networkx.grid_2d_graph(2, 3))
    assert Graph.ring(3).to_networkx().edges[0, 2]["index"] == 2
    assert Graph.from_networkx(networkx.Graph(["ba", "ac"])) == Graph.chain(3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph([(0, 1), (1, 0)]), "repeated"),
        (lambda: Graph([(1, 1)]), "self-loop"),
        (lambda: Graph([(0, -1)]), "negative"),
        (lambda: Graph([(0, 1.5)]), "whole numbers"),
        (lambda: Graph([]), "needs n_qubits"),
        (lambda: Graph.chain(0), "1 to"),
        (lambda: Schedule.from_table([0, 0.6, 0.5, 1], [1] * 4, [1] * 4), "0.6 is followed by 0.5"),
        (lambda: Schedule.from_table([0, 0.9], [1, 1], [1, 1]), "from 0 to 1"),
        (lambda: Schedule.from_table([0, 1], [1, np.nan], [1, 1]), "A must be finite"),
        (lambda: Schedule.device("DW_2000Q"), "Advantage_system4"),
        (lambda: Schedule.device("Advantage_system4", 0), "energy_scale"),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_schedules_are_immutable_values():
    schedule = Schedule.device("Advantage_system4.1")
    assert schedule == Schedule.device("Advantage_system4") == pickle.loads(pickle.dumps(schedule))
    with pytest.raises(ValueError, match="read-only"):
        schedule.a[0] = 1


def test_published_points_of_the_papers_chip():
    a, b = Schedule.device("Advantage_system7.1", energy_scale=0.5).at([0, 0.376, 1])
    assert 2 * a / np.pi == pytest.approx([9.875, 1.277, 0], abs=0.02)
    assert 2 * b / np.pi == pytest.approx([0.224, 1.277, 7.514], abs=0.02)


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        (CSV + ",,,\n").encode("utf-8-sig"),
        CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode(),
        CSV.replace(",", "\t").encode("utf-16"),
        f"Fast anneal, chip 7\n\n{CSV.upper().replace(',', ' , ')}\n\n".encode(),
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    (tmp_path / "fast.csv").write_bytes(content)
    assert Schedule.from_file(tmp_path / "fast.csv") == EXPECTED


def test_mode_picks_the_sheet(tmp_path):
    standard = [[0, 9, 1, 0], [0.5, 1, 2, 0.7], [1, 0, 7, 1]]
    sheets = {
        "About": [["A", "s"]],
        "Standard-Annealing": [HEADER, *standard],
        "Fast-Annealing": [HEADER, *ROWS],
    }
    with xlsxwriter.Workbook(tmp_path / "chip.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    assert Schedule.from_file(tmp_path / "chip.xlsx") == EXPECTED
    assert Schedule.from_file(tmp_path / "chip.xlsx", mode="standard").s.tolist() == [0, 0.5, 1]


def test_an_older_workbook_is_named_as_a_standard_anneal(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "old.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Notes")
        sheet = book.add_worksheet("processor-annealing-schedule")
        for place, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(place, 0, row)
    assert Schedule.from_file(tmp_path / "old.xlsx") == EXPECTED
    assert "standard anneal" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("2.125", ""), "row 3, column 'A.*is empty"),
        (CSV.replace("9.5", "-9.5"), "highest state"),
        (CSV.replace("GHz", "MHz"), "must be in GHz"),
        (CSV.replace("B(s)", "Q"), "no column 'B'"),
        (CSV.rsplit("\n", 2)[0], "from 0 to 1"),
    ],
)
def test_bad_schedule_files(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        Schedule.from_file(tmp_path / "bad.csv")


def test_built_in_curves_against_dwaves_tables(dwave_schedules, rng):
    J, files = rng.uniform(-1, 1, (64, 20)), sorted(dwave_schedules.glob("09-*"))
    assert len(files) == 8
    for path in files:
        name = chip_named_in(path.name)
        ours, theirs = (
            anneal(Graph.pegasus_cell(), J, time=5, schedule=schedule)
            for schedule in (Schedule.device(name), Schedule.from_file(path))
        )
        assert distance(ours, theirs).max() < 1e-3, name
