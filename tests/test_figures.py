"""What the figures say, read back from their lines and bars."""

import inspect
import io
import itertools
import typing

import made_up
import numpy as np
import pytest
from made_up import record
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.references import references
from bench_pacvb.references.truth import truth_of
from bench_pacvb.report.plots.canvas import PaperFigure, house_style
from bench_pacvb.report.plots.looks import backend_looks, method_looks
from bench_pacvb.report.plots.panel_axes import ticks_of
from bench_pacvb.report.results import results_table
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import FigureName, Suite


def table_of(records):
    return results_table(list(records))


def curves(axes):
    return [line.get_xydata() for line in axes.get_lines()]


def has_curve(axes, points):
    wanted = np.array(points, dtype=float)
    return any(
        curve.shape == wanted.shape and np.allclose(curve, wanted, equal_nan=True)
        for curve in curves(axes)
    )


def test_a_suite_can_name_every_public_figure():
    own = [name for name, item in vars(bp.figures).items() if inspect.getmodule(item) is bp.figures]
    assert {name for name in own if not name.startswith("_")} == set(typing.get_args(FigureName))


def test_the_pareto_front_skips_what_is_beaten_and_what_worked_on_some_seeds_only():
    lucky = [
        record("rwm", 0, predictive_error=1e-4, wall_time=0.01),
        record("rwm", 1, None, "failed"),
    ]
    figure = bp.figures.error_against_time(table_of([*made_up.efforts(), *lucky]))
    (axes,) = figure.axes
    assert has_curve(axes, [(0.1, 0.05), (0.5, 0.02), (10, 0.01), (20, 0.01)])
    assert has_curve(axes, [(1, 0.08), (10, 0.01)])
    assert figure.get_figwidth() <= 3.5


@pytest.mark.parametrize(
    ("error", "own"),
    [
        ("log_z_error", "true_log_z_se"),
        ("risk_error", "true_fitted_risk_se"),
        ("predictive_error", "true_predictive_se"),
    ],
)
def test_a_reference_has_its_own_error_as_a_floor_and_an_exact_truth_has_none(error, own):
    fits = [("smc", 0, 0.01), ("emcee", 0, 0.01), ("smc", 1, 0.07)]
    records = [record(name, seed, **{error: 0.1, own: value}) for name, seed, value in fits]
    records.append(record("smc", 0, {"data": "solved"}, **{error: 0.1, own: 0}))
    figure = bp.figures.error_against_time(table_of(records), error)
    assert [floors(axes) for axes in figure.axes] == [[pytest.approx(0.05)], []]
    assert figure.axes[0].get_ylim()[0] < 0.05
    assert "the reference's own error" in [text.get_text() for text in figure.legends[0].texts]


def floors(axes):
    return [line.get_ydata()[0] for line in axes.lines if "reference" in line.get_label()]


def test_an_early_record_gets_the_floor_of_its_bundled_reference():
    truth = truth_of(references()["credit/classification/zero-one"].build())
    early = record(
        "smc", predictive_error=0.1, true_log_z=truth.log_z, true_log_z_se=truth.log_z_error
    )
    (axes,) = bp.figures.error_against_time(table_of([early])).axes
    assert floors(axes) == [pytest.approx(truth.predictive_error)]


def test_certified_estimated_and_vacuous_bounds_look_different():
    records = [record("smc"), record("emcee"), record("vb-full", bound_kl=1.0)]
    (axes,) = bp.figures.bound_parts(table_of(records)).axes
    risks, complexities = axes.patches[::2], axes.patches[1::2]
    assert [bar.get_width() for bar in risks] == pytest.approx([0.1] * 3)
    assert [bar.get_x() + bar.get_width() for bar in complexities] == pytest.approx([0.2, 0.2, 1])
    assert len({bar.get_hatch() for bar in complexities}) == 3
    assert [text.get_text() for text in axes.texts] == ["0.200", "~0.200", "vacuous"]

    (axes,) = bp.figures.along_lambda(table_of(made_up.lams())).axes
    points = {
        tuple(line.get_xydata()[0]): (line.get_marker(), line.get_markerfacecolor() == "white")
        for line in axes.get_lines()
        if len(line.get_xydata()) == 1
    }
    assert [points[100, 0.25], points[100, 0.225], points[1000, 1]] == [
        ("o", False),
        ("P", True),
        ("x", False),
    ]


@pytest.mark.parametrize("name", ["scaling", "vb_gap", "rates", "chart", "along_lambda"])
def test_an_alarm_follows_its_number_into_a_figure(name):
    def flags(alarms):
        changes = {"alarms": alarms, "charts": {"Δ": {"step": [1, 2], "Δ": [3, 4]}}}
        records = made_up.lams() if name == "along_lambda" else made_up.sizes()
        table = table_of(each.model_copy(update=changes) for each in records)
        figure = getattr(bp.figures, name)(table, *["Δ"] * (name == "chart"))
        return any("!" in text.get_text() for text in figure.axes[0].texts)

    assert (flags(["stuck"]), flags([])) == (True, False)


