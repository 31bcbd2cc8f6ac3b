"""A drawn figure as the parts of a web page, which the browser lays out for its own width.

Titles, names and the legend become HTML, which wraps. What is within the axes becomes SVG.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox, IdentityTransform, Transform

from .canvas import Key, PaperFigure
from .panel_axes import ALARM_COLOUR, PanelAxes, Row, Tip, ticks_of
from .svg import FluidRenderer, Shapes, box, element, percent, pixels, stretched

_ANCHORS = {"left": None, "center": "middle", "right": "end"}
# In points: from one line of a text to the next, and from a baseline to the middle of a digit.
_LEADING, _HALF_A_DIGIT = 7.0, 2.3


class WebPanel(NamedTuple):
    heading: str
    xlabel: str
    ylabel: str
    rows: list[Row]
    column_names: list[str]
    #: In letters: the room that the ticks need on the left, and the rows' values on the right.
    left: int
    right: int
    inches_high: float
    svg: Markup


class WebPart(NamedTuple):
    """What one file of a figure holds."""

    case: str
    panels: list[WebPanel]
    #: The samples of the legend, by their labels.
    methods: dict[str, Markup]
    others: dict[str, Markup]
    notes: list[str]


def web_part(figure: PaperFigure, shapes: Shapes) -> WebPart:
    """`shapes` gains those that the part refers to."""
    methods, others, notes = figure.explanations
    return WebPart(
        figure.case,
        [_panel(axes, shapes) for axes in figure.panels],
        {str(key.get_label()): _sample(key, shapes) for key in methods},
        {str(key.get_label()): _sample(key, shapes) for key in others},
        list(notes),
    )


def _panel(axes: PanelAxes, shapes: Shapes) -> WebPanel:
    xticks = {} if axes.column_names else ticks_of(axes.xaxis)
    yticks = {} if axes.rows else ticks_of(axes.yaxis)
    renderer = FluidRenderer(axes.bbox, shapes)
    to_shares = renderer.to_shares
    paths, fixed = [], []
    drawn = [*axes.collections, *axes.patches, *axes.lines]
    for artist in sorted(drawn, key=lambda artist: artist.get_zorder()):
        owner, (own_paths, own_fixed) = axes.owners.get(artist), renderer.elements_of(artist)
        paths += [(owner, each) for each in own_paths]
        fixed += [(owner, each) for each in own_fixed]
    fixed += [(axes.owners.get(text), _text(text, to_shares)) for text in axes.texts]
    tips = [(tip.method, _tip(tip, to_shares)) for tip in axes.tips]
    layers = [
        element("g", Markup().join(_ticks(axes, xticks, yticks, to_shares)), class_="ticks"),
        stretched(_by_method(paths)),
        _by_method([*fixed, *tips]),
    ]
    return WebPanel(
        heading=axes.heading,
        xlabel=axes.get_xlabel(),
        ylabel=axes.get_ylabel(),
        rows=axes.rows,
        column_names=axes.column_names,
        left=max(map(len, yticks.values()), default=0),
        right=max(map(len, axes.row_values), default=0),
        inches_high=round(axes.inches_high, 2),
        svg=Markup().join(layers),
    )


def _by_method(elements: Iterable[tuple[str | None, Markup]]) -> Markup:
    groups = []
    for method, own in itertools.groupby(elements, key=lambda pair: pair[0]):
        content = Markup().join(each for _, each in own)
        groups.append(content if method is None else element("g", content, data_method=method))
    return Markup().join(groups)


def _ticks(
    axes: PanelAxes, xticks: dict[float, str], yticks: dict[float, str], to_shares: Transform
) -> Iterator[Markup]:
    """Each is a line across the panel, and a label outside it."""
    for place, label in xticks.items():
        x = percent((axes.get_xaxis_transform() + to_shares).transform((place, 0))[0])
        yield element("line", x1=x, x2=x, y2="100%")
        yield element("text", label, x=x, y="100%", dy=16, text_anchor="middle")
    for place, label in yticks.items():
        y = percent((axes.get_yaxis_transform() + to_shares).transform((0, place))[1])
        yield element("line", y1=y, y2=y, x2="100%")
        yield element("text", label, x=-6, y=y, dy=4, text_anchor="end")


def _text(text: Text, to_shares: Transform) -> Markup:
    if isinstance(text, Annotation):  # its position is an offset from its point
        assert text.axes is not None
        transform = text.xycoords if isinstance(text.xycoords, Transform) else text.axes.transData
        place, (right, up) = text.xy, text.get_position()
    else:
        transform, place, (right, up) = text.get_transform(), text.get_position(), (0, 0)
    x, y = map(percent, (transform + to_shares).transform(place))
    lines = text.get_text().split("\n")
    if text.get_verticalalignment() == "center":
        up += _LEADING * (len(lines) - 1) / 2 - _HALF_A_DIGIT
    style = {
        "dx": pixels(right) if right else None,
        "text_anchor": _ANCHORS[text.get_horizontalalignment()],
        "class_": "flag" if text.get_color() == ALARM_COLOUR else None,
    }
    return Markup().join(
        element("text", line, x=x, y=y, dy=pixels(_LEADING * number - up), **style)
        for number, line in enumerate(lines)
    )


def _tip(tip: Tip, to_shares: Transform) -> Markup:
    """Its text has a line for each value, with a tab after the value's name."""
    pairs = ([" ".join(text.split()) for text in pair] for pair in tip.values.items())
    values = "\n".join(map("\t".join, pairs))
    corners = (tip.transform + to_shares).transform(tip.corners)
    if len(corners) > 1:
        return box(corners, data_tip=values)
    return element("circle", cx=percent(corners[0, 0]), cy=percent(corners[0, 1]), data_tip=values)


def _sample(key: Key, shapes: Shapes) -> Markup:
    """Empty for a mark, whose label is all there is to it."""
    sample: Key
    if isinstance(key, Line2D):
        sample = Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1])
    else:
        sample = Rectangle((0, 0.2), 1, 0.6)
    sample.update_from(key)
    sample.set_transform(IdentityTransform())
    paths, fixed = FluidRenderer(Bbox.unit(), shapes).elements_of(sample)
    return Markup().join([stretched(Markup().join(paths)), *fixed] if paths else fixed)
