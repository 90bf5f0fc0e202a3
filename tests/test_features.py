from itertools import combinations

import numpy as np
import pytest
from sklearn.decomposition import PCA

from annealearn import (
    AnnealClassifier,
    AnnealFeatures,
    AnnealRegressor,
    Graph,
    Patches,
    Simulator,
    Tiles,
    anneal,
)
from tests.reference import spins

CHAIN = Graph.chain(3)


def paper_features(time=2.0, **settings):
    return AnnealFeatures(
        Tiles.paper(CHAIN, 0.5), Simulator(time), observables="outcomes", **settings
    )


def test_the_papers_features_by_hand(digits):
    train, test = digits[0], 3 * digits[1]
    pca = PCA(5, svd_solver="full").fit(train)
    signs = np.sign(pca.components_[range(5), abs(pca.components_).argmax(axis=1)])
    terms = 0.5 * (signs * pca.transform(test) / abs(pca.transform(train)).max(axis=0)).clip(-1, 1)
    found = paper_features(scaling=None).fit(train).transform(test)
    assert found == pytest.approx(anneal(CHAIN, terms[:, :2], terms[:, 2:], time=2), abs=1e-6)
    standardised = paper_features().fit_transform(train)
    assert standardised.mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert standardised.std(axis=0) == pytest.approx(1, abs=1e-5)


def test_no_time_gives_zeros_and_a_very_short_time_keeps_its_signal(digits):
    assert not paper_features(0).fit_transform(digits[0]).any()
    # To lowest order the standardised features do not depend on the time.
    short, shorter = (paper_features(time).fit_transform(digits[0]) for time in (0.02, 1e-4))
    assert shorter == pytest.approx(short, abs=0.01)
    assert shorter.std() == pytest.approx(1, abs=0.01)


def test_rare_outcomes_stay_bounded(digits):
    features = AnnealFeatures(Tiles.paper(Graph.chain(8)), Simulator(30), shots=20, random_state=0)
    assert abs(features.fit(digits[0][:30]).transform(digits[1])).max() <= 30**0.5 + 1e-5


ENCODERS = [
    Tiles(CHAIN, 5),
    Tiles.paper(Graph.chain(10), fields=False),
    Patches((8, 8), Tiles(CHAIN, 2, n_components=4), size=3, regions=2, contrast=0.1),
]


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("shots", [None, 100])
def test_a_row_is_the_same_alone_in_any_batch_and_on_any_threads(digits, encoder, shots):
    annealer = Simulator([1, 2], disorder=0.1 if shots else 0, realisations=3, n_jobs=1)
    features = AnnealFeatures(encoder, annealer, observables=["sqrt", "zz"], shots=shots)
    together = features.fit(digits[0]).transform(digits[0])
    features.annealer_.n_jobs = 3
    assert np.array_equal(features.transform(digits[0][::-1].astype(np.uint8))[::-1], together)
    assert np.array_equal(features.transform(digits[0][[7]])[0], together[7])
    assert len(set(features.get_feature_names_out())) == together.shape[1]


def test_each_row_tile_and_time_has_its_own_noise(digits):
    features = AnnealFeatures(
        Tiles(CHAIN, 2, gamma=0, offset=0), Simulator([1, 1]), shots=1000, scaling=None
    )
    draws = features.fit_transform(digits[0][:5]).reshape(20, 8)
    assert len(np.unique(draws, axis=0)) == 20


@pytest.mark.parametrize("shots", [None, 50])
def test_observables(digits, shots):
    def of(observables, fields=True):
        encoder = Tiles.paper(Graph.ring(4), fields=fields)
        settings = {"shots": shots, "scaling": None, "random_state": 0}
        return AnnealFeatures(encoder, observables=observables, **settings).fit_transform(digits[0])

    p, z = of("outcomes"), spins(4)
    zz = np.array([z[:, i] * z[:, j] for i, j in combinations(range(4), 2)]).T
    assert of(["sqrt", "z", "zz"]) == pytest.approx(np.c_[p**0.5, p @ z, p @ zz], abs=1e-6)
    p = of("outcomes", fields=False)
    folded = np.c_[(p + p[:, ::-1])[:, :8], p @ zz]
    assert of(["distribution", "z", "zz"], fields=False) == pytest.approx(folded, abs=1e-6)
    with pytest.raises(ValueError, match="Z is zero without fields"):
        of("z", fields=False)


@pytest.mark.parametrize(
    ("shape", "window"), [((30,), (4,)), ((5, 6), (4, 4)), ((5, 6, 3), (4, 4, 3))]
)
def test_patches_are_tiles_on_every_window_averaged(rng, shape, window):
    images = rng.normal(size=(20, *shape))
    encoder = Patches(shape, Tiles(CHAIN, 2), size=4, regions=1)
    features = AnnealFeatures(encoder, observables="distribution", scaling=None)
    found = features.fit_transform(images.reshape(20, -1))
    windows = np.lib.stride_tricks.sliding_window_view(images[3], window).reshape(
        -1, np.prod(window)
    )
    problems = features.encoder_.tiles_.problems(windows)
    expected = (
        anneal(CHAIN, problems.couplings, problems.fields, time=3).reshape(-1, 16).mean(axis=0)
    )
    assert found[3] == pytest.approx(expected, abs=1e-6)


def test_regions_tell_where_a_mark_is():
    signals = np.eye(40)[[2, 37]]
    encoder = Patches((40,), Tiles(CHAIN, 1), size=3, regions=4)
    left, right = AnnealFeatures(encoder, scaling=None).fit_transform(signals).reshape(2, 4, 8)
    assert (abs(left - right).sum(axis=1) > 1e-3).tolist() == [True, False, False, True]


def test_units_constant_columns_and_outliers_do_not_matter(rng):
    X = rng.normal(size=(200, 4))
    clean = AnnealFeatures(Tiles(CHAIN, 4)).fit_transform(X)
    messy = np.c_[X * [1e-9, 1, 1e12, 3] + [0, 1e4, 0, 0], np.full(200, 0.1)]
    assert AnnealFeatures(Tiles(CHAIN, 4)).fit_transform(messy) == pytest.approx(clean, abs=0.01)
    messy[0, :4] = 1e200
    found = AnnealFeatures(Tiles(CHAIN, 4)).fit_transform(messy)
    assert np.corrcoef(found[1:].ravel(), clean[1:].ravel())[0, 1] > 0.98


def test_a_column_is_told_apart_far_out_in_its_tail(rng):
    x = np.r_[rng.normal(0, 1, 460), rng.normal(100, 1, 20), rng.normal(1000, 1, 20)][:, None]
    y = np.repeat([0, 1, 2], [460, 20, 20])
    assert AnnealClassifier().fit(x, y).predict([[0], [100], [1000]]).tolist() == [0, 1, 2]
    x = rng.lognormal(0, 2, (900, 1))
    inside = x[600:][x[600:, 0] < x[:600].max()]
    assert AnnealRegressor().fit(x[:600], x[:600, 0]).score(inside, inside) > 0.99


def test_tails_change_only_the_rows_that_have_them(rng):
    X = np.r_[rng.normal(size=(99, 3)), [[0, 50, 0]]]
    clipped, compressed = (
        Tiles(tails=x).fit(X).inputs(X).reshape(100, -1) for x in ("clip", "compress")
    )
    assert np.flatnonzero((clipped != compressed).any(axis=1)).tolist() == [99]


def test_there_is_one_default_annealer():
    assert (
        AnnealFeatures().set_params(annealer__tol=1e-4).annealer.get_params()
        == Simulator().get_params()
    )
