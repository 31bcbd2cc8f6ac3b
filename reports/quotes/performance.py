"""The figures of docs/findings/performance.md, from the speed suite."""

from bench_pacvb.report.intervals import cost_ratio
from bench_pacvb.report.machines import by_machine
from bench_pacvb.report.over_seeds import summarised
from bench_pacvb.report.speed.log_z import contests
from bench_pacvb.report.speed.targets import targets

from .page import Figure, Page
from .records import Run, in_text

# For each row of the page's tables of targets, in their order: words of the report's own row.
_AGAINST_PEERS = {
    "The error of `smc` on `dna`, in nats": ("dna", "root mean square error"),
    "The time of an untuned `smc-blackjax` on `dna`, over that of `smc`": ("untuned",),
    "The zero-one risk on `dna`, as a share of the float32 product rate": ("Zero-one risk",),
    "The time of L-BFGS over that of Gaussian VB, in our worst race": ("Gaussian VB to",),
    "The same for `vb-full` on `dna`": ("vb-full on dna to",),
    "The time of `advi` over that of `vb-full`, on `credit`": ("on credit", "advi"),
    "The same on `dna`, where `advi` stops short": ("on dna", "advi"),
}
_NETWORKS = {
    "A gradient on Fashion-MNIST, as a share of the float32 product rate": ("gradient on Fashion",),
    "The same on digits": ("gradient on digits",),
    "The time of blackjax over ours, to a certificate of 0.24": ("certificate of 0.24",),
    "The same for 0.22, from a fit on the principal axes": ("certificate of 0.22",),
}
_LARGE = {
    "classification, n = 10⁶, d = 50, by `vb-diagonal`": "vb-diagonal, classification",
    "ranking, n = 10⁵, d = 10, by `vb-sgd`": "vb-sgd, ranking",
    "the same by `smc`, with the steered kernel": "steered, ranking",
    "the same by `smc`, with the pCN kernel": "pcn, ranking",
    "10⁶ ratings in 6,300 × 3,500 at rank 10, by `vb-cavi`": "vb-cavi, factorization",
    "the same by `gibbs`": "gibbs, factorization",
}
_LATER = {
    "The time to match `vb-full`, over its time: classification on `breast`": ("match", "breast"),
    "The same on `credit`": ("match", "credit"),
    "The same for ranking on `glass`": ("match", "glass"),
    "The time at n = 10⁶ and d = 10, over that at n = 10⁵": ("smc, n = 1,000,000",),
    "`smc` on `dna`, with its VB start and its pilot": ("on two", "dna"),
    "`smc` on ranking, with 1,840 rows of `spam`": ("on two", "ranking"),
    "`smc` on a network, with Fashion-MNIST": ("on two", "fashion"),
    "`vb-cavi` on 800,000 ratings": ("on two", "vb-cavi"),
    "`gibbs` on the same": ("on two", "gibbs"),
    "The time of `problem.risk(θ)` over plain NumPy's, for the worst risk": ("risk of one θ",),
    "Peak GB for a sparse 20,000 × 50,000 table, from SciPy": ("from SciPy",),
    "The same from a LIBSVM file": ("from LIBSVM",),
    "MB that a new shape adds to a process, after the first 60": ("shapes in one process",),
}


def quote(page: Page, run: Run) -> None:
    table = run.sections["speed"].table
    judged = [
        target
        for _, cells in by_machine(table, table)
        for target in targets(cells)
        if target.is_met is not None
    ]

    def measured(*words: str) -> list:
        """The figure, its interval if it has one, its target, and whether it meets that."""
        (target,) = (each for each in judged if all(w.lower() in each.what.lower() for w in words))
        value, *interval = in_text(target.measured)
        figure = Figure(value, has_alarm=target.has_alarm)
        return [figure, *interval, *in_text(target.goal), target.is_met]

    for contest in contests(table):
        peer, ours = contest.best_peer, contest.ours
        if peer is None or ours is None:
            raise LookupError(f"The race on {contest.name} lacks one of its sides.")
        sides = [(summarised(own, "log_z_error"), own["cpu_time"].mean()) for own in (peer, ours)]
        *_, goal, is_met = measured(f"on {contest.name}", "cost of log Z")
        gain = cost_ratio(peer, ours)
        page.row(f"`{contest.name}`", ..., ..., *sides[0], *sides[1], *gain, goal, is_met)
    for label, words in (_AGAINST_PEERS | _NETWORKS).items():
        page.row(label, *measured(*words))
    for label, fit in _LARGE.items():
        page.row(label, measured(fit, "peak GB")[0].value, *measured(fit, "an iteration"))
    _scaling(page, run)
    for label, words in _LATER.items():
        page.row(label, *measured(*words))


def _scaling(page: Page, run: Run) -> None:
    sizes = [(10**power, 10) for power in (3, 4, 5, 6)] + [(10**4, 100), (10**4, 1000)]
    for rows, features in sizes:
        case = run.case("speed", f"features={features}, flip=0.0, rows={rows * 5 // 4},")
        times = [case.score(method, "wall_time") for method in ("smc", "vb-full", "vb-diagonal")]
        page.row(f"{rows:,} | {features:,}", *times)
