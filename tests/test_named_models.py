"""A model that a suite names: its column of ones, and what it may learn from the prior rows."""

import numpy as np
import pytest
from made_up import record
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.data.scaling import prepared
from bench_pacvb.data.splits import split_rows
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.report.results import results_table
from bench_pacvb.runner.suite import Suite


class Remembering(bp.extend.Model):
    wants_intercept = False

    def __init__(self, seen=None):
        self.seen = seen

    def learned_from(self, inputs):
        return Remembering(inputs)

    def dimension(self, columns):
        return columns

    def scores(self, theta, inputs):
        return theta @ inputs.T


@pytest.mark.parametrize("name", ["classification", "regression"])
def test_a_model_learns_from_the_prepared_prior_rows_alone(name):
    dataset, rows = load_dataset("glass"), split_rows(214, seed=0)
    evaluation = evaluation_of(bp.problem(name, np.eye(2), [0, 1]))
    table = prepared(dataset, rows.prior)
    train, test = evaluation.split(dataset, rows, model=Remembering())
    np.testing.assert_array_equal(train.examples()[0], table[rows.train])
    np.testing.assert_array_equal(train.model.seen, table[rows.prior])
    assert test.model is train.model
    assert evaluation.split(dataset, rows, model="linear")[0].dimension == train.dimension + 1


def test_a_model_beside_the_options_is_the_same_cell_as_one_in_them():
    def keys(own, backend):
        case = {"problem": "classification", "data": "glass", **own}
        suite = Suite(backends=[{"name": "smc", **backend}], cases=[case], baselines=False)
        return [cell.key for cell, _ in suite.cells()]

    beside = {"model": {"name": "linear"}}
    within = {"options": beside}
    assert keys(beside, {}) == keys(within, {}) != keys({}, {})
    assert keys({}, beside) == keys({}, within) != keys({}, {})
    with pytest.raises(ValueError, match="model is given twice"):
        keys(beside | within, {})


def test_a_published_figure_may_belong_to_one_case_of_a_data_set():
    records = [record("smc"), record("smc", case={"eps": 0.01})]
    plain, other = (each.cell.case.chosen() for each in records)
    values = {"smc": {"coins": 0.2, "strict": 0.3}}
    suite = Suite(
        cases=[plain, other | {"display_name": "strict"}],
        published=[{"source": "Elsewhere", "score": "bound_kl", "values": values}],
    )
    table = results_table(records, suite.published, names=suite.display_names())
    assert table["published_bound_kl"].tolist() == [0.2, 0.3]


def test_ringnorm_has_the_bayes_error_of_its_two_laws():
    dataset = load_dataset("ringnorm", {"rows": 100_000})
    inner, outer = (stats.norm(*law).logpdf(dataset.inputs) for law in [(20**-0.5, 1), (0, 2)])
    error = np.mean(((inner - outer).sum(axis=1) > 0) != dataset.labels)
    # Their ratio is a function of the distance from 4a/3, whose square is a non-central χ².
    radius = 8 / 3 * (20 * np.log(2) + 1 / 6)
    exact = (stats.ncx2.sf(radius, 20, 1 / 9) + stats.ncx2.cdf(radius / 4, 20, 4 / 9)) / 2
    assert error == pytest.approx(exact, abs=4 * (exact / 100_000) ** 0.5)


def test_spam_has_logarithmic_features_on_request():
    plain, logged = load_dataset("spam"), load_dataset("spam", {"log": True})
    np.testing.assert_allclose(logged.inputs, np.log(plain.inputs + 0.1), atol=1e-8)
