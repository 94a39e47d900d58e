"""Measures what fine-tuning loses, on the validation rows that the base model's directory holds."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch

from s2s_hub.errors import UserError
from s2s_hub.evaluation.scoring import compute_metrics, load_metrics
from s2s_hub.persistence.layout import VALIDATION_ROWS_PATH
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.training.model_selection import PredictFunction, predict_until
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger

_MAX_ROWS, _MAX_SECONDS = 200, 2
_WARNING_RELATIVE_CHANGE = 0.1


@dataclass(frozen=True)
class ForgettingProbe:
    inputs: list[Any]
    references: list[Any]
    metrics: Mapping[str, Any]
    base_scores: dict[str, float]

    def report_change(self, predict: PredictFunction) -> dict[str, Any]:
        """Score the fine-tuned model, log the comparison, and return it for training.json."""
        scores = compute_metrics(self.metrics, predict(self.inputs), self.references)
        changes = ", ".join(f"{key} {self.base_scores[key]:.2f} → {value:.2f}" for key, value in scores.items())
        logger.info(f"On {format_count(len(self.inputs), 'validation row')} of the base model: {changes}.")
        before, after, metric = (next(iter(values.values())) for values in (self.base_scores, scores, self.metrics))
        loss = before - after if getattr(metric, "greater_is_better", True) else after - before
        if loss > _WARNING_RELATIVE_CHANGE * abs(before):
            logger.warning("The model has forgotten part of its earlier data. To keep it, add earlier rows to --train.")
        return {"rows": len(self.inputs), "before": self.base_scores, "after": scores}


def create_forgetting_probe(base_model: LoadedModel, task_name: str) -> ForgettingProbe | None:
    """Score `base_model` before it is modified. If that is impossible, log the reason and return `None`."""
    task, model, processor, directory = base_model

    def predict(inputs: list[Any]) -> list[Any]:
        return [n_best[0].output for n_best in task.predict(model, processor, inputs, num_beams=1)]

    if task.name != task_name:
        reason = f"the base model has the task {task.name}"
    elif not task.metrics:
        reason = "this task's scores cannot be computed from saved rows"
    elif not (directory / VALIDATION_ROWS_PATH).is_file():
        reason = f"the base model has no {VALIDATION_ROWS_PATH}"
    else:
        try:
            with (directory / VALIDATION_ROWS_PATH).open("rb") as file, torch.random.fork_rng([]):
                rows = [(row["source"], row["target"]) for row in map(json.loads, islice(file, _MAX_ROWS))]
                inputs, references = map(list, zip(*rows, strict=True))
                outputs = predict_until(predict, inputs, time.monotonic() + _MAX_SECONDS)
        except (UserError, ValueError, KeyError) as error:
            reason = f"the base model's {VALIDATION_ROWS_PATH} is not usable ({str(error).rstrip('.')})"
        else:
            inputs, references, metrics = inputs[: len(outputs)], references[: len(outputs)], load_metrics(task)
            return ForgettingProbe(inputs, references, metrics, compute_metrics(metrics, outputs, references))
    logger.info("Forgetting is not measured: %s. To check it, evaluate both models on the earlier data.", reason)
    return None
