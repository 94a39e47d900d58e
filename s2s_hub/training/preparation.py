"""Calls a task's training hooks, from the corpus to a model that is ready for its first step."""

from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate.utils import set_seed
from transformers import PreTrainedModel

from s2s_hub.errors import UserError
from s2s_hub.persistence.loading import compute_vocabulary_checksum
from s2s_hub.tasks.recipe import Recipe
from s2s_hub.tasks.types import Budget, Corpus, Kind, Processor, Split
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.checkpoint import ResumedRun
from s2s_hub.training.datasets import encode_split, split_corpora
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.utils import hardware
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger
from s2s_hub.vectors.initialization import initialize_from_vectors

_MIN_HOLD_OUT_CORPUS_ROWS = 40  # A smaller corpus would have a single validation row.
_MEMORIZED_LOSS = 0.005
_DEFAULT_MAX_EPOCHS = 300
_SAVE_SECONDS = 2.5  # Reserved for writing the model and the plot.


@dataclass(frozen=True, kw_only=True)
class TrainingSetup:
    model: PreTrainedModel
    processor: Processor
    train: Split
    valid: Split
    recipe: Recipe
    """With every key resolved."""
    budget: Budget
    validates_on_training_rows: bool
    full_corpus: Corpus | None
    """The training rows with those held out from them, if the model is to be refitted on both."""
    train_row_count: int
    """Before augmentation."""


def prepare_training(
    args: TrainingArguments,
    distributed: DistributedContext,
    corpus: Corpus,
    valid_corpus: Corpus | None,
    resumed: ResumedRun | None,
) -> TrainingSetup:
    task, device = args.task, distributed.device
    existing = resumed or args.base_model
    recipe, processor = resumed.recipe if resumed else args.recipe, existing.processor if existing else None
    if not resumed:
        if args.base_model:
            recipe, processor = task.prepare_fine_tuning(corpus, recipe, args.base_model.model, processor)
        recipe = task.settle(corpus, _apply_run_defaults(recipe, args, corpus, valid_corpus))
    validates_on_training_rows = valid_corpus is None and bool(recipe.memorize)
    full_corpus = corpus if recipe.refit and valid_corpus is None and not recipe.memorize else None
    corpus, valid_corpus = split_corpora(task, corpus, valid_corpus, recipe, args.seed)
    augmented = task.augment(corpus, recipe, args.seed)
    if not existing:
        processor = task.build_processor(corpus, recipe) if distributed.is_main_process else None
        processor = distributed.broadcast_object(processor)
    train, valid = (encode_split(task, rows, processor, recipe.max_length) for rows in (augmented, valid_corpus))

    set_seed(args.seed)
    hardware.configure_allocator()
    start_time = resumed.checkpoint.state.run_start_time if resumed else args.start_time
    budget = _create_budget(args, distributed, recipe, start_time)
    if resumed:
        model = resumed.model
    else:
        base_model = args.base_model and args.base_model.model
        model, recipe = task.build_model(train.corpus, train.encoded, processor, recipe, budget, base_model)
        model.config.update({"task": task.name, "task_distribution": task.distribution})
        model.config.column_names = list(corpus.columns) or None
        model.config.vocabulary_checksum = compute_vocabulary_checksum(processor)
    if vectors := args.recipe.vectors:
        initialize_from_vectors(task, model, processor, vectors, recipe.freeze_vectors, not resumed)
        recipe = recipe.model_copy(update={"vectors": Path(vectors).name})  # A shared recipe must hold no local path.
    distributed.broadcast_parameters(list(model.to(device).parameters()))
    train, valid = task.precompute(train, valid, model, processor, recipe, budget)
    logger.info(
        f"Training {model.num_parameters(only_trainable=True):,} parameters on "
        f"{format_count(len(train.encoded), 'example')} ({device.type}, {'bf16' if budget.bf16 else 'fp32'}"
        f"{f', {distributed.world_size} processes' * (distributed.world_size > 1)})."
    )
    torch.manual_seed(args.seed + distributed.rank)  # Each process gets different dropout masks.
    return TrainingSetup(
        model=model,
        processor=processor,
        train=train,
        valid=valid,
        recipe=recipe,
        budget=budget,
        validates_on_training_rows=validates_on_training_rows,
        full_corpus=full_corpus,
        train_row_count=len(corpus.rows),
    )


def prepare_full_split(args: TrainingArguments, setup: TrainingSetup, augment: bool) -> Split:
    """Encode `setup.full_corpus` as the training split was."""
    task, recipe, corpus = args.task, setup.recipe, setup.full_corpus
    assert corpus is not None
    corpus = task.augment(corpus, recipe, args.seed) if augment else corpus
    split = encode_split(task, corpus, setup.processor, recipe.max_length, report=False)
    return (
        task.precompute(split, setup.valid, setup.model, setup.processor, recipe, setup.budget)[0] if augment else split
    )


def _apply_run_defaults(recipe: Recipe, args: TrainingArguments, corpus: Corpus, valid_corpus: Corpus | None) -> Recipe:
    """Set the keys that a new run enables. In the saved recipe of an older checkpoint, they stay unset."""
    has_answers = args.task.output_kind in (Kind.TEXT, Kind.LABEL) and not args.task.sequential
    if has_answers and valid_corpus is None and len(corpus.rows) < _MIN_HOLD_OUT_CORPUS_ROWS:
        recipe = recipe.with_defaults(memorize=True)
        if recipe.memorize and args.max_steps is None:
            recipe = recipe.with_defaults(target_loss=_MEMORIZED_LOSS)
    return recipe.with_defaults(refit=True, max_epochs=_DEFAULT_MAX_EPOCHS)


def _create_budget(
    args: TrainingArguments, distributed: DistributedContext, recipe: Recipe, start_time: float
) -> Budget:
    device = distributed.device
    if recipe.precision == "bf16" and not hardware.can_run_bf16(device):
        raise UserError("This processor cannot run an LSTM in bf16. Drop precision=bf16.")
    bf16 = hardware.has_native_bf16(device) if recipe.precision == "auto" else recipe.precision == "bf16"
    flops = distributed.broadcast_object(hardware.estimate_flops(device, bf16) * distributed.world_size)
    deadline = None if args.max_minutes is None else start_time + 60 * args.max_minutes - _SAVE_SECONDS
    return Budget(args.max_steps, args.max_minutes, flops, bf16, deadline)
