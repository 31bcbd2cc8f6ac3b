"""An asv plug-in that stores a run in an existing environment under the checked-out commit.

Without `--set-commit-hash`, asv would measure such a run and then discard it.
"""

from argparse import Namespace
from pathlib import Path
from typing import Any


def setup() -> None:
    from asv.commands.run import Run
    from asv.environment import get_environments, is_existing_only

    run_from_conf_args = Run.run_from_conf_args

    def run_and_store(conf: Any, args: Namespace, **options: Any) -> Any:
        # A quick run is not meant to be kept, and an unpacked archive has no commit.
        can_be_stored = not args.quick and (Path(conf.repo) / ".git").exists()
        if can_be_stored and is_existing_only(get_environments(conf, args.env_spec, verbose=False)):
            args.set_commit_hash = args.set_commit_hash or "HEAD"
        return run_from_conf_args(conf, args, **options)

    Run.run_from_conf_args = staticmethod(run_and_store)  # asv offers no hook for its arguments
