"""Evaluates the model during a run: the validation loss, sample predictions and the choice of weights."""

from collections.abc import Sequence
from typing import Any

import torch

from s2s_hub.data.splitting import select_split_rows
from s2s_hub.evaluation.scoring import compute_total_loss, load_metrics
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.datasets import sample_row_indices
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.training.model_selection import ScoredSnapshot, load_best_snapshot
from s2s_hub.training.preparation import TrainingSetup
from s2s_hub.training.trainer_state import WeightSnapshot

_MAX_MEMORIZED_ROWS = 250
_SAMPLE_COUNT = 2
_MAX_SAMPLE_TOKENS = 100  # An undertrained model may generate up to the length limit, at the budget's expense.


class Validator:
    def __init__(self, args: TrainingArguments, setup: TrainingSetup, distributed: DistributedContext) -> None:
        self.task, self.model, self.processor, self.split = args.task, setup.model, setup.processor, setup.valid
        self.distributed, self.metrics = distributed, load_metrics(args.task)
        self.loss_split = setup.valid
        if setup.recipe.memorize:  # The loss on the training rows determines when they are memorized.
            indices = sample_row_indices(setup.train.corpus, _MAX_MEMORIZED_ROWS, args.seed)
            self.loss_split = select_split_rows(setup.train, indices)

    def compute_loss(self) -> float:
        """Each process evaluates one shard of the batches."""
        shard = slice(self.distributed.rank, None, self.distributed.world_size)
        sums = compute_total_loss(self.task, self.model.eval(), self.processor, self.loss_split.encoded, shard)
        losses, weights = zip(*self.distributed.all_gather_object(sums), strict=True)
        return sum(losses) / max(sum(weights), 1)

    def predict(self, inputs: list[Any], **options: Any) -> list[Any]:
        """Return the greedy output for each input."""
        predictions = self.task.predict(self.model, self.processor, inputs, num_beams=1, **options)
        return [n_best[0].output for n_best in predictions]

    def predict_samples(self, step: int) -> list[dict[str, Any]]:
        rows, inputs = self.split.corpus.rows[:_SAMPLE_COUNT], list(self.split.inputs[:_SAMPLE_COUNT])
        with torch.random.fork_rng([]):  # A task that samples its outputs must not change the training run.
            outputs = self.predict(inputs, max_new_tokens=_MAX_SAMPLE_TOKENS)
        return [
            {"step": step, "input": source, "output": output, "reference": target}
            for source, output, target in zip(rows["source"], outputs, rows["target"], strict=True)
        ]

    def load_best_snapshot(self, snapshots: Sequence[WeightSnapshot], deadline: float | None) -> ScoredSnapshot:
        inputs, references = list(self.split.inputs[:]), self.split.corpus.references
        with torch.random.fork_rng([]):
            return load_best_snapshot(self.model, self.predict, snapshots, inputs, references, self.metrics, deadline)
