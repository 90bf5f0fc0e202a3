import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

from annealearn.features.store import Store
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, SoftmaxReadout
from annealearn.readouts.least_squares import RidgeProblem
from annealearn.readouts.sums import Lesson


def plain_adagrad(X, y, weights, batch_size, epochs):
    X, targets = np.c_[X, np.ones(len(X))], np.eye(y.max() + 1)[y]
    W, squares = np.zeros((2, X.shape[1], targets.shape[1]))
    random = np.random.RandomState(0)
    for _ in range(epochs):
        order = random.permutation(len(X))
        for rows in np.split(order, range(batch_size, len(X), batch_size)):
            errors = (softmax(X[rows] @ W, axis=1) - targets[rows]) * weights[rows, None]
            gradient = X[rows].T @ errors / len(rows)
            squares += gradient**2
            W -= 0.05 * gradient / (np.sqrt(squares) + 1e-12)
    return W


@pytest.mark.parametrize(
    ("columns", "classes", "batch_size"), [(3, 2, 7), (16, 10, 100), (701, 7, 93)]
)
def test_softmax_is_plain_adagrad(rng, columns, classes, batch_size):
    X, y = rng.normal(size=(250, columns)) / 5, rng.integers(classes, size=250)
    weights = rng.uniform(0.5, 2, 250)
    fits = [SoftmaxReadout(0.05, batch_size, 3, 0, n_jobs).fit(X, y, weights) for n_jobs in (1, 2)]
    expected = plain_adagrad(X, y, weights / weights.mean(), batch_size, 3)
    assert np.c_[fits[0].coef_, fits[0].intercept_] == pytest.approx(expected.T, abs=2e-4)
    assert np.array_equal(fits[0].coef_, fits[1].coef_)


@pytest.mark.parametrize("columns", [6, 50])
@pytest.mark.parametrize("sizes", [[1] * 30, [1, 1, 2, 2, 3, 9, 12]])
def test_ridge_and_its_left_out_predictions_match_refits(rng, columns, sizes):
    X, Y = rng.normal(3, 1, (30, columns)).astype(np.float32), rng.normal(size=(30, 2))
    weights, groups = rng.uniform(0.5, 2, 30), rng.permutation(np.arange(len(sizes)).repeat(sizes))
    weights[4] = 0
    weights /= weights.mean()
    problem = RidgeProblem.of(Store(X), Lesson(Y, weights, groups))

    def refit(rows):
        return Ridge(0.3 * problem.scale).fit(X[rows].astype(float), Y[rows], weights[rows])

    assert problem.solve(0.3)[0] == pytest.approx(refit(slice(None)).coef_, abs=1e-8)
    expected = [refit(groups != groups[row]).predict(X[[row]])[0] for row in problem.left_out]
    assert len(expected) == 29
    assert problem.leave_groups_out(0.3) == pytest.approx(np.array(expected), abs=1e-8)


def test_margin_rounds_reach_the_squared_hinge_solution(rng):
    X = rng.normal(size=(300, 5))
    y = X[:, 0] + 0.5 * X[:, 1] ** 3 + rng.normal(0, 0.3, 300) > 0
    ours = RidgeClassifierReadout(1.0, margin_rounds=300).fit(X, y).coef_[1]
    machine = (
        LinearSVC(C=0.5 / X.var(axis=0).sum(), intercept_scaling=100, tol=1e-8).fit(X, y).coef_[0]
    )
    assert ours / ours[0] == pytest.approx(machine / machine[0], abs=2e-3)


def test_the_penalty_follows_the_noise(rng):
    X = rng.normal(size=(200, 40))
    clean, noisy = (
        RidgeRegressorReadout().fit(X, X[:, 0] + rng.normal(0, s, 200)) for s in (0.01, 3)
    )
    assert noisy.alpha_ > 100 * clean.alpha_


def test_probabilities_are_calibrated_and_weights_move_them():
    X, y = make_classification(6000, weights=[0.9], flip_y=0.05, random_state=0)
    plain = RidgeClassifierReadout().fit(X[:3000], y[:3000])
    p = plain.predict_proba(X[3000:])[:, 1]
    for chosen in (p < 0.1, p > 0.3):
        assert p[chosen].mean() == pytest.approx(y[3000:][chosen].mean(), abs=0.05)
    balanced = RidgeClassifierReadout().fit(X[:3000], y[:3000], np.where(y[:3000], 9, 1))
    scores = [balanced_accuracy_score(y[3000:], m.predict(X[3000:])) for m in (plain, balanced)]
    assert scores[1] > scores[0] + 0.02


@pytest.mark.parametrize(("rows", "columns"), [(700, 900), (900, 700)])
def test_a_large_ridge_is_solved_to_double_precision(rng, rows, columns):
    X, Y = rng.normal(size=(rows, columns)).astype(np.float32), rng.normal(size=(rows, 2))
    X *= np.geomspace(1, 1e-3, columns, dtype=np.float32)
    problem = RidgeProblem.of(Store(X), Lesson(Y, np.ones(rows), np.arange(rows) // 2))
    ridge = Ridge(0.01 * problem.scale)
    assert problem.solve(0.01)[0] == pytest.approx(ridge.fit(X.astype(float), Y).coef_, abs=1e-8)
    expected = ridge.fit(X[2:].astype(float), Y[2:]).predict(X[:2])
    # These only choose the penalty, and come from float32 at its worst condition number.
    assert problem.leave_groups_out(0.01)[:2] == pytest.approx(expected, abs=5e-3)
