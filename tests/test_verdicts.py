import numpy as np
import pytest
from made_up import HARDWARE, record, store
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.report.cards import cards, counted_cards
from bench_pacvb.report.intervals import mean_interval
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import load_sections
from bench_pacvb.report.verdicts import verdicts
from bench_pacvb.report.wording import verdict_grid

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
    (card,) = counted_cards(found)
    return card


def said_on(records, **options):
    return said_of(verdict_of(records, **options)[0]).sentences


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
    assert said_of(verdict).figures == {
        "Certificate": "VB 0.2000, sampling 0.1800, difference +0.0200 ± 0.0000; constant "
        "predictor 0.400",
        "Test risk": "VB 0.1200, sampling 0.1200, difference +0.0000 ± 0.0000",
        "Time to match": "20 times VB's (3.6 to 110), at effort 0.1",
        "Time to converge": "200 times VB's (36 to 1,100), at effort 1",
    }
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
    other, _ = verdict_of(ladder(case={"data": "dice"}))
    assert said_of(other, verdict).figures["Time to match"] == "20× to 20×† !"
    assert said_of(verdict).sentences.endswith(
        "A constant predictor does better than the bound promises for VB and sampling. "
        "A timed run raised an alarm."
    )

    bridged = {(0.1, seed): {"kl_time": 0.1 * 2**seed} for seed in range(6)}
    assert times_of(ladder(bridged, "emcee"))[0].startswith("~40× (")
    assert times_of(ladder({(0.1, 5): alarm}, "emcee"))[0].endswith("effort 1")
    assert times_of(ladder({(0.1, 0): alarm}, "emcee"))[0] == "chains not converged"
    _, text = verdict_of([record("vb-full"), record("emcee", **alarm)])
    assert text["time at one budget"] == "chains not converged"


def test_noise_is_called_noise():
    verdict, text = verdict_of(pairs(costs=COSTS - 0.0105))
    assert text["cost in test risk"].endswith(", within the noise")
    said = said_of(verdict).sentences
    assert said.startswith(
        "These splits show no clear difference in the certificate or in the test risk."
    )
    assert said.count("no clear difference") == 1
    clear, _ = verdict_of(pairs())
    assert "Sampling's test risk is lower by 0.011." in said_of(clear, clear).sentences
    other, _ = verdict_of(pairs({"data": "dice"}, costs=COSTS - 0.0105))
    assert said_of(clear, other).sentences.endswith(
        "As for the test risk, smc's was lower in 1 of 2 cases, by 0.011; "
        "there was no clear difference in 1 of 2 cases."
    )


@pytest.mark.parametrize("records", [pairs(costs=COSTS[:1]), pairs({"first_rows": 100})])
def test_a_single_split_gives_no_interval(records):
    verdict, text = verdict_of(records)
    assert text["cost in test risk"] == text["cost in kl bound"] == "+0.0110, no interval"
    assert said_of(verdict).sentences.startswith(
        "Sampling's certificate was tighter here by 0.011, but with no interval that may be chance."
    )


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
    said = said_of(chain).sentences
    assert "The bound is only an estimate for sampling, so it certifies nothing." in said
    assert "certificate" not in said
    said = said_on(pairs(bound_kl=1.0))
    assert "vacuous (1 or more) for VB" in said
    assert "tighter" not in said
    late = [record("vb-full", 5), record("smc", 5, status="timeout", reason="slow")]
    assert verdict_of([*pairs(), *late])[1]["seeds"] == "5 of 6, smc timeout"
    assert said_on([*pairs(), *late]).endswith("This rests on 5 of 6 splits (smc timeout).")
    assert verdict_of(late)[1]["time at one budget"] == "–"
    lost, absent = cards([verdict_of(late)[0]], ["classification", "ranking"])
    assert lost.sentences == "There is no verdict, as no seed has a finished pair (smc timeout)."
    assert absent.title == "ranking"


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
    assert (smc["time (s), machine A"], smc["time (s), machine B"]) == ("8.000", "100.000")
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
    assert said_of(*found).figures["Time at one budget"] == "Machine A: 32×. Machine B: 32×"
    assert "about 32 times the time or less on machine B " in cards(found, [])[1].sentences


