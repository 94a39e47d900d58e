"""Computes a model's loss and metrics on a dataset, for both training and evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from accelerate.utils import send_to_device
from datasets import Dataset
from transformers import PreTrainedModel

from s2s_hub.data.batching import create_length_batches
from s2s_hub.tasks import registry
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Processor

_BATCH_TOKENS = 2000


def load_metrics(task: Task, names: Sequence[str] | None = None) -> dict[str, Any]:
    """Instantiate the metric plugins `names`, by default those of `task`."""
    return {name: registry.find_plugin("metric", name).load()() for name in names or task.metrics}


def compute_metrics(metrics: Mapping[str, Any], outputs: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for metric in metrics.values():
        scores |= metric.compute(predictions=outputs, references=references)
    return scores


@torch.no_grad()
def compute_total_loss(
    task: Task, model: PreTrainedModel, processor: Processor, encoded: Dataset, shard: slice = slice(None)
) -> tuple[float, float]:
    """Return the weighted sum of losses and the sum of weights, over the batches that `shard` selects."""
    total_loss = total_weight = 0.0
    for indices in create_length_batches(encoded["length"][:], _BATCH_TOKENS)[shard]:
        batch = encoded[indices]
        weight = sum(batch["weight"])
        total_loss += weight * model(**send_to_device(task.collate(batch, processor), model.device)).loss.item()
        total_weight += weight
    return total_loss, total_weight


def format_scores(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
