"""The figures of docs/findings/results.md, a function for each section."""

import itertools

from bench_pacvb.report.over_seeds import has_alarm
from bench_pacvb.report.rates import slope_grids

from .page import Figure, Page
from .records import Case, Run, in_text

_SETS = "credit", "dna", "spect", "glass", "indian", "breast"
_FULL, _SMC = "vb-full (by cv)", "smc (by cv)"
_OF_THE_PAPER = "vb-diagonal (by cv)", _FULL, _SMC, "vb-isotropic (loss=hinge, by cv)", "svm-rbf"
_ERROR = "test_error_mean"


def quote(page: Page, run: Run) -> None:
    for section in (
        *(_paper, _ranking, _certificates, _networks, _kernels, _single_index, _rates),
        *(_matrices, _aggregation, _regression, _online),
    ):
        section(page, run)


def _halves(run: Run) -> dict[str, Case]:
    return {name: run.case("paper", f"on {name} .*test_fraction") for name in _SETS}


def largest_difference_in_error(run: Run) -> Figure:
    """Between VB and smc on the paper's data, in points."""
    excesses = [case.excess(_FULL, _SMC, _ERROR).mean() for case in _halves(run).values()]
    return Figure(100 * max(map(abs, excesses)), is_bound=True)


def _paper(page: Page, run: Run) -> None:
    cases = _halves(run)
    for name, case in cases.items():
        figures: list[Figure | float] = []
        for method in _OF_THE_PAPER:
            figures += [case.percent(method, _ERROR), 100 * case.of(method)[_ERROR].std()]
        rivals = [case.percent(method, _ERROR) for method in ("logistic", "constant")]
        page.row(f"`{name}`", *figures, *rivals)
    page.quote("differ by at most", largest_difference_in_error(run))
    bounds = [case.excess(_FULL, _SMC, "bound_kl").mean() for case in cases.values()]
    page.quote("is looser by", min(bounds), max(bounds))
    times = [cases["dna"].score(method, "wall_time") for method in _OF_THE_PAPER[:3]]
    page.quote("the median times on `dna` are", *times)
    for label, method in {
        "`vb-full`, 150 centres": "vb-full (model=kernel (centres=150), by cv, folds=3)",
        "hinge `vb-isotropic`, 300 centres": (
            "vb-isotropic (loss=hinge, model=kernel (centres=300), by cv)"
        ),
        "RBF SVM": "svm-rbf",
    }.items():
        own = [case.percent(method, _ERROR) for case in cases.values()]
        page.row(label, *own, sum(each.value for each in own) / len(own))
    for name in ("credit", "dna", "spect", "indian", "breast"):
        case = run.case("paper", f"on {name} .*first_rows")
        page.row(f"`{name}`", ..., *(case.percent(m, _ERROR) for m in (*_OF_THE_PAPER, "constant")))


def _ranking(page: Page, run: Run) -> None:
    page.quote("## Ranking")
    methods = {"`vb-full`": _FULL, "`smc`": "smc (effort=0.1, by cv)"}
    for label, method in (methods | {"logistic regression": "logistic"}).items():
        page.row(label, *(run.case("ranking", name).marked(method, "test_auc") for name in _SETS))


def _certificates(page: Page, run: Run) -> None:
    page.quote("## Certificates")
    usual = [run.case("certificates", f"{name}$") for name in ("breast", "spam")]
    more = [run.case("certificates", f"{name} .*prior_fraction") for name in ("breast", "spam")]
    for label, cases, method in [
        ("`vb-full`", usual, "vb-full (by theory)"),
        ("`vb-full`, hinge loss", usual, "vb-full (loss=hinge, by bound)"),
        *((f"`{name}`", usual, f"{name} (by bound)") for name in ("vb-full", "smc")),
        *(
            (f"`{name}`", cases, f"{name} (by bound, informed)")
            for cases in (usual, more)
            for name in ("vb-full", "smc")
        ),
    ]:
        page.row(label, *(case.marked(method, "bound_kl") for case in cases))
    spreads = [case.cells.groupby("method")["bound_kl"].std().max() for case in usual]
    page.quote("a standard deviation of up to", *spreads)
    gains = [case.excess("vb-full (by bound)", "smc (by bound)", "bound_kl") for case in usual]
    page.quote("is tighter than VB on", sum((each > 0).sum() for each in gains))
    holdouts = [case.score("vb-full (by bound)", "bound_holdout") for case in usual]
    page.quote("on the test rows is", *holdouts)


