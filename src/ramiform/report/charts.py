"""The charts of a study, as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from ramiform.evaluate.learning_curve import CurvePoint
from ramiform.evaluate.methods import is_baseline
from ramiform.evaluate.metrics import ROC_GRID
from ramiform.evaluate.overview import Overview
from ramiform.evaluate.validation import Validation
from ramiform.report.figures import COLORS, FAINT, color, marker, new_figure, to_svg
from ramiform.tree.tree import Floats, Ints

GREY = COLORS[-1]
MANY_POINTS = 2_000  # beyond this, dots are stored as one picture
MOST_IN_LEGEND = 34
MOST_NUMBERED = 20  # classes up to which a confusion matrix shows its counts


def short(label: str, width: int = 28) -> str:
    return label if len(label) <= width else label[: width - 1] + "…"


def score_chart(validation: Validation) -> str:
    """Each method's main metric with its interval, against chance."""
    regress = validation.design.regress
    with new_figure(6.6, 0.9 + 0.27 * len(validation.scores)) as figure:
        axes = figure.subplots()
        for row, (name, score) in enumerate(validation.scores.items()):
            shade = COLORS[1] if is_baseline(name) else COLORS[0] if row == 0 else GREY
            axes.plot([score.main.low, score.main.high], [row, row], color=shade, linewidth=2)
            axes.plot(score.main.value, row, "o", color=shade, clip_on=False)
        axes.axvline(validation.chance, color=GREY, linestyle=":", linewidth=1)
        axes.text(validation.chance, -0.7, "guessing", ha="center", va="bottom", color=GREY)
        axes.set_yticks(range(len(validation.scores)), [short(n) for n in validation.scores])
        axes.set_ylim(len(validation.scores) - 0.4, -0.6)
        axes.set_xlabel(f"{'R²' if regress else 'Balanced accuracy'}, with its 95% interval")
        axes.set_xlim(max(axes.get_xlim()[0], -1) if regress else 0, 1)
        if not regress:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        return to_svg(figure)


def curve_chart(points: Sequence[CurvePoint], validation: Validation) -> str:
    """The main metric against the number of training subjects."""
    regress, sizes = validation.design.regress, [point.n_subjects for point in points]
    value, low, high = np.array([astuple(point.score) for point in points]).T
    with new_figure(4.6, 2.8) as figure:
        axes = figure.subplots()
        axes.errorbar(sizes, value, [value - low, high - value], marker="o", clip_on=regress)
        axes.axhline(validation.chance, color=GREY, linestyle=":", linewidth=1)
        axes.set(xlabel="Subjects in training", ylabel="R²" if regress else "Balanced accuracy")
        axes.set(
            xlim=(0, 1.05 * sizes[-1]), ylim=(np.clip(low.min(), -1, -0.05) if regress else 0, 1)
        )
        if not regress:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        return to_svg(figure)


def roc_chart(curves: Mapping[str, Floats], areas: Mapping[str, float]) -> str:
    with new_figure(5.8, 3.4) as figure:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
        for i, (name, curve) in enumerate(curves.items()):
            axes.plot(
                np.r_[0, ROC_GRID],
                np.r_[0, curve],
                "--" if is_baseline(name) else "-",
                color=color(i),
                linewidth=2.2 if i == 0 else 1.2,
                label=f"{short(name, 20)} (AUC {areas[name]:.2f})",
                clip_on=False,
            )
        axes.set(xlabel="False-positive rate", ylabel="True-positive rate")
        axes.set(xlim=(0, 1), ylim=(0, 1))
        figure.legend(loc="outside right center")
        return to_svg(figure)


def confusion_chart(confusion: Sequence[Sequence[float]], classes: Sequence[str]) -> str:
    counts, n = np.array(confusion), len(classes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    names = [short(name, 22) for name in classes]
    side = min(2.2 + 0.27 * n + 0.05 * max(map(len, names)), 10)
    with new_figure(side, side) as figure:
        axes = figure.subplots()
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, rasterized=n > MOST_NUMBERED)
        size = min(9, 400 / n)
        axes.set_xticks(
            np.arange(n) + 0.5, names, size=size, rotation=90 * (len("".join(names)) > 24)
        )
        axes.set_yticks(np.arange(n) + 0.5, names, size=size)
        axes.set(xlabel="Predicted", ylabel="True", ylim=(n, 0))
        for row, column in np.argwhere((counts > 0) & (n <= MOST_NUMBERED)):
            ink = "white" if shares[row, column] > 0.55 else "black"
            text = f"{counts[row, column]:.{int(counts[row, column] < (10 if n > 6 else 100))}f}"
            axes.text(
                column + 0.5, row + 0.5, text.removesuffix(".0"), color=ink, size=7 if n > 6 else 9,
                ha="center", va="center", in_layout=False,
            )  # fmt: skip
        return to_svg(figure)


def prediction_chart(truth: Floats, predicted: Floats) -> str:
    with new_figure(3.8, 3.6) as figure:
        axes = figure.subplots()
        middle = float(truth.mean())
        axes.axline((middle, middle), slope=1, color=FAINT, linewidth=1)
        axes.scatter(truth, predicted, s=14, alpha=0.7, rasterized=len(truth) > MANY_POINTS)
        axes.set(xlabel="True value", ylabel="Predicted value")
        return to_svg(figure)


def map_chart(survey: Overview, sets: Mapping[str, Ints], values: Floats | None = None) -> str:
    """The cohort on two principal components, coloured by set or by a number (NaN if none)."""
    n, (x, y) = len(survey.xy), survey.xy.T
    area = 26 if n < 150 else 13 if n < MANY_POINTS else 3
    style: dict[str, Any] = {"s": area, "lw": 0, "alpha": 0.85, "rasterized": n > MANY_POINTS}
    with new_figure(7.6, 4.6) as figure:
        axes = figure.subplots()
        if values is not None:
            dots = axes.scatter(x, y, c=values, **style)
            figure.colorbar(dots, label="True value")
        handles = [
            axes.scatter(x[members], y[members], color=color(i), marker=marker(i), **style)
            for i, members in enumerate(sets.values())
        ]
        if 1 < len(sets) <= MOST_IN_LEGEND:
            figure.legend(
                handles, [" " + short(name) for name in sets], loc="outside right center",
                fontsize=8 if len(sets) <= 20 else 6, markerscale=(30 / area) ** 0.5,
            )  # fmt: skip
        first, second = (f"{share:.0%} of the variation in shape" for share in survey.explained)
        axes.set(xlabel=f"First component: {first}", ylabel=f"Second: {second}")
        axes.set(xticks=[], yticks=[])
        return to_svg(figure)
