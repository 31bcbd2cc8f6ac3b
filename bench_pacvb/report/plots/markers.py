"""Markers with outlines that differ enough to be told apart at five points, in grey."""

from collections.abc import Mapping

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

Marker = str | Path


def _polygon(*corners: tuple[float, float]) -> Path:
    return Path([*corners, corners[0]], closed=True)


def _turned(shape: Path, *names: str) -> dict[str, Path]:
    """Each name gets the shape a quarter turn further anticlockwise."""
    return {
        name: shape.transformed(Affine2D().rotate_deg(90 * quarters))
        for quarters, name in enumerate(names)
    }


def _directions(name: str) -> list[str]:
    return [f"{name} {direction}" for direction in ("up", "left", "down", "right")]


_HOURGLASS = _polygon((-1, -1), (1, -1), (-1, 1), (1, 1))
_BAR = _polygon((-1, -0.38), (1, -0.38), (1, 0.38), (-1, 0.38))
_SLASH = _polygon((-1, -1), (-0.1, -1), (1, 1), (0.1, 1))
_LOZENGE = _polygon((0, 1), (-0.5, 0), (0, -1), (0.5, 0))
_CORNER = _polygon((-1, 1), (-1, -1), (1, 1))
_CHEVRON = _polygon((0, 0.9), (-1, -0.3), (-1, -1), (0, -0.1), (1, -1), (1, -0.3))
_HOOK = _polygon((-1, 1), (-1, -1), (-0.3, -1), (-0.3, 0.3), (1, 0.3), (1, 1))
_TEE = _polygon(
    (-1, 1), (-1, 0.35), (-0.33, 0.35), (-0.33, -1), (0.33, -1), (0.33, 0.35), (1, 0.35), (1, 1)
)
_CUP = _polygon(
    (-1, 1), (-1, -1), (1, -1), (1, 1), (0.45, 1), (0.45, -0.3), (-0.45, -0.3), (-0.45, 1)
)
_DOME = _polygon(*((np.cos(angle), np.sin(angle) - 0.45) for angle in np.linspace(0, np.pi, 9)))

# Each with its size in points, chosen so that all of them take about as much ink.
_BY_SIZE: list[tuple[float, Mapping[str, Marker]]] = [
    (4.1, {"square": "s", "diamond": "D"}),
    (4.7, {"circle": "o"}),
    (5.3, dict(zip(_directions("triangle"), "^<v>", strict=True))),
    (5.5, {"plus": "P", "cross": "X"}),
    (7.2, {"star": "*", "spark": Path.unit_regular_star(4, 0.33)}),
    (6.6, {"burst": Path.unit_regular_star(8, 0.5)}),
    (7.2, {"propeller": Path.unit_regular_star(3, 0.22)}),
    (4.9, _turned(_HOURGLASS, "hourglass", "bow")),
    (6.0, _turned(_BAR, "bar", "post")),
    (5.4, {"slash": _SLASH, "backslash": _SLASH.transformed(Affine2D().scale(-1, 1))}),
    (7.0, _turned(_LOZENGE, "tall lozenge", "wide lozenge")),
    (4.9, _turned(_CORNER, *_directions("corner"))),
    (5.4, _turned(_CHEVRON, *_directions("chevron"))),
    (4.8, _turned(_HOOK, *_directions("hook"))),
    (5.0, _turned(_TEE, *_directions("tee"))),
    (4.6, _turned(_CUP, *_directions("cup"))),
    (6.2, _turned(_DOME, *_directions("dome"))),
]
#: By name, each marker and its size.
MARKERS = {name: (shape, size) for size, shapes in _BY_SIZE for name, shape in shapes.items()}
