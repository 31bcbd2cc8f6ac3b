"""`smc` from the fit of a backend that it names, and from any law with a density."""

from dataclasses import replace

from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import ConjugateBlocks, Factorised, FreshDraws, Posterior

from ..starts import gaussian_fit
from ..tempering.plans import Plan, usual_plan
from ..tempering.request import Request
from .density_path import DefendedLaw, DensityPath
from .leapfrog import LeapfrogPath
from .long_ladder import long_plan


def with_named_start(run: Request) -> Request:
    """A backend that `start` names is fitted first, since the type of its fit decides the route."""
    if (name := run.starting_backend) is not None:
        if run.init is not None:
            raise ValueError(f"This run starts from a fit of {name}, so it takes no init.")
        if name == "vb-full":
            return replace(run, start="vb", init=gaussian_fit(run.problem, run.seed))
        run = replace(run, start="vb", init=bp.fit(run.problem, name, seed=run.seed))
    if isinstance(run.init, FreshDraws) and isinstance(run.init.law, bp.Gaussian):
        return replace(run, init=run.init.law)
    return run


def suits_density(run: Request) -> bool:
    """Normals have faster paths, and so has a `vb-cavi` fit of a matrix."""
    if run.init is None or run.kernel == "coordinate" or not run.problem.offers(bp.Continuous):
        return False
    law = _law_of(run.init)
    has_own_path = Factorised if run.problem.offers(ConjugateBlocks) else bp.Gaussian
    return law.has_density and not isinstance(law, has_own_path)


def density_plan(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    assert start is not None
    mixture, particles = DefendedLaw(_law_of(start), rng), run.usual_particles
    from_normal = LeapfrogPath(run.problem, particles, mixture.normal, run.kernel)
    return usual_plan(run.problem, DensityPath(run.problem, mixture, from_normal), particles, rng)


def long_density_plan(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    """A long ladder's pilot is so rough that the normal's path can stand in there."""
    assert start is not None
    mixture = DefendedLaw(_law_of(start), rng)
    particles = run.particles and run.scaled(run.particles)
    plan = long_plan(run.problem, mixture.normal, run.effort, particles, rng)
    return plan._replace(path=DensityPath(run.problem, mixture, plan.path))


def _law_of(fit: Posterior) -> Posterior:
    return fit.law if isinstance(fit, FreshDraws) else fit
