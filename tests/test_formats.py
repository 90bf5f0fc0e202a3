"""Files with no header, and the formats of the research world."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from annealearn import AnnealClassifier, TableModel, Tiles, load, load_dataset, save

RANDOM = np.random.RandomState(0)
X, y = RANDOM.normal(5, 1, (40, 3)).round(2), np.arange(40) % 2
FRAME = pd.DataFrame(X, columns=[*"abc"]).assign(kind=np.array(["fern", "moss"])[y])
NUMBERS = FRAME.assign(kind=y)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    with open(name, "w") as file:
        file.write(text)
    return name


def zipped(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("inside/table.csv", FRAME.to_csv(index=False))


def arff(name):
    head = "".join(f"@attribute {x} numeric\n" for x in "abc") + "@attribute kind {fern,moss}\n"
    written(name, f"% note\n@relation r\n{head}@data\n{FRAME.to_csv(index=False, header=False)}")


def r_table(name, separator=" "):
    rows = FRAME.set_index(pd.Index(map(str, range(1, 41))))
    rows.to_csv(name, sep=separator, index_label=False, quoting=2)


FILES = {
    "bare.csv": (lambda x: FRAME.to_csv(x, index=False, header=False), None),
    "numbers.csv": (lambda x: NUMBERS.to_csv(x, index=False, header=False), "4"),
    "trailing.csv": (
        lambda x: written(x, FRAME.to_csv(index=False, header=False).replace("\n", ",,\n")),
        None,
    ),
    "titled.csv": (
        lambda x: written(x, "Plants\n\n" + NUMBERS.to_csv(index=False, header=False)),
        "-1",
    ),
    "bare.xlsx": (
        lambda x: NUMBERS.to_excel(x, index=False, header=False, engine="xlsxwriter"),
        None,
    ),
    "counted.csv": (lambda x: NUMBERS.set_axis(range(4), axis=1).to_csv(x, index=False), "3"),
    "years.csv": (
        lambda x: FRAME.set_axis([2019, 2020, 2021, "kind"], axis=1).to_csv(x, index=False),
        "kind",
    ),
    "savetxt.txt": (lambda x: np.savetxt(x, NUMBERS, header="a b c kind"), "kind"),
    "savetxt.csv": (lambda x: np.savetxt(x, NUMBERS, delimiter=",", header="a,b,c,kind"), "kind"),
    "notes.txt": (lambda x: np.savetxt(x, NUMBERS, header="Plants\n\na b c kind"), "kind"),
    "aligned.txt": (lambda x: written(x, FRAME.to_string(index=False)), "kind"),
    "r.txt": (r_table, "kind"),
    "r.tsv": (lambda x: r_table(x, "\t"), "kind"),
    "r_trailing.csv": (
        lambda x: written(x, FRAME.to_csv(index_label=False).replace("\n", ",\n")),
        "kind",
    ),
    "table.csv.zip": (zipped, "kind"),
    "plants.arff": (arff, "kind"),
    "plants.libsvm": (lambda x: dump_svmlight_file(X, y, x, zero_based=False), None),
    "rows.npy": (lambda x: np.save(x, NUMBERS), None),
    "rows.mat": (lambda x: savemat(x, {"X": X, "y": y}), None),
}


@pytest.mark.parametrize("name", FILES)
def test_each_file_gives_every_row(name, cli):
    write, target = FILES[name]
    write(name)
    data = load_dataset(name, target=target)
    assert np.asarray(data.X) == pytest.approx(X)
    assert np.unique(data.y, return_inverse=True)[1].tolist() == y.tolist()
    options = ["--target", target] if target else []
    cli("train", name, *options, "--tiles", 1, "--no-baselines", "--out", "own.model")
    assert len(cli("predict", "own.model", name).out.splitlines()) == 41


def test_a_file_without_a_header_gives_the_model_of_its_twin(cli):
    found = []
    for header in (True, False):
        FRAME.to_csv("plants.csv", index=False, header=header)
        cli("train", "plants.csv", "--target", -1, "--tiles", 2, "--out", "own.model")
        found.append(cli("predict", "own.model", "plants.csv", "--probabilities").out)
    assert found[0] == found[1]


def test_a_row_that_holds_the_targets_text_is_not_taken_for_the_header():
    NUMBERS.assign(a=np.arange(40)[::-1] % 9).to_csv("plants.csv", index=False)
    with pytest.raises(ValueError, match="no column '4'; its columns are 'a'"):
        load_dataset("plants.csv", target="4")


def test_an_unclear_header_names_the_option(cli):
    spectra = pd.DataFrame(RANDOM.random((30, 6)), columns=range(400, 460, 10))
    spectra.to_csv("spectra.csv", index=False)
    assert "--header or --no-header" in cli("train", "spectra.csv", "--target", -1, code=1).err
    for option, rows in (("--header", 30), ("--no-header", 31)):
        printed = cli("train", "spectra.csv", "--target", -1, option, "--tiles", 1, "--json").out
        assert json.loads(printed)["rows"] == rows


def test_a_folder_of_parquet_files_and_medmnists_arrays():
    FRAME.to_parquet("parts", partition_cols=["kind"])
    data = load_dataset("parts", target="kind")
    assert data.X.to_numpy() == pytest.approx(X[y.argsort(kind="stable")])
    images = RANDOM.randint(0, 255, (40, 4, 4))
    sides = {"train": slice(30), "val": slice(3), "test": slice(30, 40)}
    arrays = {
        f"{k}_{name}": x[rows]
        for k, rows in sides.items()
        for name, x in (("images", images), ("labels", y[:, None]))
    }
    np.savez("med.npz", **arrays)
    data = load_dataset("med.npz")
    assert (data.X.shape, data.X_test.shape, data.image_shape) == ((30, 16), (10, 16), (4, 4))


def test_a_folder_of_pictures_for_each_class(tmp_path):
    images = RANDOM.randint(0, 255, (6, 5, 4), np.uint8)
    for k, image in enumerate(images):
        (folder := tmp_path / "pictures" / "ab"[k // 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).convert("RGB" if k == 1 else "L").save(folder / f"{k}.png")
    data = load_dataset("pictures")
    assert (data.X.tolist(), data.y.tolist()) == (images.reshape(6, -1).tolist(), [*"aaabbb"])
    Image.new("L", (9, 9)).save("pictures/b/odd.png")
    with pytest.raises(ValueError, match=r"odd\.png is 9 × 9"):
        load_dataset("pictures")


def test_a_sparse_test_file_may_end_early():
    train, test = written("a.svm", "1 1:2 3:1\n0 2:1\n" * 3), written("b.svm", "1 1:5\n")
    assert load_dataset(train, test).X_test.tolist() == [[5, 0, 0]]


@pytest.mark.parametrize("name", ["bad.arff", "bad.libsvm", "bad.npy", "bad.mat", "bad.zip"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(ValueError, match=name):
        load_dataset(written(name, "not: what it says"))


def test_test_labels_may_end_in_a_full_stop_but_not_all_be_unknown():
    FRAME.to_csv("train.csv", index=False)
    FRAME.assign(kind=FRAME["kind"] + ".").to_csv("test.csv", index=False)
    assert set(load_dataset("train.csv", "test.csv", target="kind").y_test) == {"fern", "moss"}
    NUMBERS.to_csv("test.csv", index=False)
    with pytest.raises(ValueError, match=r"no class of test\.csv occurs"):
        load_dataset("train.csv", "test.csv", target="kind")


def test_a_frame_and_its_file_give_the_same_columns(cli):
    tickets = [
        f"PC {900 + k // 2}" if k % 5 == 0 else str(3100 + 7 * (k // 4 * 3 + k % 4 % 3))
        for k in range(40)
    ]
    days = pd.date_range("2023-01-01", periods=40).astype(str)
    frame = FRAME.assign(ticket=tickets, day=days, wet=X[:, 0] > 5, note=np.nan)
    frame.to_csv("plants.csv", index=False)
    model = TableModel(AnnealClassifier(Tiles(n_tiles=1))).fit(frame.drop(columns="kind"), y)
    assert (
        model.columns_.names_ == [*load_dataset("plants.csv", target="kind").X] == [*"abc", "wet"]
    )
    assert (model.n_features_in_, model.decision_function(frame.assign(note="torn")).shape) == (
        7,
        (40,),
    )
    assert np.array_equal(
        model.predict_proba(frame.assign(wet=1 * frame["wet"])), model.predict_proba(frame)
    )
    save(model, "own.model")
    assert cli("predict", "own.model", "plants.csv").out.split()[1:] == [
        *map(str, model.predict(frame))
    ]
    assert load("own.model").feature_names_in_.tolist() == model.feature_names_in_.tolist()
    assert "ticket" in model.set_params(keep=["ticket"]).fit(frame, y).columns_.names_


def test_text_in_a_frame_is_typed_as_in_its_file():
    frame = FRAME.assign(
        a=[f"{x}".replace(".", ",") for x in X[:, 0]],
        b=["?", *map(str, X[1:, 1])],
        soil=["clay", "sand", "NA", " clay"] * 10,
    )
    frame.to_csv("plants.csv", index=False)
    model = TableModel(AnnealClassifier(Tiles(n_tiles=1)))
    both = frame.drop(columns="kind"), load_dataset("plants.csv", target="kind").X
    ours, theirs = (model.fit(table, y).columns_.transform(table) for table in both)
    assert np.array_equal(ours, theirs)
    assert ours[:, 0].tolist() == X[:, 0].tolist()
    assert model.columns_.categories_ == {"soil": ["clay", "sand"]}


def test_digits_stay_categories_where_they_are_declared_so():
    model = TableModel(AnnealClassifier(Tiles(n_tiles=1)))
    frame = FRAME[["a"]].assign(rooms=["1", "2", "3", "4+"] * 10)
    with pytest.raises(ValueError, match=r"row 3, column 'rooms': '4\+' is not a number.*astype"):
        model.fit(frame, y)
    frame.assign(kind=y).to_csv("flats.csv", index=False)
    read = load_dataset("flats.csv", target="kind", categories=["rooms"]).X
    for table in (read, frame.astype({"rooms": "category"})):
        assert model.fit(table, y).columns_.categories_ == {"rooms": ["1", "2", "3", "4+"]}


def test_trailing_separators_add_no_columns_for_a_model_of_arrays(cli):
    save(model := AnnealClassifier(Tiles(n_tiles=1)).fit(X, y), "own.model")
    np.savetxt("rows.csv", X, delimiter=",", newline=",\n")
    assert cli("predict", "own.model", "rows.csv").out.split()[1:] == [*map(str, model.predict(X))]
    np.savetxt("rows.csv", NUMBERS, delimiter=",")
    assert "exactly its 3 columns" in cli("predict", "own.model", "rows.csv", code=1).err


@pytest.mark.filterwarnings("error")
def test_sparse_rows_and_the_names_of_a_frame():
    model = AnnealClassifier(Tiles(n_tiles=1))
    dense = model.fit(X, y).predict_proba(X)
    assert np.array_equal(
        model.fit(sparse.csr_array(X), y).predict_proba(sparse.coo_array(X)), dense
    )
    features = model.fit(FRAME[[*"abc"]], y).features_
    assert (
        features.transform(FRAME[[*"abc"]]).shape[1]
        == features.get_feature_names_out([*"abc"]).size
    )
    with pytest.raises(ValueError, match="feature_names_in_"):
        features.get_feature_names_out([*"xyz"])


def test_train_scores_a_guess_too(cli):
    from sklearn import metrics

    from annealearn.studies.scores import class_scores

    truth, chances = RANDOM.randint(0, 3, 50), RANDOM.dirichlet([1] * 3, 50).round(1) + 0.1
    chances /= chances.sum(axis=1, keepdims=True)
    assert [*class_scores(np.arange(3), truth, chances.argmax(axis=1), chances).values()][
        1:
    ] == pytest.approx(
        [
            metrics.balanced_accuracy_score(truth, chances.argmax(axis=1)),
            metrics.roc_auc_score(truth, chances, multi_class="ovr"),
            metrics.log_loss(truth, chances),
        ]
    )
    FRAME.assign(kind=np.arange(40) < 8).to_csv("plants.csv", index=False)
    assert (
        "Always the commonest class              -   80.00%"
        in cli("train", "plants.csv", "--target", "kind", "--tiles", 1).out
    )
    assert "Test RMSE" in cli("train", "plants.csv", "--target", "a", "--tiles", 1).out


def test_a_stray_word_does_not_make_the_first_row_a_header():
    written("bare.csv", "#DIV/0!" + FRAME.to_csv(index=False, header=False)[4:])
    with pytest.raises(ValueError, match="--no-header"):
        load_dataset("bare.csv")


@pytest.mark.parametrize("header", ['"# a","b","c","kind"', '"#" "a" "b" "c" "kind"'])
def test_a_quoted_savetxt_header_loses_its_mark(header):
    rows = NUMBERS.to_csv(index=False, header=False, quoting=1, sep="," if "," in header else " ")
    assert [*load_dataset(written("t.txt", f"{header}\n{rows}"), target="kind").X] == [*"abc"]


def test_a_name_that_is_asked_for_keeps_its_mark():
    FRAME.rename(columns={"a": "# of stems"}).to_csv("t.csv", index=False)
    assert load_dataset("t.csv", target="# of stems").y.tolist() == X[:, 0].tolist()


@pytest.mark.parametrize("mark", ",;|")
def test_spaces_beside_a_mark_in_every_row_need_a_header(mark):
    frame = FRAME.assign(c=[f"wet{mark}dark", f"dry{mark}light"] * 20)
    frame.to_csv("t.txt", sep=" ", index=False)
    read = load_dataset("t.txt", target="kind").X
    assert read.to_numpy().tolist() == frame[[*"abc"]].to_numpy().tolist()
    frame.to_csv("t.txt", sep=" ", index=False, header=False)
    with pytest.raises(ValueError, match=f"either spaces or '[{mark}]' could separate"):
        load_dataset("t.txt")


def test_spaces_inside_dates_do_not_separate_cells():
    rows = "".join(f"{k} Jan 2020,{k}.5,{'ab'[k % 2]}\n" for k in range(1, 21))
    assert load_dataset(written("t.csv", rows)).X["2"].tolist() == [k + 0.5 for k in range(1, 21)]


def test_numbers_for_names_may_recur_as_data():
    written("t.csv", "0,1,2,3\n5,6,7,0\n0,1,2,3\n9,9,9,0\n")
    assert load_dataset("t.csv", target="3", header=True).y.tolist() == ["0", "3", "0"]


def test_predicting_counts_blank_rows_and_keeps_empty_cells(cli):
    FRAME[["a", "kind"]].to_csv("plants.csv", index=False)
    cli("train", "plants.csv", "--target", "kind", "--tiles", 1, "--out", "own.model")
    printed = cli("predict", "own.model", written("new.csv", '\na\n4.5\n""\n\n5.5\n\n'))
    assert len(printed.out.splitlines()) == 4
    assert "Skipped 1 blank row" in printed.err
