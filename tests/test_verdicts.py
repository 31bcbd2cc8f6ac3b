import numpy as np
import pytest
from made_up import HARDWARE, record, store
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.report.intervals import mean_interval
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import load_sections
from bench_pacvb.report.verdicts import verdicts
from bench_pacvb.report.wording import findings, verdict_grid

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


def ladder(changes=None, name="smc", seeds=6, **common):
    """Effort 0.1 is the least to match VB's 0.2, and 1 the least to converge.

    `changes` has scores by effort and seed.
    """
    for seed in range(seeds):
        yield record("vb-full", seed, wall_time=0.01, **common)
        for effort, bound, error in [(0.01, 0.21, -2), (0.1, 0.19, -0.3), (1, 0.18, 0.05)]:
            scores = {"bound_kl": bound, "log_z_error": error, "true_log_z": -9}
            scores |= {"wall_time": effort * 2**seed} | (changes or {}).get((effort, seed), {})
            yield record({"name": name, "effort": effort}, seed, **common | scores)


def times_of(records, **options):
    _, text = verdict_of(records, **options)
    return text["time to match"], text["time to converge"]


def said_of(*found):
    return findings(found, "classification")["vb-full against " + found[0].variants[1]]


def verdict_of(records, **options):
    (verdict,) = verdicts(results_table(list(records), **options))
    grid = verdict_grid([verdict])
    return verdict, dict(zip(grid.headings, grid.rows[0].values, strict=True))


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_the_corrected_interval_covers_where_the_plain_one_does_not(share, rng):
    """Ten random parts of each of 400 samples from a population whose mean is zero."""
    samples = rng.normal(size=(400, 1, 50)).repeat(10, axis=1)
    means = rng.permuted(samples, axis=2)[..., : round(50 * share)].mean(axis=2)
    corrected = np.mean([mean_interval(each, share).sign == 0 for each in means])
    plain = (stats.ttest_1samp(means, 0, axis=1).pvalue > 0.05).mean()
    assert corrected == pytest.approx(0.95, abs=0.03)
    assert plain < 0.85


def test_fresh_data_get_students_paired_interval_and_shared_data_a_wider_one():
    fresh, text = verdict_of(pairs({"fresh_data": True}))
    plain = stats.ttest_1samp(COSTS, 0).confidence_interval()
    assert fresh.risk == pytest.approx((0.011, plain.high - 0.011))
    assert text["cost in test risk"] == "+0.0110 ± 0.0020"
    assert text["VB gap, nats"] == "~2.00"
    assert text["time at one budget"].startswith("32× (")

    shared, _ = verdict_of(pairs())
    assert (shared.risk.margin / fresh.risk.margin) ** 2 == pytest.approx(1 + 5 * 20 / 80)
    assert (shared.bound.margin / fresh.bound.margin) ** 2 == pytest.approx(1 + 5 * 80 / 20)


def test_times_are_those_of_the_least_effort_that_reaches_the_quality():
    verdict, text = verdict_of(ladder())
    ends = stats.ttest_1samp(np.log([10, 20, 40]), 0).confidence_interval()
    assert verdict.times["time to match"].logs["A"] == pytest.approx(
        (np.log(20), ends.high - np.log(20))
    )
    assert text["time to match"] == "20× (3.6 to 110), effort 0.1"
    assert text["time to converge"] == "200× (36 to 1,100), effort 1"
    assert "time at one budget" not in text
    said = said_of(verdict)
    assert (said["Time to match"], said["Time to converge"]) == ("20×", "200×")
    assert "the ratio at that budget" in verdict_grid([verdict_of(pairs())[0]]).caption


def test_the_effort_is_chosen_on_other_seeds_than_those_reported():
    lucky = {(0.01, seed): {"bound_kl": 0.1} for seed in (0, 1, 2, 3, 4)}
    assert times_of(ladder(lucky))[0].endswith("effort 0.1")
    named = times_of(ladder(lucky), budget_seeds=[0, 1, 2])[0]
    assert named == "16×* (2.9 to 90), effort 0.01, which was enough on 2 of 3 seeds"
    failed = {(0.1, 4): {"status": "failed"}}
    assert times_of(ladder(failed))[0].endswith("effort 1")


