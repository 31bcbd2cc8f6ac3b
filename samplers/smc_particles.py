"""`smc-particles`: the waste-free adaptive tempering of the library `particles`, in NumPy.

It adapts on its own particles, so its log Z is only an estimate.

Chopin and Papaspiliopoulos (2020), An introduction to sequential Monte Carlo; Dau and Chopin
(2022), JRSS B 84.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import random_stream, scaled, setting, tracked

from .libraries.peers import MOST_STAGES, TemperingPeer, stalled
from .tempering.population import ancestor_ess

with suppress(ModuleNotFoundError):  # `refusal` says so. Imported in `fit`, it would be timed.
    import particles

    from .libraries.particles_parts import Bridge, Move, Tempering


@dataclass(frozen=True)
class ParticlesSMC(TemperingPeer):
    """Waste-free SMC by `particles`.

    Parameters
    ----------
    chains
        How many particles each stage resamples. It keeps chains × (moves + 1).
    moves
        Each chain's steps. Effort multiplies them.
    kernel
        "independent" proposes from the normal with the particles' moments.
    """

    library = "particles"

    chains: int = setting(200, least=2)
    moves: int = setting(100)
    kernel: Literal["random-walk", "independent"] = setting("random-walk")

    def memory(self, problem: bp.Problem, effort: float) -> float:
        count, dimension = self.chains * (scaled(self.moves, effort) + 1), problem.dimension
        return 8.0 * (6 * count * (dimension + 3) + 4 * dimension**2)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        rng, start = random_stream(seed, "smc-particles"), self.starting_normal(problem, seed)
        length = scaled(self.moves, effort) + 1
        move = Move(self.kernel, self.covariance, self.target_acceptance, rng)
        tempering = Tempering(Bridge(problem, start, rng), move, length, self.target_ess)
        run = particles.SMC(fk=tempering, N=self.chains, collect="off")
        ancestors = np.arange(self.chains * length)
        with _global_stream(rng):
            try:
                for stage, _ in enumerate(tracked(run, "stages"), 1):
                    if run.A is not None:  # the particles are all chains' first states, and so on
                        ancestors = np.tile(ancestors[run.A], length)
                    if stage > MOST_STAGES:
                        raise FloatingPointError
            except FloatingPointError:
                beta = run.X.shared["exponents"][-1]
                raise stalled("particles", beta, run.X.theta, start) from None
        diagnostics = {"ancestor_ess": ancestor_ess(ancestors, run.W), "stages": run.t}
        if acceptances := run.X.shared.get("acc_rates"):
            diagnostics["acceptance"] = float(np.mean(acceptances))
        theta = run.X.theta if start is None else start.from_white(run.X.theta)
        return bp.Particles(problem, theta, run.wgts.lw, log_z=run.logLt, diagnostics=diagnostics)


@contextmanager
def _global_stream(rng: np.random.Generator) -> Iterator[None]:
    """The library resamples and accepts by NumPy's global stream, which the user gets back."""
    users = np.random.get_bit_generator()  # type: ignore[attr-defined]  # the stubs omit both
    np.random.set_bit_generator(rng.bit_generator)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        np.random.set_bit_generator(users)  # type: ignore[attr-defined]
