"""The training loop. The main phase may be followed by the task's final phase, or by a refit on all rows."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from s2s_hub.errors import UserError
from s2s_hub.tasks.types import FinalPhase
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.callbacks import TrainerCallback
from s2s_hub.training.checkpoint import CheckpointManager, capture_checkpoint, restore_checkpoint
from s2s_hub.training.datasets import Batch, BatchLoader
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.training.lr_scheduler import Schedule, ScheduleFactory
from s2s_hub.training.model_selection import load_snapshot
from s2s_hub.training.optimizer import build_optimizer
from s2s_hub.training.preparation import TrainingSetup, prepare_full_split
from s2s_hub.training.trainer_state import Checkpoint, TrainerState, ValidationRecord, WeightSnapshot
from s2s_hub.training.validation import Validator
from s2s_hub.utils.logging import logger

REFIT_START, REFIT_LR_FACTOR = 0.85, 0.25
_MAX_REFIT_ROWS, _MIN_REFIT_EPOCHS = 20_000, 2
_MIN_SELECTION_ROWS = 100  # On fewer rows, the difference between two snapshots' scores is mostly noise.


class StopReason(Enum):
    FINISHED = auto()
    INTERRUPTED = auto()
    DIVERGED = auto()


class PhaseResult(NamedTuple):
    snapshots: list[WeightSnapshot]
    """The candidates for model selection, latest first. None has been trained on held-out rows."""
    stop_reason: StopReason
    refit_snapshot: WeightSnapshot | None = None
    """The weights after further training on all rows. They are saved instead of the selected snapshot."""


@dataclass(frozen=True, kw_only=True)
class Phase:
    loader: BatchLoader
    compute_loss: Callable[[Batch], Tensor]
    optimizer: torch.optim.Optimizer
    schedule: Schedule
    progress_range: tuple[float, float]
    keep_initial_weights: bool = False
    """Whether the initial weights are a candidate, in case no step improves on them."""
    validates: bool = True
    should_end_early: Callable[[], bool] = lambda: False


class Trainer:
    def __init__(
        self,
        args: TrainingArguments,
        setup: TrainingSetup,
        state: TrainerState,
        distributed: DistributedContext,
        checkpoints: CheckpointManager,
        callbacks: Sequence[TrainerCallback],
        stop_event: threading.Event,
    ) -> None:
        self.args, self.setup, self.state = args, setup, state
        self.task, self.model, self.processor, self.recipe = args.task, setup.model, setup.processor, setup.recipe
        self.distributed, self.checkpoints = distributed, checkpoints
        self.callbacks, self.stop_event = callbacks, stop_event
        self.autocast = partial(torch.autocast, distributed.device.type, torch.bfloat16, enabled=setup.budget.bf16)
        self.parameters = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        self.validator = Validator(args, setup, distributed)
        self.loader = BatchLoader(setup.train, self.recipe, args, distributed)
        deadline, steps_per_epoch = distributed.broadcast_object(setup.budget.deadline), self.loader.steps_per_epoch
        self.schedules = ScheduleFactory(self.recipe, args.max_steps, deadline, steps_per_epoch, distributed.get_time)

    def train(self, checkpoint: Checkpoint | None = None) -> PhaseResult:
        """Run all phases, or the rest of them from `checkpoint`."""
        self.checkpoints.reset_timer()
        for callback in self.callbacks:
            callback.on_train_begin(self.state)
        try:
            final = self.task.final_phase(self.setup.train, self.model, self.processor, self.recipe)
            if not self.state.previous_snapshots:
                result = self._run_main_phase(final, checkpoint)
                if result.stop_reason is not StopReason.FINISHED:
                    return result
                self.state.previous_snapshots, checkpoint = result.snapshots, None
            return self._run_final_phase(final, checkpoint) if final else self._run_refit_phase(checkpoint)
        finally:
            for callback in self.callbacks:
                callback.on_train_end(self.state)

    def compute_loss(self, batch: Batch) -> Tensor:
        return self.model(**send_to_device(self.task.collate(batch, self.processor), self.model.device)).loss

    def training_step(self, phase: Phase, batch: Batch) -> tuple[float, bool, bool]:
        """Make one update. Return the loss, NaN if it diverged, and whether any process asks to stop and to save."""
        with self.autocast():
            loss = phase.compute_loss(batch)
        loss.backward()
        if any(callback.should_stop(self.state) for callback in self.callbacks):
            self.stop_event.set()
        parameters = list(self.parameters.values())
        mean_loss, stop_votes, save_votes = self.distributed.all_reduce_gradients(
            parameters, [loss.item(), self.stop_event.is_set(), self.checkpoints.is_save_due()]
        )
        if math.isfinite(nn.utils.clip_grad_norm_(parameters, self.recipe.clip_norm)):
            phase.optimizer.step()
        else:
            mean_loss = math.nan
        phase.optimizer.zero_grad()
        return mean_loss, stop_votes > 0, save_votes > 0

    def _run_main_phase(self, final: FinalPhase | None, checkpoint: Checkpoint | None) -> PhaseResult:
        fraction = 1 - final.share if final else 1
        min_refit_steps = None if final or not self.schedules.has_budget else self._get_min_refit_steps()
        phase = Phase(
            loader=self.loader,
            compute_loss=self.compute_loss,
            optimizer=build_optimizer(self.model, self.recipe),
            schedule=self.schedules.create_first(fraction, is_resumed=checkpoint is not None),
            progress_range=(0, fraction),
            keep_initial_weights=self.args.base_model is not None,
            should_end_early=partial(self._is_refit_due, min_refit_steps),
        )
        return self._run_phase(phase, checkpoint)

    def _run_final_phase(self, final: FinalPhase, checkpoint: Checkpoint | None) -> PhaseResult:
        previous_snapshots, start = self.state.previous_snapshots, 1 - final.share
        if not (schedule := self.schedules.create_second(previous_snapshots[0].step, start)):
            return PhaseResult(previous_snapshots, StopReason.FINISHED)
        logger.info("The final phase begins: %s.", final.name)
        recipe = self.recipe.model_copy(update={"learning_rate": final.learning_rate, "weight_decay": 0.0})
        phase = Phase(
            loader=self.loader,
            compute_loss=final.loss,
            optimizer=build_optimizer(self.model, recipe),
            schedule=schedule,
            progress_range=(start, 1),
            keep_initial_weights=True,
        )
        result = self._run_phase(phase, checkpoint)
        return PhaseResult([result.snapshots[0], *previous_snapshots], result.stop_reason)

    def _run_refit_phase(self, checkpoint: Checkpoint | None) -> PhaseResult:
        """Continue from the selected snapshot on all rows. Its scores remain those that the run reports."""
        state, min_steps = self.state, self._get_min_refit_steps()
        used_steps = state.global_step - (state.phase_step if checkpoint else 0)
        has_budget_left = checkpoint or not self.schedules.has_budget or self._is_refit_due(min_steps)
        if not (min_steps and has_budget_left):
            return PhaseResult(state.previous_snapshots, StopReason.FINISHED)
        if not checkpoint:
            state.previous_snapshots = [self._select_refit_start(state.previous_snapshots)]
            if state.previous_snapshots[0].step == 0:  # No step improved on the base model, so it stays unchanged.
                return PhaseResult(state.previous_snapshots, StopReason.FINISHED)
        loader = BatchLoader(prepare_full_split(self.args, self.setup, True), self.recipe, self.args, self.distributed)
        if not (schedule := self.schedules.create_second(used_steps, REFIT_START, min_steps)):
            return PhaseResult(state.previous_snapshots, StopReason.FINISHED)
        logger.info("Training continues on all rows. The scores will be those from before it saw the held-out rows.")
        assert self.recipe.learning_rate is not None
        recipe = self.recipe.model_copy(update={"learning_rate": REFIT_LR_FACTOR * self.recipe.learning_rate})
        phase = Phase(
            loader=loader,
            compute_loss=self.compute_loss,
            optimizer=build_optimizer(self.model, recipe),
            schedule=schedule,
            progress_range=(REFIT_START, 1),
            validates=False,
        )
        snapshots, stop_reason, _ = self._run_phase(phase, checkpoint)
        refit_snapshot = snapshots[0] if stop_reason is StopReason.FINISHED else None
        return PhaseResult(state.previous_snapshots, stop_reason, refit_snapshot)

    def _get_min_refit_steps(self) -> int | None:
        """Return the fewest steps that are worth a refit phase, or `None` if the run is not eligible for one."""
        corpus = self.setup.full_corpus
        if corpus is None or len(corpus.rows) > _MAX_REFIT_ROWS or self.task.sequential or not self.task.metrics:
            return None
        examples_per_step = len(self.setup.train.encoded) / self.loader.steps_per_epoch
        return math.ceil(_MIN_REFIT_EPOCHS * len(corpus.rows) / examples_per_step)

    def _is_refit_due(self, min_steps: int | None) -> bool:
        """Whether the main phase has reached `REFIT_START`, and the rest of the budget is about `min_steps` or more."""
        progress = self.state.progress or 0
        return bool(min_steps and progress >= REFIT_START and self.state.global_step * (1 / progress - 1) >= min_steps)

    def _select_refit_start(self, snapshots: list[WeightSnapshot]) -> WeightSnapshot:
        has_base_model = snapshots[-1].step == 0
        if len(snapshots) == 1 or (len(self.setup.valid.encoded) < _MIN_SELECTION_ROWS and not has_base_model):
            return snapshots[0]
        step = self.validator.load_best_snapshot(snapshots, self.schedules.get_partial_deadline(0.2)).snapshot.step
        step = self.distributed.broadcast_object(step)
        load_snapshot(self.model, snapshot := next(snapshot for snapshot in snapshots if snapshot.step == step))
        return snapshot

    def _run_phase(self, phase: Phase, checkpoint: Checkpoint | None) -> PhaseResult:
        state, schedule, optimizer = self.state, phase.schedule, phase.optimizer
        peak_rates = [group["lr"] for group in optimizer.param_groups]
        if checkpoint:
            restore_checkpoint(checkpoint, self.model, optimizer, schedule, self.distributed)
        else:
            state.phase_step, state.recent_losses = 0, []
            state.best_snapshot = self._take_snapshot(phase) if phase.keep_initial_weights else None

        self.model.train()
        for batch in phase.loader.iterate_from(state.global_step):
            lr_factor = schedule.get_lr_factor(state.phase_step)
            for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
                group["lr"] = peak_rate * lr_factor
            loss, should_stop, should_save = self.training_step(phase, batch)
            if math.isnan(loss):
                break
            self._record_step(phase, loss)

            latest, is_finished = None, schedule.is_finished(state.phase_step) or phase.should_end_early()
            if phase.validates and (is_finished or schedule.is_validation_due(state.phase_step)):
                start_time, latest = self.distributed.get_time(), self._take_snapshot(phase)
                if not math.isfinite(latest.loss):
                    break
                self._record_validation(latest, peak_rates[0] * lr_factor)
                schedule.record_validation(state.phase_step, latest.loss, self.distributed.get_time() - start_time)
                is_finished = is_finished or latest.loss < (self.recipe.target_loss or -math.inf)
                self.model.train()
            if (should_save or should_stop) and not is_finished:
                captured = capture_checkpoint(state, self.model, optimizer, schedule, self.distributed)
                self.checkpoints.save(captured, self.model, self.processor)
            if is_finished or should_stop:
                latest, best = latest or self._take_snapshot(phase), state.best_snapshot
                snapshots = [latest, best] if best and best.loss < latest.loss else [latest]
                return PhaseResult(snapshots, StopReason.FINISHED if is_finished else StopReason.INTERRUPTED)

        message = (
            f"The loss stopped being finite at step {state.global_step + 1}. "
            "Train again with a lower --set learning_rate."
        )
        if not (fallback := state.best_snapshot or next(iter(state.previous_snapshots), None)):
            raise UserError(message)
        logger.warning("%s", message)
        return PhaseResult([fallback], StopReason.DIVERGED)

    def _record_step(self, phase: Phase, loss: float) -> None:
        state, (start, end) = self.state, phase.progress_range
        state.global_step += 1
        state.phase_step += 1
        state.recent_losses.append(loss)
        progress = phase.schedule.get_progress(state.phase_step)
        state.progress = None if progress is None else start + (end - start) * min(progress, 1)
        for callback in self.callbacks:
            callback.on_step_end(state)

    def _record_validation(self, snapshot: WeightSnapshot, learning_rate: float) -> None:
        state, step = self.state, self.state.global_step
        if state.best_snapshot is None or snapshot.loss <= state.best_snapshot.loss:
            state.best_snapshot = snapshot
        epoch, train_loss = step / self.loader.steps_per_epoch, sum(state.recent_losses) / len(state.recent_losses)
        state.history.append(
            ValidationRecord(step, epoch, state.train_seconds, learning_rate, train_loss, snapshot.loss)
        )
        state.recent_losses = []
        if self.distributed.is_main_process:
            state.samples += self.validator.predict_samples(step)
        for callback in self.callbacks:
            callback.on_validation_end(state)

    def _take_snapshot(self, phase: Phase) -> WeightSnapshot:
        with self.autocast():
            loss = self.validator.compute_loss() if phase.validates else math.nan
        weights = {name: weight.detach().clone() for name, weight in self.parameters.items()}
        return WeightSnapshot(self.state.global_step, loss, weights)
