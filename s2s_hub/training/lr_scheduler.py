"""Schedules, which determine the learning rate at each step, when to validate and when to stop."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from s2s_hub.tasks.recipe import Recipe
from s2s_hub.utils.logging import logger


class Schedule(ABC):
    """`step` is the number of updates already made in the phase."""

    @abstractmethod
    def get_progress(self, step: int) -> float | None:
        """Return the completed fraction of the phase, or `None` while its length is unknown."""

    @abstractmethod
    def get_lr_factor(self, step: int) -> float:
        """Return the multiplier of the peak learning rate for the next update."""

    @abstractmethod
    def is_validation_due(self, step: int) -> bool: ...

    @abstractmethod
    def record_validation(self, step: int, loss: float, seconds: float) -> None: ...

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Return the state as JSON values. The keys are part of the checkpoint format."""

    @abstractmethod
    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...

    def is_finished(self, step: int) -> bool:
        return (self.get_progress(step) or 0) >= 1


class BudgetSchedule(Schedule):
    """Warmup, a constant rate, then linear decay to zero at the end of a budget of steps, time or both.

    With `max_steps`, the clock has no effect unless time is being used up faster than steps.
    """

    WARMUP_FRACTION = 0.05
    DECAY_FRACTION = 0.7
    VALIDATION_COUNT = 8
    MAX_VALIDATION_TIME_FRACTION = 0.02

    def __init__(
        self,
        max_steps: int | None,
        deadline: float | None,
        clock: Callable[[], float] = time.monotonic,
        time_fraction: float = 1,
        step_limit: float = math.inf,
    ) -> None:
        """The phase lasts `time_fraction` of the time between its start and `deadline`, or `step_limit` steps."""
        self.step_limit = step_limit
        self.max_steps, self.deadline, self.clock, self.time_fraction = max_steps, deadline, clock, time_fraction
        self.start_time = self.last_validation_time = clock()
        self.validation_seconds = 0.0
        self.validation_count = 0

    def get_progress(self, step: int) -> float:
        return max(step / self.max_steps if self.max_steps else 0, self._get_time_progress(step) if step else 0)

    def get_lr_factor(self, step: int) -> float:
        position = (step + 1) / self.max_steps if self.max_steps else max(self._get_time_progress(step), 1e-3)
        return max(0, min(position / self.WARMUP_FRACTION, 1, (1 - self.get_progress(step)) / self.DECAY_FRACTION))

    def is_validation_due(self, step: int) -> bool:
        if not self.max_steps:
            min_interval = self.validation_seconds / self.MAX_VALIDATION_TIME_FRACTION
            if self.clock() < self.last_validation_time + min_interval:
                return False
        return self._count_validation_intervals(step) > self.validation_count

    def record_validation(self, step: int, loss: float, seconds: float) -> None:
        self.validation_count = self._count_validation_intervals(step)
        self.validation_seconds, self.last_validation_time = seconds, self.clock()

    def state_dict(self) -> dict[str, Any]:
        seconds = self.clock() - self.start_time
        return {"seconds": seconds, "validations": self.validation_count, "each": self.validation_seconds}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.start_time -= state["seconds"]
        self.validation_count, self.validation_seconds = state["validations"], state["each"]

    def _count_validation_intervals(self, step: int) -> int:
        progress = step / self.max_steps if self.max_steps else self._get_time_progress(step)
        return math.floor(self.VALIDATION_COUNT * progress)

    def _get_time_progress(self, step: int) -> float:
        if self.deadline is None:
            return 0
        available_seconds = self.time_fraction * (self.deadline - self.start_time)
        # Reserve time for the last validation and for scoring, which decodes and costs about three validations.
        available_seconds -= min(4 * self.validation_seconds, available_seconds / 5)
        progress = (self.clock() - self.start_time) / available_seconds if available_seconds > 0 else 1
        return max(progress, step / self.step_limit)


