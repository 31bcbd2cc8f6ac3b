"""Tune the peers of the speed suite, by successive halving on seeds that no report uses.

    python reports/peers.py breast credit dna spect communities glass digits

For each case it prints each family's best settings. Every run is kept in reports/peers.jsonl, so a
second call resumes, or only prints.
"""

import itertools
import json
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Differentiable, Diverged
from bench_pacvb.references.truth import truth_of
from bench_pacvb.runner.probes.log_z_cases import raced_problems
from bench_pacvb.runner.timing import timed

RUNS = Path(__file__).with_suffix(".jsonl")
FIRST_SEED = 5000
# A family whose best costs this many times the best of all is tuned no further.
HOPELESS = 30
KEPT_ONE_IN = 3
# In nats.
FAR_OFF = 2


class Grid(NamedTuple):
    #: Each candidate's `moves` are set so that a run takes about this much CPU time.
    seconds: float
    #: How many seeds the survivors have after each round.
    seeds: tuple[int, ...]
    particles: int
    #: Pairs of a start and a covariance, the likeliest first. Each costs blackjax a compilation
    #: for each kernel, so only `particles` tries them all.
    for_blackjax: tuple[str, ...]
    others: tuple[str, ...]
    #: dynesty's starts. It is too slow for the cases that have none.
    for_dynesty: tuple[str, ...] = ()
    #: blackjax's families that are not worth their compilation here.
    without: tuple[str, ...] = ()


FROM_VB = ("vb start", "vb diagonal")
LESSER = ("independent", "waste-free")  # `particles` stands for both
GRIDS = {
    "breast": Grid(0.06, (4, 12, 36), 4000, ("vb full", "prior full"), FROM_VB, ("vb", "prior")),
    "credit": Grid(0.4, (2, 6, 12), 1000, (*FROM_VB, "prior full"), ("vb full",), ("vb",)),
    "dna": Grid(0.7, (1, 3, 7), 250, FROM_VB[:1], FROM_VB[1:], ("vb",)),
    "spect": Grid(0.15, (2, 6, 12), 250, FROM_VB[:1], ("vb full", "prior full"), without=LESSER),
    "communities": Grid(0.12, (3, 8, 16), 2000, FROM_VB, ("vb full",), without=("waste-free",)),
    "glass": Grid(0.5, (2, 5, 9), 500, ("prior full", "prior diagonal"), (), without=LESSER),
    "digits": Grid(
        0.5, (2, 4, 8), 250, ("centred diagonal",), (), without=(*LESSER, "random-walk")
    ),
}


def crossed(**choices):
    return [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]


