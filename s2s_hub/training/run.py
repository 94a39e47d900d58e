"""One training run: read the data, resume or prepare, train, select the weights and save."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from s2s_hub.errors import UserError
from s2s_hub.evaluation.scoring import format_scores
from s2s_hub.persistence.layout import CONFIG_NAME, FINGERPRINT_PATH, SUMMARY_NAME
from s2s_hub.persistence.output_directory import TENSORBOARD_DIRECTORY, get_staging_directory
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Corpus
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.callbacks import HistoryCallback, ProgressCallback, TensorBoardCallback, TrainerCallback
from s2s_hub.training.checkpoint import CheckpointManager, ResumedRun
from s2s_hub.training.datasets import read_corpora
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.training.fingerprint import TASK_KEY, RunFingerprint, compute_fingerprint, find_changes, refuse_changes
from s2s_hub.training.forgetting import ForgettingProbe, create_forgetting_probe
from s2s_hub.training.model_selection import load_snapshot
from s2s_hub.training.preparation import prepare_full_split, prepare_training
from s2s_hub.training.results import TrainingResult, check_output_files, read_result, write_result
from s2s_hub.training.signals import catch_stop_signals
from s2s_hub.training.trainer import PhaseResult, StopReason, Trainer
from s2s_hub.training.trainer_state import TrainerState
from s2s_hub.utils.filesystem import read_json
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger

_SIGNAL_GRACE_SECONDS = 30  # After this, a second Ctrl-C aborts without saving.
_MIN_USEFUL_STEPS = 20


def run_training(
    args: TrainingArguments, distributed: DistributedContext, user_callbacks: Sequence[TrainerCallback]
) -> TrainingResult:
    """The main process must hold the lock on `args.output_directory`."""
    output_directory, is_main_process = args.output_directory, distributed.is_main_process
    callbacks = [*_create_default_callbacks(args), *user_callbacks] if is_main_process else []
    distributed.initialize(args.device)
    checkpoints = CheckpointManager(args, distributed)
    resumed = checkpoints.load() if args.resume else None
    is_same_task = resumed and resumed.checkpoint.state.fingerprint[TASK_KEY] == args.task.name
    corpus, valid_corpus = read_corpora(args, resumed.recipe if resumed and is_same_task else args.recipe)
    fingerprint = compute_fingerprint(args, distributed, corpus, valid_corpus)
    if resumed:
        state = resumed.checkpoint.state
        if changes := find_changes(state.fingerprint, state.recipe, fingerprint, args):
            corpora = _read_without_header(args, distributed, resumed) if is_same_task else None
            corpus, valid_corpus = corpora or refuse_changes(changes)
        logger.info(f"Resuming from step {state.global_step:,}.")
    elif args.resume:
        finished_result = _find_finished_result(args, fingerprint) if is_main_process else None
        if finished_result := distributed.broadcast_object(finished_result):
            return finished_result

    probe = create_forgetting_probe(args.base_model, args.task.name) if args.base_model and is_main_process else None
    setup = prepare_training(args, distributed, corpus, valid_corpus, resumed)
    if is_main_process:
        check_output_files(setup, output_directory)
    if not resumed:
        recipe = setup.recipe.model_dump(mode="json", exclude_none=True)
        state = TrainerState(fingerprint=fingerprint, recipe=recipe, run_start_time=args.start_time)
    with catch_stop_signals(_SIGNAL_GRACE_SECONDS) as stop_event:
        trainer = Trainer(args, setup, state, distributed, checkpoints, callbacks, stop_event)
        result = trainer.train(resumed.checkpoint if resumed else None)
        training_result = _finish_run(trainer, result, probe) if is_main_process else None
    training_result = distributed.broadcast_object(training_result)
    assert training_result is not None
    return training_result


def _create_default_callbacks(args: TrainingArguments) -> list[TrainerCallback]:
    callbacks = [HistoryCallback(get_staging_directory(args.output_directory)), ProgressCallback()]
    if args.recipe.tensorboard:
        callbacks.append(TensorBoardCallback(args.output_directory / TENSORBOARD_DIRECTORY))
    return callbacks


def _read_without_header(
    args: TrainingArguments, distributed: DistributedContext, resumed: ResumedRun
) -> tuple[Corpus, Corpus | None] | None:
    """Return the checkpoint's data, if the release that wrote it took a header for the first example."""
    state = resumed.checkpoint.state
    if args.train_data.header_row is not None or resumed.recipe.refit is not None:  # Later releases set `refit`.
        return None
    valid_data = args.valid_data and replace(args.valid_data, header_row=0)
    args = replace(args, train_data=replace(args.train_data, header_row=0), valid_data=valid_data)
    with suppress(UserError):
        corpora = read_corpora(args, resumed.recipe)
        if not find_changes(state.fingerprint, state.recipe, compute_fingerprint(args, distributed, *corpora), args):
            return corpora
    return None


