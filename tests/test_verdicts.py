import numpy as np
import pytest
from made_up import HARDWARE, record, store
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.report.intervals import mean_interval
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import load_sections
from bench_pacvb.report.verdicts import verdicts
from bench_pacvb.report.wording import summary_by_problem, verdict_grid

COSTS = np.array([0.011, 0.013, 0.009, 0.012, 0.010])


def pairs(case=None, costs=COSTS, **vb):
    """The seeds differ by far more than the backends do, so only pairing can show the cost."""
    for seed, cost in enumerate(costs):
        level = 0.1 + 0.05 * seed
        yield record(
            "smc", seed, case, test_risk=level, bound_kl=level + 0.1, wall_time=8, log_z=-9
        )
        scores = {"test_risk": level + cost, "bound_kl": level + 0.1 + cost, "free_energy": 11}
        yield record("vb-full", seed, case, **scores | {"wall_time": 2.0**-seed} | vb)


def verdict_of(records):
    (verdict,) = verdicts(results_table(list(records)))
    grid = verdict_grid([verdict])
    return verdict, dict(zip(grid.headings, grid.rows[0].values, strict=True))


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_the_corrected_interval_covers_where_the_plain_one_does_not(share, rng):
    """Ten random parts of each of 400 samples from a population whose mean is zero."""
    samples = rng.normal(size=(400, 1, 50)).repeat(10, axis=1)
    means = rng.permuted(samples, axis=2)[..., : round(50 * share)].mean(axis=2)
    corrected = np.mean([mean_interval(each, share).is_noise for each in means])
    plain = (stats.ttest_1samp(means, 0, axis=1).pvalue > 0.05).mean()
    assert corrected == pytest.approx(0.95, abs=0.03)
    assert plain < 0.85


def test_fresh_data_get_students_paired_interval_and_shared_data_a_wider_one():
    fresh, text = verdict_of(pairs({"fresh_data": True}))
    plain = stats.ttest_1samp(COSTS, 0).confidence_interval()
    assert fresh.risk == pytest.approx((0.011, plain.high - 0.011))
    assert text["cost in test risk"] == "+0.0110 ± 0.0020"
    assert text["VB gap, nats"] == "~2.00"
    assert text["speed-up"].startswith("32× (")

    shared, _ = verdict_of(pairs())
    assert (shared.risk.margin / fresh.risk.margin) ** 2 == pytest.approx(1 + 5 * 20 / 80)
    assert (shared.bound.margin / fresh.bound.margin) ** 2 == pytest.approx(1 + 5 * 80 / 20)


def test_noise_is_called_noise():
    verdict, text = verdict_of(pairs(costs=COSTS - 0.0105))
    assert text["cost in test risk"].endswith(", noise")
    findings = dict(summary_by_problem([verdict], ["classification"])["classification"])
    assert findings["VB's test risk"] == "within the noise in 1"
    clear, _ = verdict_of(pairs())
    findings = dict(summary_by_problem([clear, clear], ["classification"])["classification"])
    assert findings["VB's test risk"] == "higher in 1, by 0.011"


@pytest.mark.parametrize("records", [pairs(costs=COSTS[:1]), pairs({"first_rows": 100})])
def test_a_single_split_gives_no_interval(records):
    _, text = verdict_of(records)
    assert text["cost in test risk"] == text["cost in kl bound"] == "+0.0110, no interval"


def test_no_score_decides_what_is_compared():
    better = {"test_risk": 0.01, "bound_kl": 0.02}
    others = ["vb-diagonal", "emcee", {"name": "smc", "effort": 0.1}]
    others.append({"name": "smc", "settings": {"particles": 4}})
    alone = record({"name": "vb-full", "tune": "cv"}, **better)
    _, text = verdict_of([alone, *(record(each, **better) for each in others), *pairs()])
    assert text["VB / sampler"] == "vb-full / smc"


def test_estimated_vacuous_and_lost_cells_are_not_passed_off():
    assert verdict_of(pairs(bound_kl=1.0))[1]["cost in kl bound"] == "vacuous for VB"
    chain, text = verdict_of([record("vb-full"), record("emcee", bound_kl=0.1)])
    assert text["cost in kl bound"].startswith("~+0.1")
    findings = dict(summary_by_problem([chain], ["classification"])["classification"])
    assert findings["VB's certificate"] == "set against an estimate in 1"
    late = [record("vb-full", 5), record("smc", 5, status="timeout", reason="slow")]
    assert verdict_of([*pairs(), *late])[1]["seeds"] == "5 of 6, smc timeout"
    assert verdict_of(late)[1]["speed-up"] == "–"


def test_merged_machines_pool_their_scores_once_and_never_their_times(tmp_path):
    """The second is a hundred times slower, although it describes itself in the same words."""
    here = list(pairs())
    there = [
        each.model_copy(update={"metrics": each.metrics | {"wall_time": 100.0}})
        for each in here
        if each.cell.method.name == "smc"
    ]
    directories = [store(tmp_path / "here", here), store(tmp_path / "there", there)]
    (section,) = load_sections(directories, pytest.fail)
    (merged,), (alone, _) = section.verdicts, verdict_of(here)
    assert (merged.risk, merged.pairs) == (alone.risk, 5)
    assert merged.log_speed_ups == alone.log_speed_ups

    grid = section.brief_cases[0].grids[0]
    smc = dict(zip(grid.headings, grid.rows[0].values, strict=True))
    assert (smc["wall s, machine A"], smc["wall s, machine B"]) == ("8.000", "100.000")
    titles = [
        axes.get_title("right") for axes in bp.figures.wall_time(bp.load_results(*directories)).axes
    ]
    assert titles == [f"classification on coins, machine {name}" for name in "AB"]


def test_one_directory_of_two_kinds_of_hardware_gives_no_speed_up_across_them():
    elsewhere = {"hardware": HARDWARE | {"cores": 64}}
    verdict, text = verdict_of([record("vb-full"), record("smc", extra=elsewhere)])
    assert verdict.pairs == 1
    assert text["speed-up"] == "–"


def test_the_summary_keeps_apart_suites_that_ran_on_different_machines():
    found = [
        verdict
        for machine in "AB"
        for verdict in verdicts(results_table(list(pairs({"data": machine})), (), machine * 10))
    ]
    findings = dict(summary_by_problem(found, ["classification"])["classification"])
    assert findings["Speed-up"] == "Machine A: 32×. Machine B: 32×"
