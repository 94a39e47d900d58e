"""Reads, splits, encodes and batches the user's examples."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from s2s_hub.data.arrow import read_numeric_column, release_pages
from s2s_hub.data.batching import ShuffledBatches, StreamedBatches
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.data.splitting import select_corpus_rows, select_split_rows
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.recipe import Recipe
from s2s_hub.tasks.types import Corpus, Processor, Split
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger

type Batch = Mapping[str, list[Any]]


class BatchLoader:
    """An endless sequence of batches that depends only on the seed and the step. The processes take turns in it."""

    def __init__(self, split: Split, recipe: Recipe, args: TrainingArguments, distributed: DistributedContext) -> None:
        assert recipe.batch_tokens is not None
        self.encoded, self.rank, self.world_size = split.encoded, distributed.rank, distributed.world_size
        lengths = read_numeric_column(split.encoded, "length")
        self.sampler = (
            StreamedBatches(lengths, recipe.batch_tokens, self.world_size)
            if args.task.sequential
            else ShuffledBatches(lengths, recipe.batch_tokens, args.seed)
        )
        self.steps_per_epoch = math.ceil(self.sampler.batches_per_epoch / self.world_size)

    def iterate_from(self, step: int) -> Iterator[Batch]:
        for indices in islice(self.sampler.iterate_from(step * self.world_size), self.rank, None, self.world_size):
            yield self.encoded[indices]
            release_pages()


def read_corpora(args: TrainingArguments, recipe: Recipe) -> tuple[Corpus, Corpus | None]:
    """Return the training corpus, and the validation corpus if the user provided one."""
    base_config = args.base_model.model.config if args.base_model else None
    task_options = getattr(base_config, "task_options", None) or {}
    settings = {**recipe.model_dump(exclude_none=True), **task_options, **args.user_settings}
    source, valid_source = args.train_data.open(with_validation=args.valid_data is None)
    column_names = getattr(base_config, "column_names", None) or []
    corpus = args.task.read(replace(source, trained_on=column_names, settings=settings))
    if args.valid_data is not None:
        valid_source = args.valid_data.open()[0]
    if valid_source is None:
        return corpus, None
    return corpus, args.task.read(replace(valid_source, trained_on=corpus.columns, settings=settings))


def split_corpora(task: Task, corpus: Corpus, valid: Corpus | None, recipe: Recipe, seed: int) -> tuple[Corpus, Corpus]:
    """Return the training rows and at most `recipe.valid_rows` validation rows, shuffled unless `task.sequential`."""
    if valid is None and recipe.memorize:
        valid = corpus
        logger.info("Training on every row, to memorize them all. The scores will be on those same rows.")
    elif valid is None:
        corpus, valid = task.hold_out(corpus, recipe, seed)
        logger.info("Held out %s for validation.", format_count(len(valid.rows), "row"))
    if task.sequential:
        return corpus, select_corpus_rows(valid, range(min(len(valid.rows), recipe.valid_rows)))
    return corpus, select_corpus_rows(valid, sample_row_indices(valid, recipe.valid_rows, seed))


def sample_row_indices(corpus: Corpus, max_rows: int, seed: int) -> list[int]:
    return random.Random(seed).sample(range(len(corpus.rows)), min(len(corpus.rows), max_rows))


def encode_split(task: Task, corpus: Corpus, processor: Processor, max_length: int, report: bool = True) -> Split:
    """Rows longer than `max_length` are skipped, never truncated."""
    split = Split(corpus, task.encode(corpus, processor), corpus.rows["source"])
    is_too_long = read_numeric_column(split.encoded, "length") > max_length
    if not is_too_long.any():
        return split
    kept_indices = np.flatnonzero(~is_too_long)
    if report:
        skipped_rows = SkippedRows(corpus.name, corpus.unit)
        for row_number in sorted(set(map(corpus.get_row_number, np.flatnonzero(is_too_long).tolist()))):
            skipped_rows.add(row_number, f"of over {max_length:,} tokens, the limit that --set max_length raises")
        skipped_rows.report(len(kept_indices))
    return select_split_rows(split, kept_indices)
