"""Plug-ins in single files, given with --plugin."""

import importlib.util
import sys
from pathlib import Path

from .registry import BrokenPlugin


def import_plugin(path: Path) -> None:
    name = f"bench_pacvb_plugin_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"The plug-in {path} is not a Python file.")
    sys.path.append(str(path.resolve().parent))  # for the helpers beside it
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"The plug-in {path} failed: {type(error).__name__}: {error}") from error
