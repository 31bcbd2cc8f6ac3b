"""The command that lists the registered parts."""

from ..core.registry import BrokenPlugin
from .common import Plugins, command, console


def list_names(plugins: Plugins = None) -> None:
    """List all that has a name: backends, problems and their parts, data, scores and suites."""
    with command(plugins):
        from ..bounds.bundled import BUNDLED
        from ..bounds.registry import BOUNDS
        from ..core.backend import BACKENDS
        from ..core.metrics import METRICS
        from ..core.problem import PROBLEMS
        from ..data.dataset import DATASETS
        from ..losses.base import LOSSES
        from ..models.base import MODELS
        from ..priors.base import PRIORS
        from ..runner.suite import load_suite, suite_names

        out = console()
        for registry in (BACKENDS, PROBLEMS, MODELS, LOSSES, PRIORS, DATASETS, BOUNDS, METRICS):
            heading = "Losses" if registry is LOSSES else f"{registry.kind.capitalize()}s"
            out.print(heading, style="bold")
            for name in registry.names():
                try:
                    summary = (registry.get(name).__doc__ or "").strip().partition("\n")[0]
                except BrokenPlugin as error:
                    summary = str(error)
                if registry is BOUNDS and name not in BUNDLED:
                    summary = f"A user's. {summary}"
                out.print(f"  {name:<17} {summary}")
        out.print("Suites", style="bold")
        for name in suite_names():
            out.print(f"  {name:<17} {load_suite(name).title}")
