"""Scores weight snapshots on the validation rows, and loads the best."""

import math
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from s2s_hub.evaluation.scoring import compute_metrics
from s2s_hub.training.trainer_state import WeightSnapshot

type PredictFunction = Callable[..., list[Any]]
_FIRST_CHUNK_SIZE = 64
_MIN_SEARCH_SECONDS = 1.0


class ScoredSnapshot(NamedTuple):
    snapshot: WeightSnapshot
    scores: dict[str, float]
    outputs: list[Any]
    """The predictions for the rows that were scored, which are the first rows."""


def load_best_snapshot(
    model: torch.nn.Module,
    predict: PredictFunction,
    snapshots: Sequence[WeightSnapshot],
    inputs: list[Any],
    references: list[Any],
    metrics: Mapping[str, Any],
    deadline: float | None,
) -> ScoredSnapshot:
    """Load the snapshot with the best `metrics`, compared in order. A tie goes to the first snapshot.

    The validation loss often rises while outputs still improve, so it decides only if there are no metrics. Only as
    many rows are scored as `deadline` allows.
    """
    if not metrics:
        load_snapshot(model, snapshot := min(snapshots, key=operator.attrgetter("loss")))
        return ScoredSnapshot(snapshot, {}, [])
    now = time.monotonic()
    snapshot_deadline = math.inf if deadline is None else now + (deadline - now) / len(snapshots)

    def predict_with_timeout(chunk: list[Any]) -> list[Any]:
        if deadline is None:
            return predict(chunk)
        # One output that repeats up to the length limit would otherwise overrun the budget.
        return predict(chunk, max_time=max(deadline - time.monotonic(), _MIN_SEARCH_SECONDS))

    results = []
    for snapshot in snapshots:
        load_snapshot(model, snapshot)
        outputs = predict_until(predict_with_timeout, inputs, snapshot_deadline)
        # The other snapshots are scored on the same rows as the first.
        inputs, references, snapshot_deadline = inputs[: len(outputs)], references[: len(outputs)], math.inf
        results.append(ScoredSnapshot(snapshot, compute_metrics(metrics, outputs, references), outputs))

    signs = [1 if getattr(metric, "greater_is_better", True) else -1 for metric in metrics.values()]
    best = max(results, key=lambda result: list(map(operator.mul, signs, result.scores.values(), strict=False)))
    load_snapshot(model, best.snapshot)
    return best


@torch.no_grad()
def load_snapshot(model: torch.nn.Module, snapshot: WeightSnapshot) -> None:
    for name, weight in snapshot.weights.items():
        model.get_parameter(name).copy_(weight)
    model.eval()


def predict_until(predict: PredictFunction, inputs: list[Any], deadline: float) -> list[Any]:
    """Predict a prefix of `inputs`, in chunks whose size follows from the measured rate and the time left."""
    start_time, chunk_size = time.monotonic(), _FIRST_CHUNK_SIZE if deadline < math.inf else len(inputs)
    outputs: list[Any] = []
    while chunk_size >= 1 and (chunk := inputs[len(outputs) : len(outputs) + chunk_size]):
        outputs += predict(chunk)
        now = time.monotonic()
        chunk_size = int(min(4 * len(outputs), 0.8 * (deadline - now) * len(outputs) / max(now - start_time, 1e-6)))
    return outputs
