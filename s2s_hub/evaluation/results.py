"""What `evaluate` returns: dicts that also format themselves as a text table, as JSON and in a notebook."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_hub.evaluation.uncertainty import compute_interval
from s2s_hub.tasks.types import Prediction
from s2s_hub.utils.html_table import render_html_table

Interval = tuple[float, float]


class ScoredExample(NamedTuple):
    row_number: int
    source: Any
    references: Sequence[Any]
    prediction: Prediction
    is_correct: bool


class Scores(dict[str, float]):
    """One model's scores by name. `examples` has its prediction for each test example."""

    def __init__(
        self,
        scores: Mapping[str, float],
        resampled_scores: Mapping[str, NDArray[np.float64]] | None = None,
        examples: Sequence[ScoredExample] = (),
    ) -> None:
        super().__init__(scores)
        self.resampled_scores, self.examples = resampled_scores or {}, examples

    @property
    def intervals(self) -> dict[str, Interval]:
        """The 95% bootstrap interval of each metric that has one."""
        return {name: compute_interval(scores) for name, scores in self.resampled_scores.items()}

    def to_json(self, intervals: bool = False) -> str:
        return json.dumps(_to_record(self, self.intervals if intervals else {}))

    def __str__(self) -> str:
        return _format_table(self._get_rows())

    def _repr_html_(self) -> str:
        return render_html_table(self._get_rows())

    def _get_rows(self) -> list[list[str]]:
        intervals = {name: "95% interval {:.2f} to {:.2f}".format(*bounds) for name, bounds in self.intervals.items()}
        return [[name, _format_score(value), intervals.get(name, "")] for name, value in self.items()]


class Comparison(dict[str, Scores]):
    """The scores of several models on one test set, by model name."""

    @property
    def differences(self) -> dict[str, dict[str, Interval]]:
        """For each model after the first, the 95% paired bootstrap interval of its metrics minus the first's."""
        (_, baseline), *others = self.items()
        return {
            model: {
                name: compute_interval(resampled - baseline.resampled_scores[name])
                for name, resampled in scores.resampled_scores.items()
                if name in baseline.resampled_scores
            }
            for model, scores in others
        }

    def to_json(self, intervals: bool = False) -> str:
        differences, records = self.differences, {}
        for model, scores in self.items():
            bounds = {f"{name}_difference": interval for name, interval in differences.get(model, {}).items()}
            records[model] = _to_record(scores, scores.intervals | bounds if intervals else {})
        return json.dumps(records)

    def __str__(self) -> str:
        return _format_table([["", *self], *self._get_rows()])

    def _repr_html_(self) -> str:
        return render_html_table(self._get_rows(), ["", *self])

    def _get_rows(self) -> list[list[str]]:
        baseline, differences = next(iter(self.values())), self.differences
        intervals = [scores.intervals for scores in self.values()]
        rows = []
        for name in dict.fromkeys(name for scores in self.values() for name in scores):
            cells = [
                _format_score(scores[name]) + (" ({:.2f} to {:.2f})".format(*bounds[name]) if name in bounds else "")
                if name in scores
                else ""
                for scores, bounds in zip(self.values(), intervals, strict=True)
            ]
            rows.append([name, *cells])
            cells = [
                "{:+6.2f} ({:+.2f} to {:+.2f})".format(scores[name] - baseline[name], *differences[model][name])
                if name in differences.get(model, {})
                else ""
                for model, scores in self.items()
            ]
            if any(cells):
                rows.append(["  difference", *cells])
        return rows


def _to_record(scores: Mapping[str, float], intervals: Mapping[str, Interval]) -> dict[str, float]:
    record = dict(scores)
    for name, (low, high) in intervals.items():
        record |= {f"{name}_low": low, f"{name}_high": high}
    return {name: round(value, 4) for name, value in record.items()}


def _format_score(value: float) -> str:
    return f"{value:6d}" if isinstance(value, int) else f"{value:6.2f}"


def _format_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
