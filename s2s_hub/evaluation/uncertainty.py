"""Bootstrap intervals of metrics, and the calibration error of confidences."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from s2s_hub.evaluation.metrics import Metric

_RESAMPLE_COUNT = 1000
_CALIBRATION_BIN_COUNT = 10


def compute_example_statistics(
    metric: Metric, outputs: list[Any], references: list[Any], score: float
) -> NDArray[np.float64] | None:
    """Return the metric's statistics [examples, K], or `None` if they do not reproduce the corpus's `score`."""
    with suppress(ArithmeticError, ValueError):  # A corpus-level metric may be undefined for one example.
        statistics = np.array(metric.compute_statistics(outputs, metric.select_references(outputs, references)), float)
        if math.isclose(metric.aggregate(statistics.sum(0).tolist(), len(statistics)), score, abs_tol=1e-6):
            return statistics
    return None


def resample_scores(metric: Metric, statistics: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the score of each bootstrap resample. The seed is fixed, so two models' resamples are paired."""
    rng, count = np.random.default_rng(0), len(statistics)
    weights = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLE_COUNT))
    return np.array([metric.aggregate((weight @ statistics).tolist(), count) for weight in weights])


def compute_interval(resampled_scores: NDArray[np.float64]) -> tuple[float, float]:
    """Return the 95% percentile interval."""
    low, high = np.percentile(resampled_scores, [2.5, 97.5]).tolist()
    return low, high


def compute_calibration_error(confidences: Sequence[float], is_correct: Sequence[bool]) -> float:
    """Return the expected calibration error, from 0 to 1, over bins of equal width."""
    gaps = np.subtract(confidences, is_correct, dtype=float)
    bin_sums, _ = np.histogram(confidences, _CALIBRATION_BIN_COUNT, (0, 1), weights=gaps)
    return float(np.abs(bin_sums).sum() / len(gaps))
