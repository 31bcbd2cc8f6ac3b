"""What `bench-pacvb fit` claims of the model that it saves, and when it claims nothing."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_own_data import call

import bench_pacvb as bp
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import load_suite

FILES = Path(__file__).parent / "awkward_files"


def fit(*arguments):
    return json.loads(call("fit", *arguments, "--json"))


@pytest.fixture
def visits(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"record_id": [f"r{n}" for n in rng.permutation(500)]})
    table["dose"], table["weight"] = rng.normal(50, 9, 500), rng.normal(70, 9, 500)
    table["ward"] = rng.choice(["east", "west", "north"], 500)
    table["state"] = np.where(table["dose"] + rng.normal(0, 4, 500) > 55, "ill", "well")
    table[:300].to_csv("train.csv", index=False)
    table[300:].to_csv("test.csv", index=False)
    return table


def test_the_mean_is_saved_with_the_binomial_bound_of_its_own_test_errors(visits):
    answer = fit("train.csv", "--test", "test.csv", "--save", "m.npz", "--on-class", "ILL")
    model, test = bp.load("m.npz"), visits[300:]
    is_wrong, is_ill = model.predict(test) != test["state"], test["state"] == "ill"
    assert answer["certificate"] == model.certificate.value
    assert stats.binom.cdf(is_wrong.sum(), 200, answer["certificate"]) == pytest.approx(0.05)
    on_ill = is_wrong[is_ill].sum(), is_ill.sum(), answer["on_class"]["certificate"]
    assert stats.binom.cdf(*on_ill) == pytest.approx(0.05)
    assert answer["test_risk"] < answer["pac_bayes"]
    printed = call("fit", "train.csv")
    assert printed.index("holdout bound") < printed.index("about a random draw")


def test_a_deployed_draw_is_saved_alone_with_its_own_certificate(visits):
    answer = fit("train.csv", "--test", "test.csv", "--save", "m.npz", "--deploy", "draw")
    model, test = bp.load("m.npz"), visits[300:]
    assert np.ptp(model.sample(5), axis=0).max() == 0
    assert model.certificate.about == "the true risk of this predictor"
    assert answer["certificate"] == answer["pac_bayes"] == model.certificate.value
    error = np.mean(model.predict(test) != test["state"])
    assert answer["deployed"]["test_error_mean"] == error < answer["certificate"]


def test_a_loaded_model_reads_frames_by_name_and_has_coefficients_in_the_files_units(visits):
    fit("train.csv", "--label", "weight", "--drop", "state", "--save", "m.npz")
    model, rows = bp.load("m.npz"), visits[300:]
    slopes = model.summary()["mean"]
    by_hand = slopes["intercept"] + slopes["dose"] * rows["dose"]
    by_hand += slopes["ward=" + rows["ward"]].to_numpy()
    np.testing.assert_allclose(model.predict(rows[["ward", "dose"]]), by_hand)
    np.testing.assert_allclose(model.predict(rows[["dose", "ward"]].to_numpy()), by_hand)
    np.testing.assert_allclose(model.predict_file("test.csv")["prediction"], by_hand)


@pytest.mark.parametrize("deploy", ["mean", "draw"])
def test_a_patient_whose_label_is_a_coin_is_not_certified_below_a_half(deploy):
    for seed in range(3):
        answer = fit(FILES / "repeated-patients.csv", "--deploy", deploy, "--seed", seed)
        assert (answer["groups"], answer["n"]) == (30, 6 if deploy == "mean" else 12)
        assert answer["pac_bayes"] > 0.5
    assert answer["certificate"] > 0.5
    assert fit(FILES / "queries.svm", "--problem", "ranking")["groups"] == 8


def test_rows_in_time_order_or_a_contradicting_test_get_no_certificate(tmp_path):
    daily, later = FILES / "daily.csv", ("--test", FILES / "daily-later.csv")
    for flags, reason in [((), "order of 'date'"), ((*later, "--independent"), "contradicts")]:
        answer = fit(daily, *flags, "--save", tmp_path / "m.npz")
        assert reason in answer["why_no_certificate"]
        assert answer["certificate"] is answer["pac_bayes"] is None
        assert bp.load(tmp_path / "m.npz").certificate is None
    assert fit(daily, "--independent")["certificate"] < 0.3


def test_nor_does_a_suite_bound_rows_in_time_order(tmp_path):
    def records(options):
        (tmp_path / "suite.toml").write_text(
            'backends = ["vb-diagonal"]\nbaselines = ["holdout"]\n[[cases]]\n'
            f'problem = "classification"\ndata = "daily.csv"\ndata_options = {options}\n'
        )
        return [run_cell(*each) for each in load_suite(str(tmp_path / "suite.toml")).cells()]

    shutil.copy(FILES / "daily.csv", tmp_path)
    (fitted, rival), (bounded, bounded_rival) = records("{}"), records("{ independent = true }")
    for record in (fitted, rival):
        assert "order of 'date'" in record.reason
        assert [name for name in record.metrics if "bound" in name] == []
    assert (fitted.status, fitted.metrics["test_risk"]) == ("ok", bounded.metrics["test_risk"])
    assert bounded.metrics["bound_kl"] < 1 > bounded_rival.metrics["holdout_bound"]
    # Or a worker would take the one's data for the other's.
    assert fitted.cell.data_hash != bounded.cell.data_hash


@pytest.mark.parametrize("direction", [1, -1])
def test_the_latest_rows_are_the_test_rows(tmp_path, rng, direction):
    x, days = rng.normal(size=200), pd.date_range("2024-01-01", periods=200)
    table = pd.DataFrame(
        {"date": days, "x": x + np.sign(x), "y": (x > 0) != (np.arange(200) >= 160)}
    )
    table[::direction].to_csv(tmp_path / "drift.csv", index=False)
    assert fit(tmp_path / "drift.csv")["test_error_mean"] == 1


def test_a_test_file_that_overlaps_the_training_file_is_refused(visits):
    visits[299:].to_csv("one.csv", index=False)
    assert "1 of its rows have all the values" in call(
        "fit", "train.csv", "--test", "one.csv", status=2
    )
    visits[299:].assign(dose=lambda table: table["dose"] + 1).to_csv("again.csv", index=False)
    assert "1 of its rows have the 'record_id'" in call(
        "fit", "train.csv", "--test", "again.csv", status=2
    )
    patients = pd.read_csv(FILES / "repeated-patients.csv")
    patients[:310].to_csv("first.csv", index=False)
    patients[310:].to_csv("second.csv", index=False)
    assert "10 of its rows have a 'patient_id'" in call(
        "fit", "first.csv", "--test", "second.csv", status=2
    )


def test_coarse_rows_and_row_counters_that_agree_by_chance_are_no_overlap(tmp_path, rng):
    for name in ("train.csv", "test.csv"):
        table = pd.DataFrame(rng.integers(4, size=(150, 5)), columns=list("abcde"))
        table.assign(y=table["a"] > 1).rename_axis("id").to_csv(tmp_path / name)
    assert fit(tmp_path / "train.csv", "--test", tmp_path / "test.csv")["certificate"] < 0.2


def test_a_category_that_the_prior_rows_lack_is_still_learned(tmp_path):
    table = pd.read_csv(FILES / "rare-category.csv")
    for seed, flags in [(8, ["--no-informed"]), (8, []), (1, ["--prior-fraction", 0.02])]:
        fit(FILES / "rare-category.csv", "--seed", seed, *flags, "--save", tmp_path / "m.npz")
        assert bp.load(tmp_path / "m.npz").predict(table).tolist() == table["label"].tolist()


def test_a_saved_model_holds_no_rare_text_and_no_id_of_a_test_entry(tmp_path):
    def saved_text():
        return np.load(tmp_path / "m.npz")["description"].item().decode()

    fit(FILES / "private-notes.csv", "--save", tmp_path / "m.npz")
    assert "referred" in saved_text()
    assert "private note" not in saved_text()
    (tmp_path / "later.csv").write_text("user,item,rating\nstranger,1,3\n4,2,3.5\n")
    arguments = "--test", tmp_path / "later.csv", "--save", tmp_path / "m.npz"
    assert "ids" in call("fit", FILES / "ratings.csv", *arguments, whole=True)
    assert "stranger" not in saved_text()


def test_a_loaded_matrix_reads_ids_and_not_positions(tmp_path):
    fit(FILES / "ratings.csv", "--label-range", 1, 5, "--save", tmp_path / "m.npz")
    model, pairs = bp.load(tmp_path / "m.npz"), pd.read_csv(FILES / "ratings-float-ids.csv")
    expected = model.predict_file(FILES / "ratings-float-ids.csv")["prediction"]
    assert np.ptp(expected) > 2
    for inputs in (pairs[["item", "user"]], (pairs["user"], pairs["item"].astype(int).astype(str))):
        np.testing.assert_array_equal(model.predict(inputs), expected)


def test_predictions_keep_identifiers_and_mark_unknown_categories(visits):
    fit("train.csv", "--save", "m.npz")
    new = visits[300:304].assign(ward=["east", "annex", None, "annex"])
    new.to_csv("new.csv", index=False)
    for _ in range(2):
        printed = call("predict", "m.npz", "new.csv", "--out", "out.csv", whole=True)
    assert "2 of 4 rows have an unknown category in 'ward'" in printed
    out = pd.read_csv("out.csv", keep_default_na=False)
    assert out["unknown"].tolist() == ["", "ward", "", "ward"]
    assert out["record_id"].tolist() == new["record_id"].tolist()
    out.assign(checked="yes").to_csv("out.csv", index=False)
    assert "--force" in call("predict", "m.npz", "new.csv", "--out", "out.csv", status=2)


def test_a_column_in_which_nothing_is_recognised_stops_the_prediction(tmp_path):
    fit(FILES / "recoded.csv", "--save", tmp_path / "m.npz")
    assert "'sex'" in call("predict", tmp_path / "m.npz", FILES / "recoded-later.csv", status=2)


def test_a_damaged_model_gives_one_line_or_its_old_predictions(visits, rng):
    fit("train.csv", "--save", "m.npz")
    whole, expected = Path("m.npz").read_bytes(), bp.load("m.npz").predict(visits)
    damaged = [whole[:length] for length in rng.integers(len(whole), size=20)]
    for place in range(0, len(whole), 3):
        damaged.append(
            whole[:place] + bytes([whole[place] ^ rng.integers(1, 256)]) + whole[place + 1 :]
        )
    arrays = dict(np.load("m.npz"))
    for name in arrays:
        for changed in (
            {key: arrays[key] for key in arrays if key != name},
            arrays | {name: np.ones(2)},
        ):
            np.savez(stream := io.BytesIO(), **changed)
            damaged.append(stream.getvalue())
    for content in damaged:
        Path("bad.npz").write_bytes(content)
        try:
            model = bp.load("bad.npz")
        except ValueError as error:
            assert str(error) == "bad.npz is not a saved posterior, or it is damaged."  # noqa: PT017
        else:
            np.testing.assert_array_equal(model.predict(visits), expected)


@pytest.mark.parametrize("column", ["email", "contact"])
def test_an_address_that_repeats_is_a_group_and_is_not_saved(tmp_path, rng, column):
    person = np.repeat(np.arange(40), 6)
    table = pd.DataFrame({column: [f"p{each}@example.org" for each in person]})
    table.assign(x=rng.normal(size=240), y=(rng.random(40) < 0.5)[person]).to_csv(
        tmp_path / "people.csv", index=False
    )
    answer = fit(tmp_path / "people.csv", "--save", tmp_path / "m.npz")
    assert (answer["groups"], answer["certificate"] > 0.5) == (40, True)
    assert "example.org" not in np.load(tmp_path / "m.npz")["description"].item().decode()


def test_patients_are_ranked_against_each_other_on_one_row_each(tmp_path, rng):
    patient, level = np.repeat(np.arange(100), 3), rng.normal(size=100)
    table = pd.DataFrame({"patient_id": patient, "x": level[patient] + rng.normal(0, 0.1, 300)})
    table.assign(y=level[patient] > 0).to_csv(tmp_path / "visits.csv", index=False)
    answer = fit(tmp_path / "visits.csv", "--problem", "ranking")
    assert (answer["prior_rows"], answer["train_rows"], answer["test_rows"]) == (40, 40, 20)
    assert answer["test_auc"] > 0.9


def test_a_frame_is_predicted_as_its_file_is_or_refused(visits, rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=500), "D")
    visits.assign(weight=np.where(rng.random(500) < 0.1, -999, visits["weight"]), seen=days).to_csv(
        "coded.csv", index=False
    )
    fit("coded.csv", "--label", "state", "--missing", -999, "--keep", "seen", "--save", "m.npz")
    model, frame = bp.load("m.npz"), pd.read_csv("coded.csv")
    for each in (frame, frame.assign(seen=days)):
        np.testing.assert_allclose(
            model.decision_function(each), model.predict_file("coded.csv")["score"]
        )
    with pytest.raises(ValueError, match="no value of the column 'ward'"):
        model.predict(frame.assign(ward=frame["ward"].str[0]))

    Path("padded.csv").write_text(
        pd.read_csv(FILES / "ratings.csv")
        .assign(user=lambda table: table["user"].map("{:04}".format))
        .to_csv(index=False)
    )
    fit("padded.csv", "--save", "m.npz")
    with pytest.raises(ValueError, match="no id in 'user'"):
        bp.load("m.npz").predict(pd.read_csv("padded.csv"))