def at_effort(effort, seeds=range(6), **scores):
    return {(effort, seed): scores for seed in seeds}


MATCHES = "Sampling matches VB's certificate in "


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, f"{MATCHES}about 20 times the time, and with more time tightens it by 0.02."),
        (
            at_effort(0.01, bound_kl=0.1, wall_time=0.03),
            f"{MATCHES}about 3 times the time or less,",
        ),
        # 1, 2 and 4 times as long, which three seeds cannot tell from as long.
        (at_effort(0.01, bound_kl=0.1), f"{MATCHES}a time not clearly different from VB's,"),
        (
            at_effort(0.1, [0], bound_kl=0.3),
            f"{MATCHES}about 20 times the time, but only on 2 of 3",
        ),
        (
            at_effort(0.1, bound_kl=0.3),
            f"{MATCHES}about 200 times the time. Sampling's certificate is tighter by 0.02.",
        ),
        (
            at_effort(1, [0, 1], bound_kl=0.22),
            f"{MATCHES}about 20 times the time. These splits show no clear difference in the cert",
        ),
        (
            at_effort(0.1, bound_kl=0.3) | at_effort(1, bound_kl=0.25),
            "VB's certificate is tighter by 0.05. No effort was found at which sampling reliably",
        ),
    ],
)
def test_a_sentence_claims_what_the_intervals_support(changes, expected):
    assert said_on(ladder(changes)).startswith(expected)


def test_one_effort_limits_the_time_to_match_only_if_it_matched_on_every_seed():
    assert said_on(pairs()).startswith(
        f"{MATCHES}about 32 times the time or less (only one effort ran), and tightens it by 0.011."
    )
    one_short = np.array([*[0.011] * 9, -0.001])
    said = said_on(pairs({"fresh_data": True}, costs=one_short, wall_time=1))
    assert said.startswith("Sampling's certificate is tighter by 0.0098.")
    assert "time" not in said


def test_sentences_on_streams_tuning_alarms_and_a_missing_bound():
    def bare(each, *absent):
        kept = {name: value for name, value in each.metrics.items() if name not in absent}
        return each.model_copy(update={"metrics": kept})

    streams = [
        bare(record(name, seed, {"fresh_data": True}, regret=level), "bound_kl", "test_risk")
        for seed in range(3)
        for name, level in [("vb-online", 5 + seed / 10), ("smc", 2)]
    ]
    said = said_on(streams)
    assert "Sampling's regret is lower by 3.1." in said
    assert "certificate" not in said

    tuned = [record({"name": name, "tune": "cv"}) for name in ("vb-full", "smc")]
    figures = said_of(verdict_of(tuned)[0]).figures
    assert figures["Time at one budget"].endswith(", with tuning, not at equal quality")
    said = said_on([record("vb-full"), bare(record("gibbs", alarms=["it stuck"]), "bound_kl")])
    assert said.startswith("Sampling gives no certificate to compare.")
    assert said.endswith("Sampling raised an alarm: it stuck.")
    assert "time" not in said


def test_many_verdicts_are_counted_by_problem():
    found = [verdict_of(pairs({"data": "coins"}))[0], verdict_of(pairs({"data": "dice"}))[0]]
    assert len(cards(found, [])) == 2
    (card,) = cards(found * 7, [])
    assert card.sentences.startswith(
        "Of the two certificates, smc's was tighter in 2 of 2 cases, by up to 0.011."
    )


def test_a_lower_estimate_of_log_z_marks_the_gap_and_is_no_alarm():
    lower = record("smc", log_z=-9, diagnostic_log_z_is_lower_estimate=1)
    verdict, text = verdict_of([record("vb-full", free_energy=11), lower])
    assert (text["VB gap, nats"], verdict.has_alarm) == ("≥2.00", False)
    assert said_of(verdict).figures["VB gap"].startswith("at least about 2.0 nats")
