"""Held-out rows that depend on each other count once, even where those of the fit do not."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bench_pacvb as bp
from bench_pacvb.bounds.certificate import NoBound
from bench_pacvb.data.reading.loading import load_file
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.interfaces.files.fit_file import Plan, fit_file

FEATURES = list("abcd")


def visits(rng, patients, each=1, first_id=1000, noise=0.0):
    """A patient's rows share a label, and their features differ by `noise`."""
    X = rng.normal(size=(patients, 4))
    frame = pd.DataFrame(X, columns=FEATURES)
    frame["patient_id"] = first_id + 7 * rng.permutation(patients)
    frame["label"] = (X[:, 0] + rng.normal(size=patients) > 0).astype(int)
    frame = frame.loc[frame.index.repeat(each)].reset_index(drop=True)
    frame[FEATURES] += noise * rng.normal(size=(len(frame), 4))
    return frame


def split(frame):
    return frame.drop(columns="label"), frame["label"]


@pytest.mark.parametrize(
    ("dropped", "noise", "group", "n"),
    [([], 0.01, None, 15), (["patient_id"], 0.0, None, 15), ([], 0.0, "none", 300)],
    ids=["ids", "copies", "overruled"],
)
def test_a_test_file_with_groups_of_its_own_counts_each_once(
    rng, tmp_path, dropped, noise, group, n
):
    files = {"train": visits(rng, 100), "test": visits(rng, 15, 20, 90_000, noise)}
    for name, frame in files.items():
        frame.drop(columns=dropped).to_csv(tmp_path / name, index=False)
    plan = Plan(test=tmp_path / "test", lam=50.0, informed=False)
    answer = fit_file(tmp_path / "train", Reading(group=group), plan).answer
    assert answer["n"] == answer["test_rows"] == n


def test_an_estimator_reads_the_signs_of_dependence_in_new_rows(rng):
    train, copies = visits(rng, 100), visits(rng, 15, 20)
    model = bp.GibbsClassifier(lam=50).fit(train[FEATURES], train["label"])
    X, y = copies[FEATURES], copies["label"]
    bound = model.holdout_certificate(X, y)
    assert bound.n == 15
    assert bound.risk == pytest.approx(1 - model.score(X, y))
    assert model.holdout_certificate(X, y, range(300)).n == 300

    dated = visits(rng, 50).set_axis(pd.date_range("2020-01-01", periods=50))
    with pytest.raises(NoBound, match="in the order of"):
        model.holdout_certificate(dated[FEATURES], dated["label"])


def test_a_pickled_estimator_still_needs_groups(rng):
    train, test = visits(rng, 30, 3, noise=0.1), visits(rng, 20, 3, 90_000, noise=0.1)
    model = bp.GibbsClassifier(lam=50).fit(train[FEATURES], train["label"], train["patient_id"])
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.holdout_certificate(test[FEATURES], test["label"], test["patient_id"]).n == 20
    with pytest.raises(ValueError, match="need groups= too"):
        loaded.holdout_certificate(test[FEATURES], test["label"])


def test_a_ranker_that_found_patients_refuses_their_later_visits(rng):
    everything = visits(rng, 60, 3, noise=0.01)
    model = bp.GibbsRanker(lam=9).fit(*split(everything[everything.index % 3 > 0]))
    with pytest.raises(ValueError, match="shares 60 of its 60 groups"):
        model.holdout_certificate(*split(everything[::3]))
    others = visits(rng, 40, 3, 90_000, noise=0.01)
    rarer_class = others["label"][::3].value_counts().min()
    assert model.holdout_certificate(*split(others)).n == rarer_class


def test_copies_of_a_matrixs_entries_are_left_out_and_chance_repeats_stay(rng, tmp_path):
    truth = rng.integers(1, 6, 3600)

    def entries_read(cells, **reading):
        frame = pd.DataFrame({"user": cells // 60, "item": cells % 60, "rating": truth[cells]})
        frame.to_csv(tmp_path / "ratings", index=False)
        return len(load_file(tmp_path / "ratings", Reading(**reading), None).dataset.labels)

    few, most = rng.permutation(3600)[:300], rng.permutation(3600)[:3000]
    assert entries_read(np.concatenate([few, few[:150]])) == 300
    assert entries_read(np.tile(most, 2)) == 3000
    assert entries_read(np.tile(few, 2), group="none") == 600
    assert entries_read(rng.integers(3600, size=1000)) == 1000
