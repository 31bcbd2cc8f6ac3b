"""Plug-ins in single files, given with --plugin."""

import importlib.util
import sys
from pathlib import Path

from .registry import BrokenPlugin

_PREFIX = "bench_pacvb_plugin_"


def imported_plugins() -> list[Path]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_PREFIX)]
    return [Path(str(module.__file__)) for module in modules]


def import_plugin(path: Path) -> None:
    name = f"{_PREFIX}{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"The plug-in {path} is not a Python file.")
    sys.path.append(str(path.resolve().parent))  # for the helpers beside it
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"The plug-in {path} failed: {type(error).__name__}: {error}") from error