def _networks(page: Page, run: Run) -> None:
    page.quote("## Networks")
    digits = run.case("networks", r"digit.*hidden=\[32\]\), lam=")
    fashion = run.case("networks", "fashion.*lam_per_example")
    for case in (digits, fashion):
        scores = "bound_kl", "test_risk", "wall_time", "vb_gap"
        page.row("`vb-diagonal`", *(case.score("vb-diagonal", score) for score in scores))
        page.row("`smc`", *(case.score("smc", score) for score in scores[:3]))
    informed = run.case("networks", "fashion.*prior_fraction")
    tuned = "vb-diagonal (by bound, informed, lams=[2000.0, 8000.0])"
    page.row("`vb-diagonal`, tuned", *(informed.score(tuned, score) for score in scores[:3]))
    holdouts = [case.score("smc", "same_rows_bound") for case in (digits, fashion)]
    page.quote("of these certificates: it gives", *holdouts)
    page.quote("on the certified rows, which is", informed.score(tuned, "train_risk"))
    planted = run.case("networks", "planted")
    limits = [planted.score("smc", f"bracket_{end}") for end in ("low", "high")]
    vb = -planted.score("vb-diagonal", "free_energy").value
    page.quote("puts log Z between", *limits, planted.score("smc", "log_z"), vb)


def _kernels(page: Page, run: Run) -> None:
    page.quote("## Kernels")
    for name in ("ringnorm", "spam"):
        for label, pattern, aim in [
            ("centred", f"{name}(?!.*prior_fraction)", "by bound"),
            ("informed by half", f"{name}.*prior_fraction", "by bound, informed"),
        ]:
            case = run.case("kernels", pattern)
            page.row(label, *(case.marked(f"{m} ({aim})", "bound_kl") for m in ("vb-full", "smc")))
    for name, words in (("ringnorm", "The test error of `vb-full` is"), ("spam", "On `spam`")):
        case = run.case("kernels", f"{name}(?!.*prior_fraction)")
        page.quote(words, *(case.score(m, _ERROR) for m in ("vb-full (by bound)", "svm-rbf")))


def _single_index(page: Page, run: Run) -> None:
    page.quote("## The single index")
    smc, gaps, worst = "smc (effort=0.15)", [], 0.0
    for features, rows in itertools.product((10, 50), (50, 100)):
        figures = []
        for function in ("linear", "quadratic", "misspecified"):
            case = run.case("single-index", f"={features}, function={function}, rows={rows},")
            figures += [case.score(smc, "test_mse"), case.score(smc, "test_mse_draw")]
            figures.append(case.score("lasso", "test_mse"))
            gaps.append(case.score("vb-diagonal", "vb_gap").value)
            worst = max(worst, case.of("vb-diagonal")["test_mse"].max())
        page.row(f"{rows}, {features}", *figures)
    page.quote("has a mean gap of", min(gaps), max(gaps))
    page.quote("an error of up to", worst)


def _rates(page: Page, run: Run) -> None:
    page.quote("## Rates")
    (grid,) = slope_grids(run.table("rates"))
    slopes = {row.label: in_text(" ".join(row.values)) for row in grid.rows}
    page.row("√(nd)", *slopes["vb-full (by theory)"], *slopes["smc (effort=0.05, by theory)"])
    page.row("n/2", *slopes["vb-full"], *slopes["smc (effort=0.05)"])
    cells = run.table("rates").query("method == 'vb-full (by theory)'")
    means = cells.groupby("case")[["oracle_excess_risk", "excess_risk"]].mean()
    ratios = means["oracle_excess_risk"] / means["excess_risk"]
    page.quote("the oracle inequality is", ratios.min(), ratios.max())