def test_a_time_that_cannot_be_measured_says_why():
    def every(effort, seeds=range(6), **scores):
        return {(effort, seed): scores for seed in seeds}

    assert times_of(ladder(every(0.01, bound_kl=0.1)))[0].startswith("≤2× (")
    assert times_of(ladder(every(1, log_z_error=-0.11)))[1] == "not reached by effort 1"
    missed = every(1, range(3), log_z_error=0.2)
    assert times_of(ladder(missed))[1] == "effort 1 fell short on every reported seed"
    assert times_of(ladder(seeds=1)) == ("too few seeds", "too few seeds")
    assert times_of(ladder(seeds=2))[0] == "10×, no interval, effort 0.1"
    assert times_of(ladder(bound_kl=1.0))[0] == "no certificate to match"
    unknown = [record("vb-full"), record("smc"), record({"name": "smc", "effort": 2})]
    assert times_of(unknown)[1] == "the true log Z is unknown"
    assert times_of(ladder(true_log_z_se=0.05))[1].endswith("effort 1")
    assert times_of(ladder(true_log_z_se=0.3))[1] == "the true log Z is too uncertain"


def test_marks_follow_a_time_and_none_rests_on_unconverged_chains():
    alarm = {"alarms": ["stuck"]}
    verdict, text = verdict_of(ladder({(0.1, 0): alarm}, constant_risk=0.15))
    assert text["time to match"].startswith("20×† ! (")
    assert text["cost in kl bound"].startswith("+0.0200† ±")
    said = said_of(verdict)
    assert said["Time to match"] == "20×† !"

    bridged = {(0.1, seed): {"kl_time": 0.1 * 2**seed} for seed in range(6)}
    assert times_of(ladder(bridged, "emcee"))[0].startswith("~40× (")
    assert times_of(ladder({(0.1, 5): alarm}, "emcee"))[0].endswith("effort 1")
    assert times_of(ladder({(0.1, 0): alarm}, "emcee"))[0] == "chains not converged"
    _, text = verdict_of([record("vb-full"), record("emcee", **alarm)])
    assert text["time at one budget"] == "chains not converged"


def test_noise_is_called_noise():
    verdict, text = verdict_of(pairs(costs=COSTS - 0.0105))
    assert text["cost in test risk"].endswith(", within the noise")
    said = said_of(verdict)
    assert said["Test risk"] == "the difference was within the noise in the one case"
    clear, _ = verdict_of(pairs())
    said = said_of(clear, clear)
    assert said["Test risk"] == "vb-full's test risk was higher in the one case, by 0.011"
    other, _ = verdict_of(pairs({"data": "dice"}, costs=COSTS - 0.0105))
    assert said_of(clear, other)["Test risk"] == (
        "vb-full's test risk was higher in 1 of 2 cases, by 0.011; "
        "the difference was within the noise in 1 of 2 cases"
    )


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
    assert verdict_of(pairs(bound_kl=1.0))[1]["cost in kl bound"] == "vacuous for vb-full"
    chain, text = verdict_of([record("vb-full"), record("emcee", bound_kl=0.1)])
    assert text["cost in kl bound"].startswith("~+0.1")
    said = said_of(chain)
    assert said["Certificate"] == "a bound was only an estimate in the one case"
    late = [record("vb-full", 5), record("smc", 5, status="timeout", reason="slow")]
    assert verdict_of([*pairs(), *late])[1]["seeds"] == "5 of 6, smc timeout"
    assert verdict_of(late)[1]["time at one budget"] == "–"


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
    assert merged.times == alone.times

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
    assert text["time at one budget"] == "–"


def test_the_summary_keeps_apart_suites_that_ran_on_different_machines():
    found = [
        verdict
        for machine in "AB"
        for verdict in verdicts(results_table(list(pairs({"data": machine})), (), machine * 10))
    ]
    said = said_of(*found)
    assert said["Time at one budget"] == "Machine A: 32×. Machine B: 32×"
