"""A Matplotlib renderer whose SVG stretches to any size, while markers and type keep theirs.

Matplotlib's own SVG has one fixed layout, which a browser can only magnify. Here a place is a
percentage of the panel, and a size is in pixels.
"""

import hashlib
from typing import Any

import numpy as np
from markupsafe import Markup, escape
from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, BboxTransformFrom, Transform

# Pixels on the page for each point on paper.
_ZOOM = 1.9
# Paths are on a square grid of so many steps, which the browser stretches over the panel.
_STEPS = 4000
_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
_HATCHES = {"/": "M2.5 0v5", "x": "M2.5 0v5M0 2.5h5"}
# A path of more characters than this is defined once, as panels often share one.
_LONG_PATH = 600

#: The markers, hatches and long paths of a page, by ids that are digests of their contents. So
#: figures share them, and two that differ cannot collide.
Shapes = dict[str, Markup]


def element(tag: str, content: str = "", **attributes: object) -> Markup:
    """Text is escaped. An underscore in a name is a hyphen, and None leaves an attribute out."""
    listed = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{listed}>{escape(content)}</{tag}>" if content else f"<{tag}{listed}/>")


def percent(share: float) -> str:
    return f"{round(100 * share, 2):zg}%"


def pixels(points: float) -> str:
    return f"{round(_ZOOM * points, 1):zg}"


def stretched(paths: str) -> Markup:
    box = f"0 0 {_STEPS} {_STEPS}"
    return element("svg", paths, viewBox=box, preserveAspectRatio="none", class_="paths")


def box(corners: np.ndarray, **attributes: object) -> Markup:
    """The rectangle around these places, each a pair of shares of the panel."""
    (x, y), (width, height) = corners.min(axis=0), np.ptp(corners, axis=0)
    sides = {"x": x, "y": y, "width": width, "height": height}
    return element("rect", "", **{name: percent(own) for name, own in sides.items()}, **attributes)


class FluidRenderer(RendererBase):
    """Draws the lines, patches and collections that lie in `frame`, which is in display units."""

    def __init__(self, frame: Bbox, shapes: Shapes) -> None:
        super().__init__()
        #: From display units to shares of the frame, from its top left corner.
        self.to_shares = BboxTransformFrom(frame).frozen() + Affine2D().scale(1, -1).translate(0, 1)
        self._shapes = shapes

    def elements_of(self, artist: Artist) -> tuple[list[Markup], list[Markup]]:
        """The paths, which go in `stretched`, and the things of fixed size, which go over it."""
        self._artist = artist
        self._paths: list[Markup] = []
        self._fixed: list[Markup] = []
        artist.draw(self)
        return self._paths, self._fixed

    def points_to_pixels(self, points: Any) -> Any:
        return _ZOOM * points

    def draw_path(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None
    ) -> None:
        paint, to_shares = _paint(gc, rgbFace), transform + self.to_shares
        if hatch := gc.get_hatch():  # only bars have one, and it must not be stretched
            lines = element("path", d=_HATCHES[hatch[0]], stroke=paint["stroke"])
            tile = {"width": 5, "height": 5, "patternUnits": "userSpaceOnUse"}
            name = self._defined("pattern", lines, patternTransform="rotate(45)", **tile)
            corners = to_shares.transform(path.vertices)
            self._fixed.append(box(corners, **paint | {"fill": f"url(#{name})"}))
        elif outline := _outline(path, to_shares + Affine2D().scale(_STEPS), digits=0):
            if len(outline) > _LONG_PATH:
                name = self._defined("path", d=outline, vector_effect="non-scaling-stroke")
                self._paths.append(element("use", href=f"#{name}", **paint))
            else:
                self._paths.append(element("path", d=outline, **paint))

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        if not isinstance(self._artist, Line2D):  # a collection of one path comes as a marker
            super().draw_markers(gc, marker_path, marker_trans, path, trans, rgbFace)
            return
        places = (trans + self.to_shares).transform(path.vertices)
        places = places[(abs(places - 0.5) < 0.6).all(axis=1)]
        if self._artist.get_marker() == ".":  # a cloud of dots is far smaller as one path
            dots = "".join(f"M{x:.0f} {y:.0f}h0" for x, y in _STEPS * places)
            size = pixels(self._artist.get_markersize() / 2)
            pen = {"stroke": to_hex(rgbFace), "stroke_width": size, "stroke_linecap": "round"}
            self._paths.append(element("path", d=dots, **pen))
            return
        outline = _outline(marker_path, marker_trans + Affine2D().scale(1, -1), digits=1)
        name = self._defined("path", d=outline, **_paint(gc, rgbFace))
        for x, y in places:
            self._fixed.append(element("use", href=f"#{name}", x=percent(x), y=percent(y)))

    def _defined(self, tag: str, content: str = "", **attributes: object) -> str:
        name = "s" + hashlib.sha256(repr((tag, content, attributes)).encode()).hexdigest()[:10]
        if name not in self._shapes:
            self._shapes[name] = element(tag, content, id=name, **attributes)
        return name


def _paint(gc: GraphicsContextBase, face: Any) -> dict[str, Any]:
    """The page's style sheet makes the fill and the stroke `none` unless they are given."""
    paint: dict[str, Any] = {}
    if face is not None and (len(face) == 3 or face[3] > 0):
        paint["fill"] = to_hex(face)
    if gc.get_linewidth() > 0 and gc.get_rgb()[3] > 0:
        paint |= {"stroke": to_hex(gc.get_rgb()), "stroke_width": pixels(gc.get_linewidth())}
        if (dashes := gc.get_dashes()[1]) is not None:
            paint["stroke_dasharray"] = " ".join(map(pixels, np.ravel(dashes)))
    return paint


def _outline(path: Path, transform: Transform, digits: int) -> str:
    """Empty if the pen never goes down."""
    steps = [
        "z"
        if code == Path.CLOSEPOLY
        else _COMMANDS[code] + " ".join(f"{each:z.{digits}f}" for each in vertices)
        for vertices, code in path.iter_segments(transform)
    ]
    return "".join(steps) if len(steps) > 1 else ""
