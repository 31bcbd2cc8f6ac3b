"""`bench-pacvb fit` and `predict`, saved posteriors, and files in suites."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_report import Page, report
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.saving.archive import FORMAT_VERSION


def call(*arguments, status=0, whole=False):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 and not whole else result.output


@pytest.fixture
def patients(tmp_path, rng):
    table = pd.DataFrame({"dose": rng.normal(50, 9, 400), "ward": rng.choice(list("abc"), 400)})
    table["level"] = (
        table["dose"] / 9 + 2 * (table["ward"] == "b") + rng.normal(0, 0.3, 400)
    ).round(3)
    table["state"] = np.where(table["level"] > 6.2, "=ill", "well")
    table.loc[:4, "dose"] = np.nan
    table[:300].to_csv(tmp_path / "train.csv", index=False)
    table[300:][["state", "ward", "level", "dose"]].to_csv(
        tmp_path / "test.csv", sep=";", index=False
    )
    return table


@pytest.mark.parametrize("problem", ["classification", "ranking"])
def test_fit_certifies_and_its_saved_posterior_repeats_the_test_score(problem, patients, tmp_path):
    files = tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--save", tmp_path / "m.npz"
    answer = json.loads(call("fit", *files, "--drop", "level", "--problem", problem, "--json"))
    assert (answer["rows"], answer["features"], answer["missing_cells"]) == (300, 2, 5)
    assert answer["class_counts"] == patients["state"][:300].value_counts().to_dict()
    assert (answer["prior_rows"], answer["train_rows"], answer["test_rows"]) == (150, 150, 100)
    assert answer["test_risk"] < answer["certificate"] < 0.3

    saved = bp.load(tmp_path / "m.npz").certificate
    assert (answer["certificate"], answer["test_error_mean"]) == (saved.value, saved.risk)
    patients[300:].drop(columns="state").to_csv(tmp_path / "new.csv", index=False, header=False)
    predicted = pd.read_csv(io.StringIO(call("predict", tmp_path / "m.npz", tmp_path / "new.csv")))
    is_well = patients["state"][300:].to_numpy() == "well"
    assert predicted["line"].tolist() == list(range(1, 101))
    if problem == "classification":
        assert set(predicted["prediction"]) == {"'=ill", "well"}
        assert np.mean((predicted["prediction"] == "well") != is_well) == answer["test_error_mean"]
    else:
        scores = predicted["score"].to_numpy()
        assert np.mean(scores[is_well, None] > scores[~is_well]) == pytest.approx(
            answer["test_auc"]
        )


def test_real_labels_get_a_certificate_only_with_a_declared_range(patients, tmp_path):
    arguments = "fit", tmp_path / "train.csv", "--label", "level", "--drop", "state"
    assert "No certificate: the squared loss is unbounded unless --label-range" in call(*arguments)
    answer = json.loads(call(*arguments, "--label-range", 0, 12, "--informed", "--json"))
    assert answer["test_rmse"] < 0.45
    assert answer["test_risk"] < answer["certificate"]
    assert "outside the label range" in call(*arguments, "--label-range", 0, 7, status=2)


def test_the_unit_of_real_labels_changes_nothing(patients, tmp_path):
    errors, scores = [], []
    for unit in (1, 10_000):
        table = patients[5:].drop(columns="state").assign(level=patients["level"] * unit + 0.5)
        table.to_csv(tmp_path / "prices.csv", index=False)
        errors.append(
            json.loads(call("fit", tmp_path / "prices.csv", "--json"))["test_rmse"] / unit
        )
        rows = table[["dose"]].to_numpy(), table["level"]
        scores.append(bp.GibbsRegressor(prior_fraction=0.2).fit(*rows).score(*rows))
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_a_chain_gives_an_estimate_and_no_pac_bayes_certificate(patients, tmp_path):
    arguments = tmp_path / "train.csv", "--drop", "level", "--backend", "coordinate", "--json"
    answer = json.loads(call("fit", *arguments))
    assert (answer["bound"], answer["pac_bayes"]) == ("holdout", None)
    assert answer["estimate"] > answer["test_risk"]


def test_ratings_are_fitted_and_a_new_user_gets_the_films_average(tmp_path, rng):
    users, films = rng.integers(12, size=(2, 600))
    stars = (1 + films / 3 + rng.normal(0, 0.1, 600)).clip(1, 5)
    lines = [f"u{u}::f{f}::{s:.2f}::0" for u, f, s in zip(users, films, stars, strict=True)]
    (tmp_path / "ratings.dat").write_text("\n".join(lines))
    (tmp_path / "new.dat").write_text("stranger::f0::0::0\nu3::f9::0::0\n")
    arguments = "--label-range", 1, 5, "--rank", 1, "--save", tmp_path / "m.npz"
    assert "Certificate:" in call("fit", tmp_path / "ratings.dat", *arguments)
    predicted = bp.load(tmp_path / "m.npz").predict_file(tmp_path / "new.dat")
    np.testing.assert_allclose(predicted["prediction"], [1, 4], atol=0.3)


def test_fit_prints_no_more_than_it_certified(patients, tmp_path):
    flags = "--drop", "level", "--lam", 300, "--eps", 1e-9, "--save", tmp_path / "m.npz"
    printed = call("fit", tmp_path / "train.csv", *flags)
    ceiling = np.ceil(bp.load(tmp_path / "m.npz").certificate.value * 1e4) / 1e4
    assert "with probability 0.999999999, " in printed
    assert f"is at most {ceiling:.4f}, " in printed


def test_mistakes_cost_no_file(patients, tmp_path):
    train = tmp_path / "train.csv"
    before = train.read_bytes()
    for arguments, message in [
        (["fit", train, "--label", "stat"], "Did you mean 'state'"),
        (["fit", train, "--problem", "online"], "Name the file in a suite"),
        (["fit", train, "--backend", "gibbs"], "gibbs needs"),
        (["fit", train, "--rank", 3], "Unknown classification option 'rank'"),
        (["fit", tmp_path / "absent.csv"], "Cannot read"),
        (["predict", train, train], "not a saved posterior"),
    ]:
        assert message in call(*arguments, status=2)
    assert train.read_bytes() == before


def test_every_kind_of_posterior_predicts_alike_after_loading(tmp_path, rng):
    X, y = rng.normal(size=(30, 2)), rng.choice(["b", "a"], 30)
    positions, numbers = tuple(rng.integers(3, size=(2, 30))), rng.random(30)
    votes = rng.choice(["b", "a"], (30, 4))
    matrix = bp.problem("factorization", positions, y, loss="hinge", rank=1, offsets=True)
    for posterior, inputs in [
        (bp.fit(bp.problem("classification", X, y, classes=("b", "a")), "vb-full"), X),
        (bp.fit(bp.problem("classification", X, y), "exact"), X),
        (bp.fit(bp.problem("regression", X, numbers, centre=2, label_range=(0, 1)), "exact"), X),
        (bp.fit(bp.problem("aggregation", votes, y), "exact"), votes),
        (bp.fit(matrix, "vb-cavi", sweeps=2), positions),
        (bp.Chains(matrix, matrix.prior.sample(9)), positions),
    ]:
        certificate = None if posterior.kl is None else bp.certify(posterior)
        bp.save(posterior, tmp_path / "m", certificate)
        loaded = bp.load(tmp_path / "m")
        assert loaded.certificate == certificate
        np.testing.assert_allclose(
            loaded.decision_function(inputs), posterior.decision_function(inputs)
        )
        if posterior.problem.classes is not None:
            assert loaded.predict(inputs).tolist() == posterior.predict(inputs).tolist()
            np.testing.assert_allclose(
                loaded.predict_proba(inputs), posterior.predict_proba(inputs)
            )
        with zipfile.ZipFile(tmp_path / "m") as archive:
            assert not any(X[0].tobytes() in archive.read(name) for name in archive.namelist())
        with pytest.raises(TypeError, match="certify needs"):
            bp.certify(loaded)


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "formats").iterdir()))
def test_posteriors_saved_in_every_format_still_predict(folder):
    predicted = bp.load(folder / "posterior.npz").predict_file(folder / "rows.csv")
    expected = pd.read_csv(folder / "predictions.csv", index_col="line", keep_default_na=False)
    pd.testing.assert_frame_equal(
        predicted[list(expected)], expected, check_dtype=False, check_index_type=False
    )


def test_todays_format_is_kept_for_later_releases_to_open():
    with np.load(Path(__file__).parent / f"formats/{FORMAT_VERSION}/posterior.npz") as kept:
        assert json.loads(kept["description"].item())["format_version"] == FORMAT_VERSION


def test_a_suite_takes_the_same_file_and_its_names_stay_text(patients, tmp_path):
    name = "<b>50%_of $x & {y}.csv"
    (tmp_path / "train.csv").rename(tmp_path / name)
    suite = f"""
    backends = [{{ name = "vb-full", tune = "bound" }}]
    baselines = false
    [[cases]]
    problem = "classification"
    data = "{name}"
    data_options = {{ drop = "level" }}
    """
    output, table = report(tmp_path, suite)
    assert "The label is the last column" in output
    answer = json.loads(call("fit", tmp_path / name, "--drop", "level", "--no-informed", "--json"))
    assert table["bound_kl"].tolist() == pytest.approx([answer["pac_bayes"]])
    page = Page(tmp_path / "index.html")
    assert name in page.text
    assert "The positive class is 'well'" in page.text
    assert "b" not in page.tags
    escaped = r"\textless{}b\textgreater{}50\%\_of \$x \& \{y\}.csv"
    assert escaped in (tmp_path / "tables/suite-cases.tex").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.rglob("*50%*")] == [name]