class PlateauSchedule(Schedule):
    """For a run without a budget: a constant rate until the validation loss plateaus, then linear decay to zero."""

    WARMUP_STEPS = 100
    MIN_RELATIVE_IMPROVEMENT = 0.01

    def __init__(self, steps_per_epoch: int, max_stalled_validations: int) -> None:
        self.validation_interval = min(max(steps_per_epoch, self.WARMUP_STEPS), 2000)
        self.max_stalled_validations, self.stalled_validations, self.best_loss = max_stalled_validations, 0, math.inf
        self.decay_steps: range | None = None

    def get_progress(self, step: int) -> float | None:
        return step / self.decay_steps.stop if self.decay_steps else None

    def get_lr_factor(self, step: int) -> float:
        if self.decay_steps:
            return (self.decay_steps.stop - step) / len(self.decay_steps)
        return min((step + 1) / self.WARMUP_STEPS, 1)

    def is_validation_due(self, step: int) -> bool:
        return step % self.validation_interval == 0

    def record_validation(self, step: int, loss: float, seconds: float) -> None:
        if loss < self.best_loss * (1 - self.MIN_RELATIVE_IMPROVEMENT) - 1e-4:
            self.best_loss, self.stalled_validations = loss, 0
        else:
            self.stalled_validations += 1
        if self.stalled_validations == self.max_stalled_validations and not self.decay_steps:
            self.decay_steps = range(step, step + max(step // 2, self.validation_interval))

    def state_dict(self) -> dict[str, Any]:
        decay_bounds = self.decay_steps and (self.decay_steps.start, self.decay_steps.stop)
        return {"stalls": self.stalled_validations, "best": self.best_loss, "decay": decay_bounds}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.stalled_validations, self.best_loss = state["stalls"], state["best"]
        self.decay_steps = state["decay"] and range(*state["decay"])


class ScheduleFactory:
    """Divides a run's budget between its main phase and a second one."""

    MIN_STEP_LIMIT = 1000

    def __init__(
        self,
        recipe: Recipe,
        max_steps: int | None,
        deadline: float | None,
        steps_per_epoch: int,
        clock: Callable[[], float],
    ) -> None:
        self.recipe, self.deadline, self.steps_per_epoch, self.clock = recipe, deadline, steps_per_epoch, clock
        self.max_steps = max_steps or math.ceil((recipe.epochs or 0) * steps_per_epoch) or None
        self.has_budget = self.max_steps is not None or deadline is not None
        self.step_limit = math.inf
        if recipe.max_epochs and self.max_steps is None:
            self.step_limit = max(recipe.max_epochs * steps_per_epoch, self.MIN_STEP_LIMIT)
        self.first: BudgetSchedule | None = None

    def create_first(self, fraction: float, is_resumed: bool) -> Schedule:
        if not self.has_budget:
            return PlateauSchedule(self.steps_per_epoch, self.recipe.patience)
        if self.deadline is not None and self.deadline < self.clock() and not is_resumed:
            logger.warning("Starting up took all of --max-minutes, so the model gets a single step. Allow more time.")
        max_steps = self.max_steps and math.ceil(fraction * self.max_steps)
        self.first = BudgetSchedule(max_steps, self.deadline, self.clock, fraction, fraction * self.step_limit)
        return self.first

    def create_second(self, used_steps: int, used_fraction: float, min_steps: int = 0) -> Schedule | None:
        """Return a schedule for the rest of the budget, or `None` if nothing is left.

        Without a budget, its length is proportional to `used_steps`, and at least `min_steps`.
        """
        max_steps, deadline = self.max_steps, self.deadline
        if not self.has_budget:
            max_steps = max(round(used_steps / used_fraction), used_steps + min_steps)
        if (max_steps is not None and max_steps <= used_steps) or (deadline is not None and deadline <= self.clock()):
            return None
        step_limit = (1 - used_fraction) * self.step_limit
        schedule = BudgetSchedule(max_steps and max_steps - used_steps, deadline, self.clock, 1, step_limit)
        if self.first:  # It determines the time that is reserved for scoring.
            schedule.validation_seconds = self.first.validation_seconds
        return schedule

    def get_partial_deadline(self, fraction: float) -> float | None:
        """Return the local time at which `fraction` of the remaining time will have passed."""
        return None if self.deadline is None else time.monotonic() + fraction * (self.deadline - self.clock())
