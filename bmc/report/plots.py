"""Draw results: the figures that they carry, or else their traces as waveforms."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from bmc.output import replacing
from bmc.report.diagram import draw_diagram
from bmc.report.terminal import printable
from bmc.report.wording import columns_of, label, short, to_decimal
from bmc.result import SWEEP, Chart, Diagram, Result, Trace, Verdict

_WIDTH = 8.5
_MOST_RESULTS = 12
_MOST_SIGNALS = 14
_FAILURE = "#c62828"
_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "steps": {"drawstyle": "steps-mid"},
    "points": {"linestyle": "none", "marker": "o", "markerfacecolor": "none"},
    "crosses": {"linestyle": "none", "marker": "x"},
    "limit": {"linestyle": "--", "color": "0.35", "linewidth": 1},
    "failure": {"linestyle": "none", "marker": "o", "color": _FAILURE, "zorder": 5},
}
_SETTINGS: Any = {
    "text.parse_math": False,  # A `$` in a name is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "bmc",
}


def save_plot(results: Sequence[Result], path: str | os.PathLike[str]) -> bool:
    """One picture for all the results; of very many, violations come first. A sweep stands alone."""
    drawable = [result for result in results if _height(result)]
    drawable = [result for result in drawable if result.property == SWEEP] or drawable
    if len(drawable) > _MOST_RESULTS:
        drawable.sort(key=lambda result: result.verdict is not Verdict.VIOLATED)
    if not drawable:
        return False
    with _styled(), replacing(path) as draft:
        _figure(drawable[:_MOST_RESULTS], titled=True).savefig(draft, dpi=110)
    return True


def svg(result: Result) -> bytes | None:
    if not _height(result):
        return None
    with _styled():
        _figure([result], titled=False).savefig(buffer := BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Missing glyphs and crowded layouts are nothing a user can mend.
        yield


def _figure(results: Sequence[Result], titled: bool) -> Figure:
    heights = [_height(result) + 0.3 * titled for result in results]
    figure = Figure(figsize=(_WIDTH, sum(heights)), layout="constrained")
    parts: Any = figure.subfigures(len(results), squeeze=False, height_ratios=heights)
    for part, result in zip(parts[:, 0], results, strict=True):
        if titled:
            subject = f"{' '.join(map(os.path.basename, result.model.split(' ')))}: {result.property}"
            part.suptitle(f"{_brief(subject, 80)}: {label(result)}", fontweight="bold")
        if result.figures:
            _draw_figures(part, result.figures)
        else:
            _draw_waveforms(part, result.traces)
    return figure


def _height(result: Result) -> float:
    if result.figures:
        return sum(map(_figure_height, result.figures))
    signals = _signals(result.traces)
    return 0.7 + 0.6 * len(signals) if signals else 0


def _figure_height(figure: Chart | Diagram) -> float:
    return 4.2 if isinstance(figure, Diagram) else 3.6 if figure.axes == "equal" else 2.1


def _draw_figures(part: FigureBase, figures: Sequence[Chart | Diagram]) -> None:
    grid = part.subplots(len(figures), squeeze=False, height_ratios=list(map(_figure_height, figures)))
    for axes, figure in zip(grid[:, 0], figures, strict=True):
        axes.set_title(_brief(figure.title, 100), loc="left")
        if isinstance(figure, Diagram):
            draw_diagram(axes, figure)
        else:
            _draw_chart(axes, figure)


def _draw_chart(axes: Axes, chart: Chart) -> None:
    lines: dict[str, Any] = {}
    for series in chart.series:
        style: dict[str, Any] = _STYLES[series.style] | (
            {"marker": "o"} if len(series.x) == 1 and series.style in ("line", "steps") else {}
        )
        (line,) = axes.plot(series.x, series.y, **style)
        if series.name:
            lines.setdefault(_brief(series.name, 36), line)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(alpha=0.25)
    if chart.axes == "log":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    elif chart.axes == "log-x":
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    elif chart.axes == "equal":
        axes.set_aspect("equal", adjustable="datalim")
    elif all(float(x).is_integer() for series in chart.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if lines:
        shown = list(lines.items())[:10]
        axes.legend(
            [line for _, line in shown],
            [name for name, _ in shown],
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            frameon=False,
        )


def _signals(traces: Sequence[Trace]) -> list[str]:
    """The names to draw. Where there are too many, constants give way."""
    names = list(dict.fromkeys(name for trace in traces for name in columns_of(trace)))
    if len(names) > _MOST_SIGNALS:
        names.sort(key=lambda name: len({step.get(name) for t in traces for step in t.steps} - {None}) < 2)
    return names[:_MOST_SIGNALS]


def _draw_waveforms(part: FigureBase, traces: Sequence[Trace]) -> None:
    names = _signals(traces)
    starts: list[int] = []
    for trace in traces:
        starts.append(starts[trace.parent[0]] + trace.parent[1] if trace.parent else trace.first)
    grid = part.subplots(len(names), squeeze=False, sharex=True)[:, 0]
    for axes, name in zip(grid, names, strict=True):
        levels = _levels(axes, [step[name] for trace in traces for step in trace.steps if name in step])
        for place, (trace, start) in enumerate(zip(traces, starts, strict=True)):
            heights = [levels[step[name]] if name in step else math.nan for step in trace.steps]
            end = start + len(heights)
            axes.plot(
                range(start, end + 1),
                heights + heights[-1:] or [math.nan],
                drawstyle="steps-post",
                linestyle=("-", "--", ":", "-.")[place % 4],
                label=_brief(trace.name, 30),
            )
            if trace.loop is not None:
                axes.axvspan(start + trace.loop, end, color="0.93", zorder=0)
            if trace.marked is not None:
                axes.axvline(start + trace.marked, color=_FAILURE, linewidth=1)
        axes.set_ylabel(_brief(name, 28), rotation=0, ha="right", va="center")
        axes.margins(y=0.2)
    looping = any(trace.loop is not None for trace in traces)
    grid[-1].set_xlabel("step (the shaded steps repeat for ever)" if looping else "step")
    grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    part.align_ylabels()
    if 1 < len(traces) <= 6:
        part.legend(*grid[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)


def _levels(axes: Axes, texts: Sequence[str]) -> dict[str, float]:
    """The height of each value: a number's own, or a rung for each name."""
    numbers = {text: to_decimal(text) for text in dict.fromkeys(texts)}
    if None not in numbers.values():
        axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
        return {text: float(value or 0) for text, value in numbers.items()}
    names = ["FALSE", "TRUE"] if numbers.keys() <= {"FALSE", "TRUE"} else list(numbers)
    ticks = range(0, len(names), math.ceil(len(names) / 5))
    axes.set_yticks(ticks, [_brief(short(names[tick]), 20) for tick in ticks], fontsize=7)
    return {name: float(level) for level, name in enumerate(names)}


def _brief(text: str, width: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."