def _find_finished_result(args: TrainingArguments, fingerprint: RunFingerprint) -> TrainingResult | None:
    """Handle `--resume` without a checkpoint: the run has either finished, or stopped before its first checkpoint."""
    directory = args.output_directory
    if (directory / CONFIG_NAME).exists():
        changes = _compare_with_saved_run(args, fingerprint)
        if changes == [] and not (result := read_result(directory)).interrupted:
            logger.info("The run in %s has finished already.", directory)
            return result
        if not args.overwrite:
            if changes is None:
                raise UserError(f"{directory} holds a model, and no run to resume. To train it further, use --from.")
            if changes:
                refuse_changes(changes)
    logger.info("There is no checkpoint yet, so training starts from the beginning.")
    return None


def _compare_with_saved_run(args: TrainingArguments, fingerprint: RunFingerprint) -> list[str] | None:
    """Return the differences from the run that saved the model in the output directory, if it left a record."""
    saved_fingerprint, summary = (read_json(args.output_directory / name) for name in (FINGERPRINT_PATH, SUMMARY_NAME))
    return (
        find_changes(saved_fingerprint, summary["recipe"], fingerprint, args) if saved_fingerprint and summary else None
    )


def _finish_run(trainer: Trainer, result: PhaseResult, probe: ForgettingProbe | None) -> TrainingResult:
    """Save the model, unless a run that did not succeed would replace another run's model."""
    args, state, directory = trainer.args, trainer.state, trainer.args.output_directory
    is_interrupted = result.stop_reason is StopReason.INTERRUPTED
    if (directory / CONFIG_NAME).exists() and not (
        _compare_with_saved_run(args, state.fingerprint) == [] and read_result(directory).interrupted
    ):
        unchanged = f"The model in {directory} is unchanged, since this run"
        if is_interrupted:
            logger.warning("%s was interrupted. To continue it, give the same command with --resume.", unchanged)
            return TrainingResult(directory, state.global_step, {}, interrupted=True)
        if result.stop_reason is StopReason.DIVERGED:
            raise UserError(f"{unchanged}'s loss stopped being finite.")
        if args.max_minutes and state.global_step < min(_MIN_USEFUL_STEPS, trainer.schedules.max_steps or math.inf):
            raise UserError(f"{unchanged} had time for {format_count(state.global_step, 'step')}. Raise --max-minutes.")
    summary = {"recipe": state.recipe, "seed": args.seed, "train_rows": trainer.setup.train_row_count}
    summary |= {"base_model": args.base_model_id} if args.base_model_id else {}
    entries, outputs = _finalize_weights(trainer, result)
    summary |= entries
    if probe:
        summary["forgetting"] = probe.report_change(trainer.validator.predict)
    summary["checkpoint_seconds"] = round(trainer.checkpoints.total_seconds, 2)
    with catch_stop_signals():
        write_result(trainer.setup, state, summary, outputs, directory)
    logger.info(f"Saved the model in {directory} after {state.run_seconds:.0f} s.")
    if is_interrupted:
        logger.warning("Training was interrupted. To continue, give the same command with --resume.")
    else:
        trainer.checkpoints.remove()
    return read_result(directory)


def _finalize_weights(trainer: Trainer, result: PhaseResult) -> tuple[dict[str, Any], list[Any]]:
    """Select, score, calibrate and refit. Return the entries of training.json, and the validation predictions."""
    task, setup, model, processor = trainer.task, trainer.setup, trainer.model, trainer.processor
    is_interrupted = result.stop_reason is StopReason.INTERRUPTED
    snapshots = result.snapshots[:1] if setup.recipe.memorize else result.snapshots
    deadline = time.monotonic() if is_interrupted else setup.budget.deadline
    snapshot, scores, outputs = trainer.validator.load_best_snapshot(snapshots, deadline)
    scores = scores or task.measure(model, processor, setup.valid.corpus)
    scores.setdefault("loss", snapshot.loss)
    task.calibrate(setup.valid, model, processor)
    row_count = len(outputs) or len(setup.valid.encoded)
    rows = format_count(row_count, "training row" if setup.validates_on_training_rows else "validation row")
    logger.info(
        f"{'Scored' if result.refit_snapshot else 'Kept'} step {snapshot.step:,}. On {rows}: {format_scores(scores)}."
    )

    is_refitted = result.refit_snapshot is not None
    if result.refit_snapshot:
        load_snapshot(model, snapshot := result.refit_snapshot)
    if setup.full_corpus and result.stop_reason is StopReason.FINISHED and type(task).refit is not Task.refit:
        task.refit(prepare_full_split(trainer.args, setup, augment=False), model, processor, setup.recipe)
        is_refitted = True
    summary = {
        "steps": trainer.state.global_step,
        "kept_step": snapshot.step,
        "interrupted": is_interrupted,
        "validation": {"rows": row_count, **scores},
        "scored_on_training_rows": setup.validates_on_training_rows,
        "refitted": is_refitted,
    }
    return summary, outputs
