"""The accuracy of the presets and the defaults, beside classical models.

python -m benchmarks.models tables | digits | images FOLDER | svc FOLDER
"""

import sys
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from annealearn import load_dataset, presets
from annealearn.models.settings import configure
from annealearn.studies.ablations import classical_twin
from annealearn.studies.data import as_dataset, default_model
from annealearn.studies.training import train
from benchmarks.timing import duration, once, print_header, print_row

USED_IN_DESIGN = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": datasets.load_digits(return_X_y=True),
    "moons": datasets.make_moons(500, noise=0.25, random_state=0),
    "diabetes": datasets.load_diabetes(return_X_y=True),
    "Friedman 1": datasets.make_friedman1(1000, noise=1, random_state=0),
}
NOT_USED = {
    "circles": datasets.make_circles(500, noise=0.15, factor=0.6, random_state=0),
    "Hastie 10.2": datasets.make_hastie_10_2(1500, random_state=0),
    "Gaussian quantiles": datasets.make_gaussian_quantiles(
        n_samples=900, n_features=4, random_state=0
    ),
    "50 rows of 2,000 columns": datasets.make_blobs(67, 2000, cluster_std=25, random_state=0),
    "200 columns, 10 useful": datasets.make_classification(
        1000, 200, n_informative=10, random_state=0
    ),
    "Friedman 2": datasets.make_friedman2(600, noise=50, random_state=0),
    "Friedman 3": datasets.make_friedman3(600, noise=0.1, random_state=0),
    "linear, 100 columns": datasets.make_regression(500, noise=30, random_state=0),
    "Swiss roll": datasets.make_swiss_roll(600, noise=0.8, random_state=0),
}


def score(model, split):
    X_train, X_test, y_train, y_test = split
    return clone(model).fit(X_train, y_train).score(X_test, y_test)


def over_ten_splits(model, data):
    return np.mean([score(model, data.split(seed)) for seed in range(10)])


def tables():
    print_header("Data", "Score", "Default model", "Standardised RBF machine", "Used in design")
    for name, pair in (USED_IN_DESIGN | NOT_USED).items():
        data = as_dataset(pair, None)
        classifies = data.task == "classification"
        machine = (
            SVC() if classifies else TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        )
        found = [
            over_ten_splits(m, data)
            for m in (default_model(data), make_pipeline(StandardScaler(), machine))
        ]
        cells = [format(x, ".1%" if classifies else ".3f") for x in found]
        print_row(
            name,
            "accuracy" if classifies else "R²",
            *cells,
            "yes" if name in USED_IN_DESIGN else "no",
        )


def digits():
    data, images = load_dataset("digits"), presets.images((8, 8))
    print_header("Model on Digits", "Mean test accuracy of ten splits")
    runs = [
        train(presets.paper_digits(random_state=seed), data, seed).summary for seed in range(10)
    ]
    for name in ("test_accuracy", "linear_test_accuracy", "tuned_linear_test_accuracy"):
        print_row(f"paper_digits: {name}", f"{np.mean([run[name] for run in runs]):.2%}")
    for name, model in {
        "images": images,
        "its classical twin": classical_twin(images),
        "SVC(C=10)": SVC(C=10),
    }.items():
        print_row(name, f"{over_ten_splits(model, data):.2%}")
    noisy = configure(presets.hardware(random_state=0), disorder=0.1, realisations=4, tol=1e-3)
    for name, model in {
        "hardware, with disorder": noisy,
        "its classical twin": classical_twin(noisy),
    }.items():
        print_row(name, f"{over_ten_splits(model, data):.2%}")


def _time_and_score(folder, models):
    split = load_dataset(folder).split()
    for name, model in models.items():
        elapsed, accuracy = once(partial(score, model, split))
        print_row(name, f"{accuracy:.2%}", f"{duration(elapsed)} to fit and predict")


def images(folder):
    model = presets.images((28, 28))
    _time_and_score(folder, {"images": model, "its classical twin": classical_twin(model)})


def svc(folder):
    _time_and_score(folder, {"SVC(C=10)": SVC(C=10, cache_size=2000)})


if __name__ == "__main__":
    {part.__name__: part for part in (tables, digits, images, svc)}[sys.argv[1]](*sys.argv[2:])
