"""The sweep's plots. A solver keeps one colour and one marker; dashes tell its variants apart."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isnan, nan
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from webclf.files import open_output
from webclf.progress import progress
from webclf.sweeps.results import OWN_SOLVERS, Fit, Method, Point, Validated, summarise
from webclf.wording import METRICS

# Okabe and Ito's palette, which survives colour blindness. The markers survive grey.
STYLES = {
    "smo": {"color": "#0072B2", "marker": "o"},
    "dcd": {"color": "#D55E00", "marker": "s"},
    "pegasos": {"color": "#009E73", "marker": "^"},
    "libsvm": {"color": "#222222", "marker": "D"},
    "liblinear": {"color": "#CC79A7", "marker": "P"},
    "sgd": {"color": "#E69F00", "marker": "v"},
}
_MUTED = "#666666"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 3)))

THEME: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "font.size": 10.5,
    "grid.color": "#e4e4e4",
    "legend.fontsize": 9.5,
    "legend.frameon": False,
}


class _Plot(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Return the PNG for a notebook, which shows plain figures only once pyplot is in use."""
        return render(self, "png"), {"width": round(100 * self.get_figwidth())}


def _styles(methods: Iterable[Method]) -> dict[Method, dict[str, Any]]:
    styles: dict[Method, dict[str, Any]] = {}
    for method in methods:
        earlier = sum(other.solver == method.solver for other in styles)
        styles[method] = {
            # The first drawn is the largest, so that it still shows where solvers agree.
            "markersize": 9 if method.solver == "smo" else 6,
            **STYLES.get(method.solver, {"color": _MUTED, "marker": "X"}),
            "linestyle": DASHES[earlier % len(DASHES)],
            "label": method.title,
        }
    return styles


def _plain(value: float, _position: int) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:g}"


def _new_axes(title: str, x_label: str, y_label: str) -> Axes:
    axes = _Plot(figsize=(5.4, 4.1)).subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xscale="log")
    return axes


