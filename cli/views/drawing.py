"""A sentence's graph as arcs over and under its words, coloured by the graph that they are from."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import patches, path
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path

from recli.cli.views.fonts import families_for
from recli.shared.errors import InputError
from recli.worker.pipeline.graphs.sentence import SentenceGraph

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_ENTITIES = {"subject": "#FFE9A8", "object": "#CDEBDD"}
_FONT, _LABEL_FONT = 12, 8  # all lengths are in points
_GAP, _NARROWEST, _BASE, _LEVEL = 14, 40, 13, 15
MOST_WORDS = 200
# A word such as $x$ must not be read as a formula, and an SVG keeps its text.
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "recli"}


@dataclass(frozen=True)
class _Arc:
    graph: str
    label: str
    source: int
    first: int  # one arc serves a run of targets
    last: int

    @property
    def reach(self) -> range:
        """The gaps between words that it passes over."""
        middle = self.first + self.last
        return range(min(2 * self.source, middle), max(2 * self.source, middle))


@contextmanager
def style(texts: Iterable[str]) -> Iterator[None]:
    """`texts` are the user's that will be drawn."""
    params: Any = _STYLE | {"font.family": [*families_for(texts), "sans-serif"]}
    with matplotlib.rc_context(params), warnings.catch_warnings():
        # Those have been named already.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def texts_of(sentence: SentenceGraph) -> list[str]:
    return [*sentence.words, *(label for *_, label in sentence.edges)]


def draw_graph(sentence: SentenceGraph, out: Path) -> None:
    if len(sentence.words) > MOST_WORDS:
        raise InputError(f"A picture takes up to {MOST_WORDS} tokens. Draw a part of the text.")
    with style(texts_of(sentence)):
        try:
            figure_of(sentence).savefig(out, dpi=150, bbox_inches="tight", facecolor="white")
        except OSError as error:
            raise InputError(f"Cannot write {out}: {error.strerror}. Change --out.") from error


def figure_of(sentence: SentenceGraph) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    edges = _draw_words(axes, sentence)
    graphs = list(dict.fromkeys(graph for _, _, graph, _ in sentence.edges))
    colours = {graph: COLOURS[n % len(COLOURS)] for n, graph in enumerate(graphs)}
    arcs, heights = _arcs(sentence), []
    for side, own in ((1, graphs[::2]), (-1, graphs[1::2])):
        levels = _levels([arc for arc in arcs if arc.graph in own])
        for arc, level in levels.items():
            _draw_arc(axes, arc, edges, side, level, colours[arc.graph])
        heights.append(_BASE + _LEVEL * (max(levels.values(), default=0) + 1))
    axes.set(xlim=(0, edges[-1]), ylim=(-heights[1], heights[0]))
    figure.set_size_inches(edges[-1] / 72, sum(heights) / 72)
    key = [patches.Patch(color=c, label=name) for name, c in (colours | _ENTITIES).items()]
    axes.legend(
        handles=key, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(key), frameon=False
    )
    return figure


def _draw_words(axes: Axes, sentence: SentenceGraph) -> list[float]:
    """Returns where each word's room begins, and where the last one's ends."""
    font = matplotlib.font_manager.FontProperties(size=_FONT)
    sizes = (text_to_path.get_text_width_height_descent(w, font, False) for w in sentence.words)
    edges = list(accumulate((max(size[0] + _GAP, _NARROWEST) for size in sizes), initial=0.0))
    for (start, end), colour in zip(sentence.spans, _ENTITIES.values(), strict=True):
        width = edges[end] - edges[start] - 4
        axes.add_patch(patches.Rectangle((edges[start] + 2, -9), width, 18, color=colour))
    for number, (word, is_kept) in enumerate(zip(sentence.words, sentence.kept, strict=True)):
        centre, colour = (edges[number] + edges[number + 1]) / 2, "black" if is_kept else "#AAAAAA"
        axes.text(centre, 0, word, font=font, color=colour, ha="center", va="center")
    return edges


def _arcs(sentence: SentenceGraph) -> list[_Arc]:
    """A role's tokens, and the rest of a clique, share one arc."""
    arcs: list[_Arc] = []
    for source, target, graph, label in sentence.edges:
        if arcs and graph not in ("syn", "highsyn", "random"):
            run = arcs[-1]
            if run == _Arc(graph, label, source, run.first, target - 1):
                arcs[-1] = _Arc(graph, label, source, run.first, target)
                continue
        arcs.append(_Arc(graph, label, source, target, target))
    return arcs


def _levels(arcs: list[_Arc]) -> dict[_Arc, int]:
    """Each arc passes above the shorter ones that it overlaps."""
    tops: dict[int, int] = {}
    levels = {}
    for arc in sorted(arcs, key=lambda arc: len(arc.reach)):
        levels[arc] = 1 + max(tops.get(gap, 0) for gap in arc.reach)
        tops |= dict.fromkeys(arc.reach, levels[arc])
    return levels


def _draw_arc(
    axes: Axes, arc: _Arc, edges: list[float], side: int, level: int, colour: str
) -> None:
    left, right = edges[arc.first] + 4, edges[arc.last + 1] - 4
    start, end = (edges[arc.source] + edges[arc.source + 1]) / 2, (left + right) / 2
    towards = 1 if end > start else -1
    start += towards * max(10 - 2 * level, 1)  # so that arcs leave a word side by side
    base, top = side * _BASE, side * (_BASE + _LEVEL * level)
    foot = base
    if arc.last > arc.first:
        foot = base + side * min(level, 6)
        bracket = [foot - 3 * side, foot, foot, foot - 3 * side]
        axes.plot([left, left, right, right], bracket, color=colour, linewidth=0.8)
    bend = towards * min(8, abs(end - start) / 3)
    corners = [(start, base), (start + bend, top), (end - bend, top), (end, foot)]
    axes.add_patch(
        patches.FancyArrowPatch(
            path=path.Path(corners), arrowstyle="-|>", mutation_scale=8, color=colour, linewidth=0.9
        )
    )
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    label = axes.text((start + end) / 2, top, arc.label, size=_LABEL_FONT, color=colour, bbox=box)
    label.set(ha="center", va="center")