def test_a_bound_that_a_constant_beats_is_marked_in_the_figures():
    figure = bp.figures.bound_parts(table_of([record("smc", bound_kl=0.4501)]))
    assert [text.get_text() for text in figure.axes[0].texts] == ["0.451†"]
    assert any("†" in text.get_text() for text in figure.legends[0].texts)
    (axes,) = bp.figures.along_lambda(table_of(made_up.lams())).axes
    assert {text.xy for text in axes.texts} == {(10, 0.5), (10, 0.45), (1000, 0.9)}


def test_scaling_shows_where_a_sampler_gives_out():
    table = table_of(made_up.sizes())
    by_rows, by_features = bp.figures.scaling(table).axes
    assert has_curve(by_rows, [(400, 2.5), (4000, 25), (40000, np.nan)])
    assert has_curve(by_features, [(5, 2.5), (50, 25), (500, np.nan)])
    for axes, status, size in [(by_rows, "timeout", 40000), (by_features, "skipped", 500)]:
        strip, label = list(ticks_of(axes.yaxis).items())[-1]
        assert label == status
        assert has_curve(axes, [(size, strip)])
    assert has_curve(bp.figures.vb_gap(table).axes[0], [(5, 4), (50, 49)])


def test_networks_are_drawn_against_their_width_and_their_depth():
    def cells(hidden, **settings):
        model = {"name": "network", "hidden": hidden, **settings}
        case = {"problem": "classification", "data": "breast", "options": {"model": model}}
        size, units = {"width": hidden[0], "depth": len(hidden)}, sum(hidden)
        yield record("vb-diagonal", case=case, bound_kl=units / 100, free_energy=10 * units, **size)
        yield record("smc", case=case, bound_kl=units / 200, log_z=-units, **size)

    shapes = [cells([4]), cells([8]), cells([8, 8]), cells([16], gain=3.0)]
    figure = bp.figures.network_size(table_of(each for shape in shapes for each in shape))
    by_width, gap_by_width, by_depth, gap_by_depth = figure.axes
    assert has_curve(by_width, [(4, 0.04), (8, 0.08)])
    assert has_curve(by_width, [(4, 0.02), (8, 0.04)])
    assert has_curve(gap_by_width, [(4, 36), (8, 72)])
    assert has_curve(by_depth, [(1, 0.08), (2, 0.16)])
    assert has_curve(gap_by_depth, [(1, 72), (2, 144)])


def test_a_logarithmic_axis_has_two_numbers_to_read_it_by(rng):
    for start, decades in rng.uniform([-3, 0.8], [3, 3], (40, 2)):
        axes = PaperFigure().add_panel(1, 1, "")
        axes.plot([10**start, 10 ** (start + decades)])
        axes.logarithmic("y")
        low, high = axes.get_ylim()
        assert sum(low <= tick <= high for tick in axes.get_yticks()) >= 2


def test_the_rate_that_is_drawn_has_the_slope_that_is_stated():
    """One wild seed at one size bends the arithmetic mean away from the fit."""
    excess = {100: [0.1, 0.1], 1000: [0.01, 0.01], 10000: [1e-1, 1e-5]}
    records = [
        record("smc", seed, {"data_options": {"rows": rows}}, examples=rows, excess_risk=value)
        for rows, values in excess.items()
        for seed, value in enumerate(values)
    ]
    assert has_curve(bp.figures.rates(table_of(records)).axes[0], [(n, 10 / n) for n in excess])


def test_a_chart_keeps_a_small_curve_visible_beside_a_large_one():
    lines = {"sva": [0, 5, 10], "vb-online": [0, 0.001, 0.002], "ewa": [0, 0, 0]}
    records = [
        record(name, extra={"charts": {"Δ": {"step": [1, 2, 3], "Δ": line}}})
        for name, line in lines.items()
    ]
    (axes,) = bp.figures.chart(table_of(records), "Δ").axes
    zero, small, large = axes.transData.transform([(3, 0), (3, 0.002), (3, 10)])[:, 1]
    assert small - zero > 0.15 * (large - zero)


def test_the_status_grid_gives_each_reason():
    records = [record("smc", alarms=["stuck"]), record("vb-full"), record("emcee")]
    records += [
        record("emcee", 1, None, "failed", "ran dry"),
        record("nuts", 0, None, "skipped", "flat"),
    ]
    figure = bp.figures.status_grid(table_of(records))
    (axes,) = figure.axes
    names = [label.get_text() for label in axes.get_xticklabels()]
    squares = {names[text.get_position()[0]]: text.get_text() for text in axes.texts}
    assert squares == {"smc": "!", "emcee": "F1\n1/2", "nuts": "S2", "vb-full": "✓"}
    assert "F1 failed: ran dry\nS2 skipped: flat" in figure.texts[0].get_text()


def looks_of(methods):
    table = table_of(map(record, methods))
    return method_looks(table, "method", backend_looks([table]))


