"""The accuracy of the presets, beside classical models.

python -m benchmarks.models digits | images FOLDER | svc FOLDER
"""

import sys
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC

from annealearn import load_dataset, presets
from annealearn.models.settings import configure
from annealearn.studies.ablations import classical_twin
from annealearn.studies.training import train
from benchmarks.timing import duration, once, print_header, print_row


def score(model, split):
    X_train, X_test, y_train, y_test = split
    return clone(model).fit(X_train, y_train).score(X_test, y_test)


def over_ten_splits(model, data):
    return np.mean([score(model, data.split(seed)) for seed in range(10)])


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
    {part.__name__: part for part in (digits, images, svc)}[sys.argv[1]](*sys.argv[2:])