def candidates(grid, problem):
    """The family, the backend and the settings of each."""
    acceptances = [0.55, 0.8] if problem.offers(Differentiable) else [0.25, 0.5]
    for number, pair in enumerate(grid.for_blackjax + grid.others):
        shape = dict(zip(("start", "covariance"), pair.split(), strict=True))
        shares = [0.5, 0.8, 0.95] if number == 0 else [0.8]
        lengths = [1, 3, 8] if number == 0 else [4]
        chains = [max(grid.particles // 4, problem.dimension + 1)]
        tried = crossed(kernel=["random-walk", "independent"], chains=chains, target_ess=shares)
        if number == 0 and shape["start"] == "vb":  # one stage: plain importance sampling
            tried += crossed(chains=chains, target_ess=[1e-6], widening=[0.1, 0.5, 1.5, 4.0])
        yield from (("particles", "smc-particles", shape | each) for each in tried)
        if pair not in grid.for_blackjax:
            continue
        shape |= {"precision": "float32"}
        kernels = {
            "random-walk": crossed(target_ess=shares, target_acceptance=[None, 0.25]),
            "independent": crossed(target_ess=shares),
            "gradient": crossed(
                target_ess=shares[-2:], leapfrog_steps=lengths, target_acceptance=acceptances
            ),
        }
        for kernel, tried in kernels.items():
            common = shape | {"kernel": kernel, "particles": grid.particles}
            yield from ((kernel, "smc-blackjax", common | each) for each in tried)
        # Its moves fix the shapes of compiled code, so they are not fitted to the time.
        for each in crossed(chains=chains, moves=[50], target_ess=shares):
            yield "waste-free", "smc-waste-free", shape | each
    walks = crossed(sample=["rwalk"], moves=[5, 20] if problem.dimension < 100 else [5])
    if problem.dimension <= 10:
        walks += [{"sample": "unif"}, {"sample": "rslice", "moves": 3}]
    for start, each in itertools.product(grid.for_dynesty, walks):
        if start == "vb" or each["sample"] == "rwalk":
            yield (
                "dynesty",
                "dynesty",
                {"start": start, "bound": "single", "live_points": 100} | each,
            )


class Trials:
    def __init__(self, case, problem):
        self._case, self._problem, self._truth = case, problem, truth_of(problem).log_z
        lines = RUNS.read_text("utf-8").splitlines() if RUNS.exists() else []
        self._known = {json.dumps(each[:4]): each[4:] for each in map(json.loads, lines)}

    def run(self, backend, settings, number):
        """The error in log Z and the CPU seconds, without compilation."""
        asked = [self._case, backend, settings, FIRST_SEED + number]
        if (key := json.dumps(asked)) not in self._known:
            with timed() as timing:
                try:
                    fit = bp.fit(self._problem, backend, seed=asked[-1], **settings)
                    log_z = round(-fit.free_energy, 4)
                except Diverged:
                    log_z = None
            self._known[key] = [log_z, round(timing.cpu, 4)]
            with RUNS.open("a", encoding="utf-8") as file:
                print(json.dumps(asked + self._known[key]), file=file)
        log_z, seconds = self._known[key]
        return math.inf if log_z is None else log_z - self._truth, seconds

    def sized(self, backend, settings, seconds):
        """With the moves that take about so long, or None if even one takes far longer."""
        if backend not in ("smc-blackjax", "smc-particles"):
            return settings
        moves = 2 if backend == "smc-blackjax" else 8
        for _ in range(3):
            taken = self.run(backend, settings | {"moves": moves}, 0)[1]
            wanted = max(1, round(moves * seconds / taken))
            if wanted == moves or 0.65 < wanted / moves < 1.6:
                break
            moves = wanted
        return None if taken > 4 * seconds else settings | {"moves": moves}

    def score(self, backend, settings, seeds):
        """The cost, the mean error, its root mean square, the seconds, and the seeds."""
        errors, seconds = np.array([self.run(backend, settings, n) for n in range(seeds)]).T
        square, usual = np.mean(errors**2), np.median(seconds)  # the first run warms the caches
        return square * usual, errors.mean(), square**0.5, usual, seeds


def tune(case, problem):
    grid, trials, families = GRIDS[case], Trials(case, problem), defaultdict(list)
    for family, backend, settings in candidates(grid, problem):
        if family in grid.without:
            continue
        if sized := trials.sized(backend, settings, grid.seconds):
            families[family].append((backend, sized))
    print(f"{case}: {sum(map(len, families.values()))} candidates")
    for members in families.values():  # one run shows those that are many nats off
        misses = [trials.score(*each, 1)[2] for each in members]
        limit = max(FAR_OFF, 2 * min(misses))
        members[:] = [each for each, miss in zip(members, misses, strict=True) if miss <= limit]
    ranked = {}
    for seeds in grid.seeds:
        for family, members in families.items():
            count = math.ceil(seeds / 2) if family == "dynesty" else seeds
            scored = [(trials.score(*each, count), each) for each in members]
            ranked[family] = sorted(scored, key=lambda pair: pair[0])
        best = min(own[0][0][0] for own in ranked.values())
        # The first round is too noisy to judge a family by, unless it is nats off.
        families = {
            family: [each for _, each in own[: math.ceil(len(own) / KEPT_ONE_IN)]]
            for family, own in ranked.items()
            if own[0][0][0] < HOPELESS * best or (seeds == grid.seeds[0] and own[0][0][2] < 1)
        }
    for family, own in sorted(ranked.items(), key=lambda pair: pair[1][0][0]):
        for figures, (backend, settings) in own[:3]:
            text = "cost {:.1e}, bias {:+.3f}, RMS {:.3f}, {:.2f} s, {} seeds".format(*figures)
            print(f"  {family}: {text}: {backend} {json.dumps(settings)}")


if __name__ == "__main__":
    problems = raced_problems()
    for name in sys.argv[1:]:
        tune(name, problems[name])