def test_a_backend_keeps_its_look_and_shares_it_with_none():
    plug_ins = [f"plug-in {number}" for number in range(30)]
    online = {"ewa", "vb-online", "sva", "svb"}
    offline = sorted(set(bp.backends()) - online)
    for names in (offline + plug_ins[:12], online, plug_ins):
        colours, markers, _ = zip(*looks_of(names).values(), strict=True)
        assert len(set(colours)) == len(set(markers)) == len(names)
    variants = [{"name": "nuts", "effort": effort} for effort in range(2, 9)]
    looks = looks_of([*bp.backends(), *plug_ins, *variants])
    assert len({look[:2] for look in looks.values()}) == len(bp.backends()) + 37
    for name in ("nuts", "plug-in 0"):
        assert looks_of([name])[name] == looks[name]


@pytest.mark.parametrize("name", ["error_against_time", "bound_parts", "status_grid"])
def test_thirty_backends_leave_room_for_the_axes_and_no_texts_overlap(name):
    names = [f"chain-{k}" for k in range(28)] + ["W" * 60, "a long name, with settings=12 " * 2]
    records = [
        record(each, wall_time=2.0**k, predictive_error=1 / (k + 1)) for k, each in enumerate(names)
    ]
    figure = getattr(bp.figures, name)(table_of(records))
    with house_style():
        FigureCanvasAgg(figure).draw()
        (axes,) = figure.axes
        texts = [axes.xaxis.label, axes.yaxis.label, *axes.texts, *figure.texts]
        texts += [text for legend in figure.legends for text in legend.texts]
        for axis in (axes.xaxis, axes.yaxis):
            shown = set(ticks_of(axis).values())
            texts += [label for label in axis.get_ticklabels() if label.get_text() in shown]
        boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert len(boxes) > 30
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert axes.bbox.width / figure.dpi > 1.3


def test_a_tooltip_has_the_marks_and_the_error_that_the_axis_cannot_show():
    records = [record("emcee", bound_kl=0.4501, predictive_error=3e-9, alarms=["stuck"])]
    records += [record("emcee", 1, None, "failed"), record("smc"), record("smc", 1)]
    row, _ = sorted(bp.figures.bound_parts(table_of(records)).axes[0].tips)
    assert (row.method, row.values["kl bound"]) == ("emcee", "~0.451†*")
    (point,) = bp.figures.error_against_time(table_of(records)).axes[0].tips
    assert (point.values["error in predictions"], point.values["! alarm"]) == ("3e-09*", "stuck")


def test_a_networks_estimated_bound_is_not_drawn_as_a_certificate():
    def network(name, width):
        case = {"data": "breast", "options": {"model": {"name": "network", "hidden": [width]}}}
        return record(name, case=case, width=width, depth=1)

    records = [network(name, width) for name in ("smc", "emcee") for width in (2, 4)]
    (axes,) = bp.figures.network_size(table_of(records)).axes
    hollow = [axes.owners[line] for line in axes.lines if line.get_markerfacecolor() == "white"]
    assert hollow == ["emcee", "emcee"]


def test_a_record_of_the_plane_holds_the_conjugate_density_and_draws_from_it(rng):
    X = rng.normal(size=(50, 2)) * [1, 3]
    bp.register_dataset("two")(lambda: bp.Dataset(X, X @ [1, -1], is_prepared=True))
    case = {"problem": "regression", "data": "two", "lam": 5, "first_rows": 40}
    records = [
        run_cell(*c) for c in Suite(backends=["exact"], baselines=False, cases=[case]).cells()
    ]
    series, moments = records[0].series, 2 * 5 * X[:40].T @ X[:40] / 40
    covariance = np.linalg.inv(np.eye(2) + moments)
    truth = stats.multivariate_normal(covariance @ moments @ [1, -1], covariance)
    density = truth.pdf(np.dstack(np.meshgrid(series["density_x"], series["density_y"]))).ravel()
    np.testing.assert_allclose(series["density"], density / density.max(), atol=0.01)
    draws = np.column_stack([series["draws_x"], series["draws_y"]])
    marginal = stats.norm(truth.mean[1], covariance[1, 1] ** 0.5)
    assert stats.kstest(draws[:, 1], marginal.cdf).pvalue > 1e-3
    assert has_curve(bp.figures.posterior_2d(results_table(records)).axes[0], draws)


def test_a_saved_figure_has_no_type_3_font():
    stream = io.BytesIO()
    bp.figures.risk(table_of([record("$\\bad{$ 名")])).savefig(stream, format="pdf")
    assert b"/Type3" not in stream.getvalue()


def test_a_figure_says_what_it_lacks():
    table = table_of([record("smc", status="failed", reason="broke")])
    for name in set(bp.figures.__all__) - {"status_grid", "chart", "users_score"}:
        with pytest.raises(ValueError, match="This figure needs"):
            getattr(bp.figures, name)(table)
    with pytest.raises(ValueError, match="This lacks machine"):
        bp.figures.risk(table.drop(columns="machine"))
    with pytest.raises(ValueError, match="Did you mean 'log_z_error'"):
        bp.figures.error_against_time(table, "logz_error")