def _matrices(page: Page, run: Run) -> None:
    page.quote("## Matrices")
    for label, pattern, score, samplers in [
        ("MovieLens", "movielens.*prior_saw_data", "test_rmse", ["gibbs"]),
        ("digits", r"digits \(offsets", "test_rmse", ["gibbs"]),
        ("one-bit digits, rank 5", "digits.*signs", _ERROR, ["mala"]),
        ("one-bit synthetic, rank 2", "entries=1500", _ERROR, ["nuts", "smc"]),
    ]:
        case = run.case("factorization", pattern)
        methods = case.cells.groupby("backend")["method"].first()
        backends = "vb-cavi", *samplers, "offsets", "mean"
        page.row(label, ..., *(case.marked(methods[name], score) for name in backends))
    informed = "vb-cavi (by bound, informed)"
    for label, pattern in {
        "9,000 ratings from 1 to 5, in 300 × 120 at rank 3": "entries=9000",
        "MovieLens": r"movielens.*prior_fraction=0\.5",
        "6,000 one-bit entries, in 100 × 60 at rank 2": r"signs.*prior_fraction=0\.5",
    }.items():
        case = run.case("factorization", pattern)
        scores = "bound_kl", "constant_risk", "same_rows_bound"
        page.row(label, *(case.score(informed, score) for score in scores))
    centred = run.case("factorization", "entries=9000").score("vb-cavi (tolerance=0.1)", "bound_kl")
    page.quote("would certify only", centred)


def _aggregation(page: Page, run: Run) -> None:
    stumps = [run.case("aggregation", name) for name in ("breast", "spam")]
    page.quote("a mean certificate of", *(c.score("exact (by bound)", "bound_kl") for c in stumps))
    ends = [run.case("aggregation", f"rows={rows},") for rows in (125, 8000)]
    for score in ("oracle_excess_risk", "excess_risk"):
        page.quote("falls from", *(case.score("exact (by theory)", score) for case in ends))


def _regression(page: Page, run: Run) -> None:
    page.quote("## Regression")
    for label, pattern in {
        "conjugate, n = 2,000, d = 200, λ = n/2": "rows=2500",
        "`communities`, Gaussian prior": r"communities \(prior_variance",
        "`communities`, sparse prior": r"communities \(prior=sparse",
    }.items():
        case = run.case("regression", pattern)
        page.row(label, *(case.score(method, "vb_gap") for method in ("vb-diagonal", "vb-full")))
    cells = run.table("regression").query("data == 'communities' and method != 'constant'")
    errors = cells.groupby(["case", "method"])["test_rmse"].mean()
    page.quote("have a test RMSE of", errors.min(), errors.max())
    case = run.case("regression", r"lam=50\.")
    methods = case.cells.groupby("backend")["method"].first()
    backends = "nuts", "mala", "ula", "smc", "vb-full", "vb-diagonal", "lasso", "ridge"
    page.row("Error", *(case.marked(methods[name], "estimation_error") for name in backends))
    cases = [run.case("regression", rf"lam={lam}\.") for lam in (6, 12, 25)]
    # The theorem is about an expectation, so these are means, where the report has medians.
    bounds = [case.of("vb-full")["in_sample_bound"].mean() for case in cases]
    page.row("The bound", *(Figure(bound, is_bound=True) for bound in bounds))
    for method in ("nuts (effort=0.25)", "vb-full", "vb-diagonal"):
        own = [case.of(method) for case in cases]
        errors = [Figure(each["in_sample_error"].mean(), has_alarm=has_alarm(each)) for each in own]
        page.row(f"`{method.split()[0]}`", *errors)
    fits = run.table("regression").query("family == 'VB'").dropna(subset="in_sample_bound")
    below = (fits["in_sample_error"] < fits["in_sample_bound"]).sum()
    page.quote("stays under it in", below, len(fits))


def _online(page: Page, run: Run) -> None:
    page.quote("## Online learning")
    cases = [run.case("online", pattern) for pattern in ("bike", r"nonzero=5, rows=5000\)")]
    for label, method in {
        "`ewa`": "ewa",
        "`vb-online`, full": "vb-online",
        "`vb-online`, diagonal": "vb-online (covariance=diagonal)",
        "`sva`": "sva",
        "`svb`": "svb",
    }.items():
        scores = "regret", "summed_delta", "regret_bound"
        page.row(label, *(case.score(method, score) for case in cases for score in scores))
    cases = [run.case("online", f"rows={rows}, checkpoints") for rows in (5000, 50000)]
    for method in ("sva", "svb"):
        costs = "ms_per_step", "state_bytes"
        page.row(f"`{method}`", *(case.score(method, cost) for cost in costs for case in cases))