def _finish(axes: Axes) -> Figure:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            if high < 30 * low:  # Powers of ten alone could leave the axis with no label.
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(FuncFormatter(_plain))
            axis.set_minor_formatter(NullFormatter())
    figure = axes.figure
    assert isinstance(figure, Figure)
    entries = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    widest = max(map(len, entries))
    columns = 4 if widest < 12 else 3 if widest < 16 else 2 if widest < 27 else 1
    if len(entries) == columns + 1:  # Two even rows, not one entry left alone.
        columns = -(-len(entries) // 2)
    handle_length = 3.6 if columns < 3 else 2  # Variants differ only in their dashes.
    legend = figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        handlelength=handle_length,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # A dollar sign in a name stays a dollar sign.
    figure.set_figheight(3.8 + 0.22 * -(-len(entries) // columns))
    return figure


def _without_cut_short(points: Sequence[Point]) -> list[Point]:
    """Leave out fits that ran out of a shorter budget than others had. They would look quick."""
    longest = max(point.fits[0].max_time for point in points)  # NaN if results.csv has none.
    return [point for point in points if point.converged or not point.fits[0].max_time < longest]


def _draw_line(axes: Axes, points: Sequence[Point], name: str, style: Mapping[str, Any]) -> None:
    """Draw the medians, a bar over the range of the repeats, and hollow unconverged markers."""
    points = [point for point in points if point.values(name)]
    if not points:
        return
    if name in ("seconds", "iterations"):
        points = _without_cut_short(points)
    x = [point.C for point in points]
    axes.plot(x, [point.median(name) for point in points], **style)
    lows, highs = ([end(point.values(name)) for point in points] for end in (min, max))
    axes.vlines(x, lows, highs, color=style["color"], linewidth=1.2)
    if unfinished := [point for point in points if not point.converged]:
        hollow: dict[str, Any] = {
            **style,
            "linestyle": "none",
            "markerfacecolor": "white",
            "label": None,
        }
        hollow |= {"markersize": style["markersize"] + 1, "markeredgewidth": 1.5, "zorder": 3}
        axes.plot([p.C for p in unfinished], [p.median(name) for p in unfinished], **hollow)


def _against_c(fits: Sequence[Fit], name: str, title: str, y_label: str) -> Axes:
    axes = _new_axes(title, "C", y_label)
    if len({fit.C for fit in fits}) == 1:  # Matplotlib warns if left to widen a single value.
        axes.set_xlim(fits[0].C / 3, fits[0].C * 3)
    series = summarise(fits)
    for method, style in _styles(series).items():
        _draw_line(axes, series[method], name, style)
    if any(not p.converged and p.values(name) for points in series.values() for p in points):
        axes.plot([], [], "o", color=_MUTED, markerfacecolor="white", label="unconverged")
    return axes


def _mark_budget(axes: Axes, fits: Sequence[Fit]) -> None:
    budgets = [fit.max_time for fit in fits if fit.max_time > 0 and not (fit.converged or fit.warm)]
    if budgets:
        axes.axhline(max(budgets), color=_MUTED, linestyle=":", linewidth=1, label="time budget")


def time_against_c(fits: Sequence[Fit]) -> Figure:
    gaps = {fit.tol for fit in fits if not isnan(fit.tol)}
    title = f"Time to a duality gap of {min(gaps) * 100:g}%" if len(gaps) == 1 else "Time to fit"
    axes = _against_c(fits, "seconds", title, "Seconds")
    axes.set_yscale("log")
    _mark_budget(axes, fits)
    return _finish(axes)


def score_against_c(path: Sequence[Validated]) -> Figure:
    """Draw the scores by which C was chosen, each with its interval."""
    metrics = list(dict.fromkeys(point.metric for point in path))
    metrics = ["mae"] if "mae" in metrics else metrics[:2]
    axes = _new_axes("Score over all folds, with 95% intervals", "C", "Score")
    for metric, color, marker in zip(metrics, ("#0072B2", "#E69F00"), "os", strict=False):
        x, scores, lows, highs = zip(
            *((p.C, p.score, p.low, p.high) for p in path if p.metric == metric), strict=True
        )
        axes.plot(x, scores, color=color, marker=marker, label=METRICS[metric])
        axes.fill_between(x, lows, highs, color=color, alpha=0.12, linewidth=0)
        axes.vlines(x, lows, highs, color=color, linewidth=1.2)
    for C in {point.C for point in path if point.chosen}:
        axes.axvline(C, color=_MUTED, linestyle=":", linewidth=1, label="chosen")
    axes.set_xlim(path[0].C / 2, path[-1].C * 2)
    if "mae" not in metrics:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _finish(axes)


def one_fold_against_c(fits: Sequence[Fit]) -> Figure | None:
    """Draw the timed fits' own scores, for a results.csv that has no cross-validation beside it."""
    metric = next(iter(fits[0].scores), None)
    if metric is None or all(isnan(fit.scores.get(metric, nan)) for fit in fits):
        return None
    axes = _against_c(fits, metric, "Score on one held-out fold", METRICS[metric])
    if metric == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _finish(axes)


def gap_against_time(fits: Sequence[Fit]) -> Figure | None:
    traced = [fit for fit in fits if fit.history]
    if not traced:
        return None
    C = min((fit.C for fit in traced), key=lambda C: max(C, 1 / C))
    axes = _new_axes(f"How the gap closes at C = {C:g}", "Seconds", "Duality gap")
    axes.set_yscale("log")
    styles, tol = _styles(summarise(fits)), fits[0].tol
    for fit in traced:
        if fit.C == C:
            seconds, gaps = zip(*fit.history, strict=True)
            # A gap of zero has no place on a logarithmic axis.
            floored = [max(gap, tol / 100) for gap in gaps]
            axes.plot(seconds, floored, markevery=[0, -1], **styles[fit.method])
    axes.axhline(tol, color=_MUTED, linestyle=":", linewidth=1, label="target")
    return _finish(axes)


def support_vectors_against_c(fits: Sequence[Fit]) -> Figure | None:
    if all(isnan(fit.support_vectors) for fit in fits):
        return None
    axes = _against_c(fits, "support_vectors", "Support vectors", "Training rows")
    axes.set_ylim(0, 1.08 * axes.dataLim.ymax or 1)
    return _finish(axes)


def iterations_against_c(fits: Sequence[Fit]) -> Figure | None:
    if not any(fit.iterations > 0 for fit in fits):
        return None
    axes = _against_c(fits, "iterations", "Iterations", "Pair updates (SMO) or epochs")
    axes.set_yscale("log")
    return _finish(axes)


def warm_beside_cold(fits: Sequence[Fit]) -> Figure | None:
    warm, cold = summarise(fits, warm=True), summarise(fits)
    if not warm:
        return None
    axes = _new_axes("Warm path beside cold fits", "C", "Seconds")
    axes.set_yscale("log")
    for method, style in _styles(warm).items():
        label = f"{OWN_SOLVERS.get(method.solver, method.solver)}, "
        _draw_line(axes, cold.get(method, []), "seconds", style | {"label": label + "cold"})
        dashed = style | {"label": label + "warm", "linestyle": DASHES[2]}
        _draw_line(axes, warm[method], "seconds", dashed)
    return _finish(axes)


PLOTS: dict[str, Callable[[Sequence[Fit]], Figure | None]] = {
    "time-vs-c": time_against_c,
    "score-vs-c": one_fold_against_c,
    "gap-vs-time": gap_against_time,
    "support-vectors-vs-c": support_vectors_against_c,
    "iterations-vs-c": iterations_against_c,
    "warm-vs-cold": warm_beside_cold,
}

PLOT_FILES = [f"{name}.{suffix}" for name in PLOTS for suffix in ("png", "svg")]


def draw(name: str, fits: Sequence[Fit], path: Sequence[Validated] = ()) -> Figure | None:
    """Draw one of `PLOTS`, or return None if the fits hold nothing for it to show."""
    with mpl.rc_context(THEME):
        return score_against_c(path) if path and name == "score-vs-c" else PLOTS[name](fits)


def render(figure: Figure, image_format: str) -> bytes:
    image = io.BytesIO()
    with mpl.rc_context(THEME):
        figure.savefig(image, format=image_format, dpi=160)
    figure.set_layout_engine("none")  # Laying out is half the cost, and needs doing only once.
    return image.getvalue()


def save_plots(fits: Sequence[Fit], path: Sequence[Validated], folder: Path) -> dict[str, bytes]:
    """Write each plot as PNG and SVG, and return the SVGs by name."""
    drawn = {}
    with progress("Drawing plots", total=len(PLOTS)) as advance:
        for name in PLOTS:
            if figure := draw(name, fits, path):
                images = {suffix: render(figure, suffix) for suffix in ("png", "svg")}
                for suffix, image in images.items():
                    with open_output(folder / f"{name}.{suffix}") as file:
                        file.write(image)
                drawn[name] = images["svg"]
            advance()
    return drawn
