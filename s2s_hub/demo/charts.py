"""Renders line charts as SVG paths with HTML labels, which stay legible at any width and in either theme."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from s2s_hub.demo.templates import macros
from s2s_hub.tasks.types import Chart, Line

_MAX_POINTS = 2000
_MAX_SUBPLOTS = 8


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    labels: Mapping[float, str]
    """The label of each tick, by value."""

    def scale(self, values: Any) -> NDArray[np.float64]:
        """Map `values` to percentages of the axis."""
        return (100 * (np.asarray(values, float) - self.low) / (self.high - self.low)).round(2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [
            (self.scale(value).item(), text) for value, text in self.labels.items() if self.low <= value <= self.high
        ]


class _Curve(NamedTuple):
    label: str
    path: str
    interval_path: str


def render_chart(chart: Chart, x_label: str = "") -> str:
    groups = [chart.lines, *([line] for line in chart.subplots[:_MAX_SUBPLOTS])]
    groups = [lines for lines in groups if any(np.isfinite(np.asarray(line.y, float)).any() for line in lines)]
    if not groups:
        return ""
    x_axis = _create_x_axis([value for lines in groups for line in lines for value in line.x])
    plots = []
    for index, lines in enumerate(groups):
        y_axis = _create_y_axis(lines, 2 if index else 4)
        plots.append((y_axis.ticks, [_create_curve(line, x_axis, y_axis) for line in lines]))
    return macros.chart(plots, x_axis.ticks, x_label, len(chart.subplots[_MAX_SUBPLOTS:]))


def render_loss_chart(training: Sequence[Sequence[float]], validation: Sequence[Sequence[float]]) -> str:
    """Each argument is a list of (step, loss)."""
    lines = [
        Line(label, [step for step, _ in points], [loss for _, loss in points])
        for label, points in (("training loss", training), ("validation loss", validation))
        if points
    ]
    is_negative = any(loss is not None and loss < 0 for _, loss in training)
    return macros.loss_chart(render_chart(Chart("Loss", lines), "step"), is_negative)


def render_history(history: Sequence[Mapping[str, float]]) -> str:
    """Render the records of history.json."""
    return render_loss_chart(*([(row["step"], row[key]) for row in history] for key in ("train_loss", "valid_loss")))


def _to_numbers(values: Sequence[Any]) -> NDArray[np.float64]:
    """Timestamps become Matplotlib date numbers of their local time."""
    index = pd.Index(values)
    return dates.date2num(index.tz_localize(None)) if isinstance(index, pd.DatetimeIndex) else index.to_numpy(float)


def _create_x_axis(values: Sequence[Any]) -> _Axis:
    numbers = _to_numbers(values)
    low, high = (numbers.min(), numbers.max()) if np.ptp(numbers) else (numbers[0] - 1, numbers[0] + 1)
    if not isinstance(pd.Index(values), pd.DatetimeIndex):
        return _Axis(low, high, _format_ticks(MaxNLocator(4, integer=True).tick_values(low, high)))
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    ticks = locator.tick_values(dates.num2date(low), dates.num2date(high))
    return _Axis(low, high, dict(zip(ticks, dates.ConciseDateFormatter(locator).format_ticks(ticks), strict=True)))


def _create_y_axis(lines: Sequence[Line], bin_count: int) -> _Axis:
    values = np.concatenate([np.asarray(part, float) for line in lines for part in (line.y, *(line.interval or ()))])
    values = values[np.isfinite(values)]
    margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
    low, high = values.min() - margin, values.max() + margin
    return _Axis(low, high, _format_ticks(MaxNLocator(bin_count, steps=[1, 2, 5, 10]).tick_values(low, high)))


def _format_ticks(ticks: Any) -> dict[float, str]:
    decimals = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-9))
    return {tick: f"{tick:z,.{decimals}f}" for tick in ticks}


def _create_curve(line: Line, x_axis: _Axis, y_axis: _Axis) -> _Curve:
    stride = math.ceil(len(line.x) / _MAX_POINTS) or 1
    x = x_axis.scale(_to_numbers(line.x))[::stride]
    y, *bounds = (100 - y_axis.scale(values)[::stride] for values in (line.y, *(line.interval or ())))
    commands, is_gap = [], True
    for point in zip(x, y, strict=True):
        if np.isfinite(point[1]):  # `h0` draws a dot, so that a point between two gaps is visible.
            commands.append(("M{:g} {:g}h0" if is_gap else "L{:g} {:g}").format(*point))
        is_gap = not np.isfinite(point[1])
    outline = [*zip(x, bounds[0], strict=True), *zip(x[::-1], bounds[1][::-1], strict=True)] if bounds else []
    corners = " ".join("{:g} {:g}".format(*point) for point in outline if np.isfinite(point[1]))
    return _Curve(line.label, "".join(commands), corners and f"M{corners}Z")
