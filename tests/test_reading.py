import csv
import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from annealearn import load_dataset
from annealearn.datasets import downloads
from annealearn.datasets.idx import read_idx
from annealearn.tables.delimited import text_table

ROWS = [["id", "Größe", "count", "colour", "kind"]] + [
    [k + 1, 1.5 + k / 4, k * k % 7, ["red", "grün, hell"][k % 2], "ab"[k % 3 > 0]]
    for k in range(12)
]
CLEAN = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def text(**options):
    return CLEAN.to_csv(index=False, **options)


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_dataset(tmp_path / name, **{"target": "kind"} | options)


def assert_is_clean(data):
    assert data.X.to_numpy().tolist() == [row[1:4] for row in ROWS[1:]]
    assert (data.y.tolist(), data.task) == (CLEAN["kind"].tolist(), "classification")


@pytest.mark.parametrize(
    "content",
    [
        text(),
        text(sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
        text(decimal=","),
        text(sep="\t").encode("utf-16"),
        text().encode("utf-8-sig"),
        "kind\n\nSurvey of 2026,,,,\n" + text().replace("\n", "\n\n,,,,\n"),
        text().replace("kind", " KIND ").replace(",a\n", ", a \n"),
        CLEAN.to_csv(),
        text().replace("\n", ",,\n"),
        text().replace("\n", "\r"),
        text().replace(',"', ', "'),
        text() + text().splitlines()[0],
        "Plants, 2026\nby me, at home\n" + text(sep=";", decimal=","),
        text(sep=" ", decimal=","),
        "".join(f"\ufeff{part.to_csv(index=False)}" for part in (CLEAN[:5], CLEAN[5:])),
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    assert_is_clean(read(tmp_path, content))


def test_other_formats(tmp_path):
    assert_is_clean(read(tmp_path, gzip.compress(text(sep="\t").encode()), "table.TSV.gz"))
    assert_is_clean(read(tmp_path, CLEAN.to_parquet(), "table.parquet"))
    np.savez(tmp_path / "columns.npz", **{name: np.array(x.tolist()) for name, x in CLEAN.items()})
    assert_is_clean(load_dataset(tmp_path / "columns.npz", target="kind"))
    with xlsxwriter.Workbook(tmp_path / "table.xlsx") as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Notes").write(0, 0, "kind")
        sheet = book.add_worksheet("Data")
        for place, row in enumerate(
            [["A title"], [], *ROWS, [], ROWS[0], ["", "oops", 1, "red", "a"]], start=2
        ):
            sheet.write_row(place, 1, row)
    with pytest.raises(
        ValueError, match="sheet 'Data', row 20, column 'Größe': 'oops' is not a number"
    ):
        load_dataset(tmp_path / "table.xlsx", target="kind")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("size,kind\n", "no rows"),
        (bytes(range(256)) * 9, "not a text table"),
        (text().replace("2.25", "unknown"), "row 5, column 'Größe': 'unknown' is not a number"),
        ("size,kind\n1,a\n\n2,a\nbig,b", "row 5, column 'size'"),
        (text().replace("2.25", "-inf"), "row 5, column 'Größe': '-inf' is infinite"),
        (text().replace("2.25", "2,25"), "row 5: it has 6 cell"),
        (text().replace("count", "colour"), "2 columns named 'colour'"),
        (text().replace("kind", "sort"), "no column 'kind'; its columns are 'id'"),
        (text() + '13,1,1,"red,a\n', "unexpected end of data"),
        ('size,kind\n1,"a\n2,"b"\n3,a\n', "line 2: a quote opens here"),
        ('size,kind\n1,"a\n\nb"\n\nbig,a\n2,a\n', "row 4, column 'size'"),
        ("size;kind\n1,234;a\n2,500;b\n", "pass --decimal"),
        ("size;kind\n1.234;a\n950;b\n", "pass --decimal"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_spellings_of_numbers(tmp_path):
    cells = ["1,234.5", "$12", "5%", "−3", "1e3", "NA", "", " 7 "]
    data = read(tmp_path, "x\tkind\n" + "".join(f"{cell}\ta\n" for cell in cells))
    assert data.X["x"].tolist() == pytest.approx(
        [1234.5, 12, 0.05, -3, 1000, np.nan, np.nan, 7], nan_ok=True
    )
    assert read(tmp_path, "x;y;kind\n1.234;0,5;a\n950;1;b\n").X["x"].tolist() == [1234, 950]
    assert read(tmp_path, "x;kind\n1,234;a\n2,500;b\n", decimal=",").X["x"].tolist() == [1.234, 2.5]


def test_what_is_left_out_and_how_to_keep_it(tmp_path):
    table = CLEAN.assign(
        name=list("abcdefghijkl"), day="2026-03-01", nothing="", kind=[""] + ["a"] * 11
    )
    data = read(tmp_path, table.to_csv(index=False))
    assert (list(data.left_out), data.unlabelled_rows) == (["id", "name", "day", "nothing"], 1)
    data = read(tmp_path, text(), numbers=["id"], categories=["count"], ignore=["größe,colour"])
    assert data.X.iloc[2].to_dict() == {"id": 3, "count": "4"}


def test_the_task_is_inferred_and_can_be_overridden(tmp_path):
    assert read(tmp_path, text(), target="Größe").task == "regression"
    assert read(tmp_path, text(), target="count").y[:3].tolist() == ["0", "1", "4"]
    assert read(tmp_path, text(), target="count", task="regression").y[:3].tolist() == [0, 1, 4]


def test_encodings(tmp_path):
    assert read(tmp_path, "£,kind\n1,año\n".encode("cp1252")).y.tolist() == ["año"]
    assert read(tmp_path, "x,kind\n1,дуб\n".encode("cp1251"), encoding="cp1251").y.tolist() == [
        "дуб"
    ]


def test_the_first_accent_may_come_late(tmp_path):
    content = "x,kind\n" + "0.123456789,a\n" * 100_000 + "1,año\n"
    for encoding in ("cp1252", "utf-8"):
        assert read(tmp_path, content.encode(encoding)).y[-1] == "año"


def test_a_saved_row_index_cannot_leak_the_label(tmp_path):
    assert (
        "__index_level_0__"
        in read(tmp_path, CLEAN.drop([2, 3, 7]).to_parquet(), "t.parquet").left_out
    )


def test_long_integers_with_gaps_stay_distinct(tmp_path):
    labels = pd.array([2**60, 2**60 + 1, None] * 4, "Int64")
    data = read(tmp_path, CLEAN.assign(kind=labels).to_parquet(), "table.parquet")
    assert data.y[:2].tolist() == [str(2**60), str(2**60 + 1)]


def test_what_was_read_can_be_changed(tmp_path):
    (tmp_path / "test.csv").write_text(text(), "utf-8")
    data = read(tmp_path, text(), test=tmp_path / "test.csv")
    data.X.iloc[0, 0] = data.X_test.iloc[0, 0] = 7.5
    assert data.X.equals(data.X_test)


def test_a_value_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(ValueError, match="--target; the columns are 'a', 'smoker'"):
        read(tmp_path, "a,smoker\n1,y\n2,n\n", target=None)


def test_one_spelling_for_each_label(tmp_path):
    labels = ["CAT", "cat", "cat", "a", "A", "1", "1.0"]
    data = read(tmp_path, "x,kind\n" + "".join(f"0.5,{label}\n" for label in labels))
    assert data.y.tolist() == ["cat", "cat", "cat", "a", "A", "1", "1"]
    with pytest.raises(ValueError, match="row 6, column 'kind': 'oops' is not a number"):
        read(tmp_path, "x,kind\n" + "5,0\n5,1\n" * 2 + "5,oops\n")


def test_decisions_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("annealearn.tables.delimited._CHARACTERS_PER_CHUNK", 1000)
    data = read(tmp_path, "x,kind\n" + "none,a\n" * 300 + "mild,b\n" * 300)
    assert data.X["x"].value_counts().to_dict() == {"none": 300, "mild": 300}
    with pytest.raises(ValueError, match="row 2, column 'x': 'oops' is not a number"):
        read(tmp_path, "x,kind\noops,a\n" + ",a\n" * 300 + "1.5,b\n" * 300)
    data = read(tmp_path, "x\tkind\n" + "1.234\ta\n" * 300 + "1.234,5\tb\n")
    assert data.X["x"].tolist() == [1234] * 300 + [1234.5]
    with pytest.raises(ValueError, match=r"row 302.*another decimal mark"):  # as predicting reads
        [block.numbers(0) for block in text_table(tmp_path / "table.csv", ["x"]).blocks()]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_fractions_far_down_a_file_keep_their_text(tmp_path, monkeypatch, separator, mark):
    monkeypatch.setattr("annealearn.tables.delimited._CHARACTERS_PER_CHUNK", 100)

    def table(*middle, **options):
        lines = ["400.5 size kind", *["0.5 1.10 0.50"] * 150, *middle, *["1.5 1.1 1.50"] * 50]
        content = "\n".join(lines).replace(" ", separator).replace(".", mark)
        return read(tmp_path, content, **options)

    data = table("  ", "400.5 size kind", "? 1.1 1.50", categories=["size"])
    assert data.X.iloc[:, 0].fillna(-1).tolist() == [0.5] * 150 + [-1] + [1.5] * 50
    assert data.X["size"].value_counts().to_dict() == {f"1{mark}10": 150, f"1{mark}1": 51}
    assert set(data.y) == {f"0{mark}50", f"1{mark}50"}
    with pytest.raises(ValueError, match="row 152, column 'size': '1e999' is infinite"):
        table("0.5 1e999 0.50")


AWKWARD_CELLS = st.sampled_from(["1.5", "x", "", "a,b", 'a"b', "a\nb", "é"])


@given(
    st.lists(st.tuples(st.just("1"), AWKWARD_CELLS, AWKWARD_CELLS) | st.just(()), min_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 60),
)
def test_cells_and_their_rows_survive_any_chunking(tmp_path_factory, rows, end, quoting, size):
    path, expected, line = tmp_path_factory.mktemp("chunks") / "table.csv", [], 61
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(f"a,b,c{end}" + f"0,0,0{end}" * 60)
        csv.writer(file, lineterminator=end, quoting=quoting).writerows(rows)
    for row in rows:
        line += 1
        expected += [(line, *row)] * bool(row)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("annealearn.tables.delimited._CHARACTERS_PER_CHUNK", size)
        found = [
            (line, *(cells[k].as_py() for cells in block.columns))
            for block in text_table(path, ["a"]).blocks()
            for k, line in enumerate(block.row_numbers)
        ]
    assert found[60:] == expected


def test_decimal_marks_come_only_from_text_that_is_used(tmp_path):
    assert read(tmp_path, "w\th\tkind\n5.342\t0,13\ta\n").X["w"].tolist() == [5342]
    with pytest.raises(ValueError, match="pass --decimal"):
        read(tmp_path, 'w,note,kind\n"1,250","1,2",a\n', ignore=["note"])
    with xlsxwriter.Workbook(tmp_path / "mixed.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["x", "kind"], [1.234, "a"], ["1,5", "b"]]):
            sheet.write_row(place, 0, row)
    assert load_dataset(tmp_path / "mixed.xlsx", target="kind").X["x"].tolist() == [1.234, 1.5]


def idx_bytes(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">u4").tobytes()
        + array.astype("u1").tobytes()
    )


@pytest.fixture
def idx_folder(tmp_path, digits):
    (folder := tmp_path / "idx").mkdir()
    arrays = [digits[0].reshape(-1, 8, 8), digits[2], digits[1].reshape(-1, 8, 8), digits[3]]
    for name, array in zip(downloads._FILES, arrays, strict=True):
        (folder / name).write_bytes(gzip.compress(idx_bytes(array)))
    return folder


def test_idx_folders(idx_folder, digits):
    packed = idx_folder / "train-images-idx3-ubyte.gz"
    (idx_folder / "train-images.idx3-ubyte").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    data = load_dataset(idx_folder)
    assert data.image_shape == (8, 8)
    assert all(map(np.array_equal, data.split(), digits))


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_truncated_idx_files(tmp_path, rng, suffix):
    content = (gzip.compress if suffix else bytes)(idx_bytes(rng.integers(256, size=(9, 4, 4))))
    for length in (6, len(content) - 1):
        (tmp_path / f"idx{suffix}").write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            read_idx(tmp_path / f"idx{suffix}")


def test_a_download_is_cached_and_its_failure_explained(idx_folder, tmp_path, monkeypatch):
    checksums = " ".join(
        hashlib.md5((idx_folder / name).read_bytes()).hexdigest() for name in downloads._FILES
    )
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=idx_folder)
    ) as server:
        source = f"http://127.0.0.1:{server.server_port}/", checksums
        monkeypatch.setattr(downloads, "SOURCES", {"mnist": source, "fashion-mnist": source})
        monkeypatch.setattr(downloads, "cache_folder", lambda name: tmp_path / "cache" / name)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert len(load_dataset("mnist").y) == 300
        finally:
            server.shutdown()
    assert len(load_dataset("mnist").y_test) == 100
    with pytest.raises(OSError, match="Offline, pass a folder"):
        load_dataset("fashion-mnist")


def test_small_files_that_expand_are_refused_with_the_limit(tmp_path):
    for name, far in (("far.xlsx", "note"), ("formatted.xlsx", None)):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            for place, row in enumerate(ROWS):
                sheet.write_row(place, 0, row)
            sheet.write(1_048_575, 89, far, book.add_format({"bold": True}))
    assert_is_clean(load_dataset(tmp_path / "formatted.xlsx", target="kind"))
    with pytest.raises(ValueError, match="row 1,048,576 and column 90"):
        load_dataset(tmp_path / "far.xlsx", target="kind")
    with pytest.raises(ValueError, match="which is the limit"):
        read(tmp_path, gzip.compress(text().encode() + b"1" * 2**25, 1), "line.csv.gz")
    with pytest.raises(ValueError, match=r"row 2: a cell is over the limit of 131,072"):
        read(tmp_path, text().replace("red", "x" * 200_000, 1))
