"""Made-up records, each with a way in which a method might win without deserving to."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from made_up import HARDWARE, record
from scipy import stats

from bench_pacvb.report.leaderboard.ranks import Entry, ranks
from bench_pacvb.report.leaderboard.tables import Leaderboard
from bench_pacvb.report.results import results_table

CERTIFIED = {"kl_status": "certified"}
JITTER = np.array([1, -1, 0, 0]) * 1e-4


def runs(method, lead=0.0, data="coins", seeds=range(4), odd=None, **common):
    """The splits differ by far more than the methods do. `odd` has what differs on the last."""
    for seed in seeds:
        level = 0.1 + 0.03 * seed - lead
        scores = {"test_risk": level, "bound_kl": level + 0.1} | common
        yield record(method, seed, {"data": data}, **scores | ((seed == 3 and odd) or {}))


def board_of(*groups, compare=(), **options):
    records = [each for group in groups for each in group]
    return Leaderboard(results_table(records, **options), compare)


def column(grid, heading):
    return {row.label: row.values[grid.headings.index(heading)] for row in grid.rows}


def places(grid, heading):
    texts = column(grid, heading).items()
    return {label: text.split()[0] for label, text in texts if text[0].isdigit()}


def test_pairing_shows_a_small_lead_and_noise_is_a_tie():
    noisy = [
        record("smc-b", seed, test_risk=0.09 + 0.03 * seed + JITTER[seed] - 1e-5)
        for seed in range(4)
    ]
    (grid,) = board_of(runs("smc", 0.01), noisy, runs("vb-full"), runs("exact", 0.05)).by_case
    assert places(grid, "test risk") == {"smc": "1=", "smc-b": "1=", "vb-full": "3"}
    assert column(grid, "test risk")["vb-full"] == "3 (0.1450)"


@pytest.mark.parametrize(
    ("flaw", "shown"),
    [
        ({"odd": {"alarms": ["collapsed"]}, "extra": CERTIFIED}, "(0.1950 !)"),
        ({"odd": {"status": "diverged"}, "extra": CERTIFIED}, "(0.1800*)"),
        ({"odd": {"status": "skipped"}, "extra": CERTIFIED}, "(0.1800*)"),
        ({"seeds": [0], "extra": CERTIFIED}, "(0.1500*)"),
        ({}, "(~0.1950)"),
        ({"bound_kl": 1.0, "bound_mine": 0.01, "extra": CERTIFIED}, "(vacuous)"),
    ],
)
def test_the_lowest_bound_does_not_win_by_a_flaw(flaw, shown):
    (grid,) = board_of(runs("mine", 0.05, **flaw), runs("smc", 0.01), runs("vb-full")).by_case
    assert column(grid, "certificate")["mine"] == shown
    assert places(grid, "certificate") == {"smc": "1", "vb-full": "2"}
    assert "mine" not in places(grid, "time to match")


def test_a_run_with_an_alarm_is_first_nowhere_even_with_no_rival_left():
    alarm = {"odd": {"alarms": ["collapsed"]}}
    board = board_of(
        *(runs(name, data="easy") for name in ("smc", "vb-full")),
        *(runs(name, data="hard", **alarm) for name in ("smc", "vb-full")),
    )
    for grid in (board.by_case[1], *board.overall):
        assert [places(grid, heading) for heading in grid.headings] == [{}] * 3
    assert column(board.overall[0], "test risk")["smc"] == "(1.50, on 1 of 2 !)"


def test_methods_are_compared_on_the_splits_that_all_ran_on():
    (grid,) = board_of(runs("smc", 0.01), runs("vb-full", seeds=[0, 1])).by_case
    assert column(grid, "test risk") == {"smc": "1 (0.1050)", "vb-full": "2 (0.1150)"}
    (grid,) = board_of(runs("smc", 0.01, seeds=[0]), runs("vb-full", seeds=[0])).by_case
    assert column(grid, "test risk") == {"smc": "(0.0900)", "vb-full": "(0.1000)"}


def test_repeats_are_not_further_splits_but_their_alarms_count():
    def repeated(records, repeats):
        return [
            each.model_copy(update={"cell": each.cell.model_copy(update={"repeat": repeat})})
            for each in records
            for repeat in repeats
        ]

    # A lead on one split of four would look certain if forty fits were forty observations.
    lucky = repeated(runs("smc", odd={"test_risk": 0.15}), range(10))
    collapsed = [*runs("smc-b", 0.05), *repeated(runs("smc-b", 0.05, alarms=["collapsed"]), [1])]
    (grid,) = board_of(lucky, repeated(runs("vb-full"), range(10)), collapsed).by_case
    assert places(grid, "test risk") == {"smc": "1=", "vb-full": "1="}


@pytest.mark.parametrize(("error", "expected"), [(0.001, ["1", "2"]), (0.04, ["1=", "1="])])
def test_a_lead_within_the_references_own_error_is_a_tie(error, expected):
    truth = {"true_log_z": -9, "true_log_z_se": error}
    errors = {"smc": 0.01, "mala": -0.05, "vb-full": -2.0, "vb-diagonal": -2.01}
    (grid,) = board_of(*(runs(name, log_z_error=errors[name], **truth) for name in errors)).by_case
    # The reference cancels between two errors of one sign.
    assert places(grid, "error in log Z") == dict(zip(errors, [*expected, "3", "4"], strict=True))


def test_without_a_truth_only_the_gaps_of_vb_are_ranked():
    energies = {"vb-full": 11, "vb-diagonal": 12}
    vb = (runs(name, free_energy=energy) for name, energy in energies.items())
    (grid,) = board_of(runs("smc", log_z=-9), *vb).by_case
    assert column(grid, "VB gap") == {
        "vb-full": "1 (~2.00)",
        "vb-diagonal": "2 (~3.00)",
        "smc": "–",
    }


@pytest.mark.parametrize("on_hard", [[], list(runs("smc-b", data="hard", status="skipped"))])
def test_leaving_out_the_hard_case_wins_nothing(on_hard):
    easy = [
        runs(name, lead, data) for name, lead in [("smc-b", 0.02), ("smc", 0)] for data in "abc"
    ]
    board = board_of(*easy, runs("smc", data="hard"), on_hard)
    expected = {"smc": "1 (1.75)", "smc-b": "(1.25, on 3 of 4)"}
    assert column(board.overall[0], "certificate") == expected
    assert [row.label for row in board.brief().rows] == ["smc", "smc-b"]


def test_a_column_says_if_it_rests_on_only_some_of_the_cases():
    known = (
        runs(name, data="known", true_log_z=-9, log_z_error=error)
        for name, error in [("smc", 0.2), ("vb-full", -2)]
    )
    (grid,) = board_of(*known, runs("smc"), runs("vb-full")).overall
    assert places(grid, "error in log Z, 1 of the cases") == {"smc": "1", "vb-full": "2"}


def test_times_are_at_the_least_effort_that_is_always_enough():
    def rung(effort, error, **more):
        scores = {"true_log_z": -9, "log_z_error": error, "wall_time": effort}
        return runs({"name": "smc", "effort": effort}, 0.01, **scores | more)

    vb = runs("vb-full", wall_time=0.5, true_log_z=-9, log_z_error=-2)
    lucky = rung(0.001, 0, odd={"log_z_error": 0.2, "bound_kl": 0.9})
    collapsed = rung(0.01, 0, odd={"alarms": ["collapsed"]})
    chain = runs("mala", 0.01, true_log_z=-9, log_z_error=0, wall_time=0.1, kl_time=2.9)
    (grid,) = board_of(vb, lucky, collapsed, rung(0.1, 0.3), rung(1, 0), chain).by_case
    assert column(grid, "time to match") == {
        "smc": "1 (0.1 s, effort 0.1)",
        "vb-full": "2 (≤0.5 s)",
        "mala": "(≤~3 s)",
    }
    assert column(grid, "time to converge") == {
        "smc": "1 (1 s, effort 1)",
        "mala": "2 (≤3 s)",
        "vb-full": "not reached",
    }


def test_a_budget_seed_with_a_vague_truth_has_no_say_in_convergence():
    sure = {"true_log_z": -9, "log_z_error": 0.01}
    vague = {"true_log_z_se": 0.5, "log_z_error": 0.4}
    fits = (runs(name, odd=vague, **sure) for name in ("smc", "smc-b"))
    board = board_of(*fits, budget_seeds=[3])
    assert places(board.by_case[0], "time to converge") == {"smc": "1=", "smc-b": "1="}


def test_streams_are_ranked_by_regret():
    regrets = {"ewa": 3.0, "sva": 5.0, "svb": 5.0}
    fits = (runs(name, extra={"metrics": {"regret": regrets[name]}}) for name in regrets)
    (grid,) = board_of(*fits).by_case
    assert grid.headings == ["regret"]
    assert column(grid, "regret") == {"ewa": "1 (3.000)", "sva": "2= (5.000)", "svb": "2= (5.000)"}


def test_a_table_says_why_seeds_on_one_test_set_give_no_ranks():
    case = {"first_rows": 100}
    fits = [record(name, seed, case) for name in ("smc", "vb-full") for seed in range(3)]
    (grid,) = board_of(fits).by_case
    assert (places(grid, "test risk"), "share one test set" in grid.caption) == ({}, True)


def test_times_never_pool_across_machines():
    faster = {"extra": {"hardware": HARDWARE | {"cores": 64}}, "wall_time": 0.01}
    (grid,) = board_of(runs("vb-full"), runs("smc", wall_time=2), runs("smc-b", **faster)).by_case
    assert places(grid, "time to match, machine A") == {"vb-full": "1", "smc": "2"}
    assert column(grid, "time to match, machine B")["smc-b"] == "(≤0.01 s)"
    assert set(places(grid, "test risk").values()) == {"1="}


def test_the_terminal_keeps_the_users_own_row():
    names = "smc", "mala", "nuts", "rwm", "emcee", "ula", "sgld"
    board = board_of(*(runs(name, 0.01, bound_kl=0.2) for name in names), runs("mine"))
    assert [row.label for row in board.brief().rows][6:] == ["mine"]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 6))
def test_ranks_follow_the_means_and_a_pair_is_split_as_by_students_test(seed, splits):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(size=(5, 1)), rng.lognormal(-1, 2, (5, 1)), (5, splits))
    entries = {str(k): Entry("", row.mean(), row[None]) for k, row in enumerate(values)}
    found = ranks(entries, overlap=0)
    in_order = [found[str(k)] for k in np.argsort(values.mean(axis=1))]
    assert in_order == sorted(in_order)
    pair = ranks({name: entries[name] for name in "01"}, overlap=0)
    assert (pair["0"] != pair["1"]) == (stats.ttest_rel(*values[:2]).pvalue < 0.05)


def test_a_bracket_whose_estimates_meet_by_luck_is_no_surer_than_its_case():
    def planted(seed, gap):
        ends = {"forward": -9, "backward": gap - 9, "low": -13, "high": gap - 5}
        yield record("probe", seed, **{f"bracket_{name}": end for name, end in ends.items()})
        yield record("smc", seed, log_z=-9)

    table = results_table([*planted(0, 0.0), *planted(1, 0.8), *planted(2, 9.0)])
    errors = table.query("backend == 'smc'")["true_log_z_se"]
    np.testing.assert_allclose(errors, [0.4 / 2**0.5, 0.4, np.nan])
