"""What release 0ce0b17 promised, and the files that it wrote. test_docs.py runs its programs."""

import dataclasses
import inspect
import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from test_own_data import call
from test_runner import holds_all_of

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.core.backend import BACKENDS
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.data.dataset import DATASETS
from bench_pacvb.runner.contents import remembered_runs
from bench_pacvb.runner.store import Store
from bench_pacvb.runner.suite import suite_names

WRITTEN = Path(__file__).parent / "formats/1"
PROMISED = json.loads((Path(__file__).parent / "release/interface.json").read_text("utf-8"))


def in_every_format(pattern):
    paths = sorted(WRITTEN.parent.glob(f"*/{pattern}"))
    return [pytest.param(path, id=f"{path.parts[-3]}-{path.name}") for path in paths]


def test_public_functions_keep_their_arguments_and_defaults():
    assert set(PROMISED["names"]) <= set(bp.__all__)
    for name, promised in PROMISED["functions"].items():
        home = bp.figures if name.startswith("figures.") else bp
        signature = inspect.signature(getattr(home, name.removeprefix("figures.")))
        positional = promised["positional"]
        assert list(signature.parameters)[: len(positional)] == positional, name
        signature.bind_partial(*positional)
        signature.bind(**dict.fromkeys(promised["required"]), **promised["defaults"])
        defaults = {key: signature.parameters[key].default for key in promised["defaults"]}
        assert json.loads(json.dumps(defaults)) == promised["defaults"], name


@pytest.mark.parametrize("registry", [PROBLEMS, BACKENDS, DATASETS], ids=lambda each: each.kind)
def test_bundled_parts_keep_their_names_and_options(registry):
    for name, options in PROMISED[registry.kind].items():
        assert set(options) <= set(inspect.signature(registry.get(name)).parameters), name


def test_commands_keep_their_flags_and_suites_their_names():
    commands = typer.main.get_command(app).commands
    for name, promised in PROMISED["commands"].items():
        flags = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert set(promised) <= flags, name
    assert set(PROMISED["suites"]) <= set(suite_names())


def test_results_keep_their_attributes(rng):
    X = rng.normal(size=(200, 3))
    y = X[:, 0] > 0
    posterior = bp.tune(bp.problem("classification", X, y), "vb-full", lams=[50, 200])
    stream = bp.problem("online", X.clip(0, 1), y * 1.0, label_range=(0, 1), experts=True)
    for result, names in [
        (posterior.problem, "risk prior lam size dimension with_lam log_prior"),
        (posterior.problem.prior, "dimension mean sample log_density"),
        (posterior, "problem risk kl kl_status free_energy alarms diagnostics mean sample"),
        (posterior, "covariance decision_function predict predict_proba trials"),
        (posterior.trials[0], "lam prior_variance score"),
        (bp.Particles(posterior.problem, X, np.zeros(200)), "path"),
        (bp.certify(posterior), "value about status assumptions spent is_vacuous constant_risk"),
        (bp.certify(posterior), "bound eps risk kl n"),
        (bp.fit(stream, "ewa"), "forecasts losses regret regret_bound predict mean sample"),
        (bp.GibbsClassifier().fit(X, y), "posterior_ certificate_ why_no_certificate_ score"),
        (bp.Backend, "requires refusal family is_biased memory guide fit"),
        (bp.OnlineBackend, "init predict update takes_experts snapshot"),
    ]:
        assert [name for name in names.split() if not hasattr(result, name)] == []


@pytest.mark.parametrize("path", in_every_format("posteriors/*.npz"))
def test_each_kind_of_saved_posterior_predicts_and_draws_as_it_did(path):
    loaded, expected = bp.load(path), json.loads(path.with_suffix(".json").read_text())
    if isinstance(inputs := expected.pop("inputs"), dict):
        inputs = pd.DataFrame(inputs)
    else:
        inputs = np.array(inputs)
        inputs = tuple(inputs) if path.name.startswith("factorization") else inputs
    certificate = loaded.certificate and dataclasses.asdict(loaded.certificate)
    assert holds_all_of(json.loads(json.dumps(certificate)), expected.pop("certificate"))
    values = {"mean": loaded.mean, "sample": loaded.sample(3, seed=1)}
    for name, stored in expected.items():
        value = values[name] if name in values else getattr(loaded, name)(inputs)
        assert value.dtype.kind == np.array(stored).dtype.kind, name
        if value.dtype.kind == "f":
            np.testing.assert_allclose(value, stored, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            assert value.tolist() == stored, name


@pytest.mark.parametrize("path", in_every_format("files/*.npz"))
def test_a_model_fitted_to_a_file_reads_new_text_and_ids_as_it_did(path, tmp_path):
    name, suffix, _ = path.name.split(".")
    expected, out = path.with_name(f"{name}.csv"), tmp_path / "predictions.csv"
    shutil.copyfile(expected, out)
    call("predict", path, path.with_name(f"new.{suffix}"), "--out", out)
    expected = pd.read_csv(expected)
    pd.testing.assert_frame_equal(
        pd.read_csv(out).iloc[:, : expected.shape[1]], expected, rtol=1e-9
    )
    assert 0 < bp.load(path).certificate.value <= 1


def test_loose_and_packed_records_and_their_suites_open_whole():
    folder = WRITTEN / "report"
    (archive,) = folder.glob("records/*.xz")
    texts = lzma.decompress(archive.read_bytes()).splitlines()
    texts += [path.read_bytes() for path in folder.glob("records/*.json")]
    opened = [record.model_dump(mode="json") for record in Store(folder).latest().values()]
    assert len(opened) == len(texts) == 4
    for text in texts:
        assert any(holds_all_of(record, json.loads(text)) for record in opened)
    runs = remembered_runs(folder, on_damaged=lambda path: pytest.fail(f"{path} is damaged"))
    for run, path in zip(runs, sorted(folder.glob("suites/*.json")), strict=True):
        assert holds_all_of(run.model_dump(), json.loads(path.read_bytes()))
        assert [cell.key for cell, _ in run.suite.cells()] == run.cells


def test_its_report_is_redrawn_in_place_with_the_same_columns_and_numbers(tmp_path):
    folder = shutil.copytree(WRITTEN / "report", tmp_path / "report")
    call("report", "--no-run", "--out", folder)
    before, after = (pd.read_csv(each / "results.csv") for each in (WRITTEN / "report", folder))
    kept = before.columns.drop("stale")
    pd.testing.assert_frame_equal(after[kept], before[kept])
