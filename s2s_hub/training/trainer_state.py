"""The state of a run, and its schema in checkpoints."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from torch import Tensor

FORMAT_VERSION = 1


class WeightSnapshot(NamedTuple):
    step: int
    loss: float
    """The validation loss."""
    weights: dict[str, Tensor]


@dataclass(frozen=True)
class ValidationRecord:
    """One entry of history.json, whose keys are the field names."""

    step: int
    epoch: float
    seconds: float
    learning_rate: float
    train_loss: float
    valid_loss: float


@dataclass(kw_only=True)
class TrainerState:
    """Only `Trainer` modifies it. Callbacks read it."""

    fingerprint: dict[str, Any]
    recipe: dict[str, Any]
    """The resolved recipe, as JSON."""
    run_start_time: float
    """The `time.monotonic()` at which the command started. After a resume it is shifted to exclude the pause."""
    train_start_time: float = field(default_factory=time.monotonic)
    """The same for the first step."""
    global_step: int = 0
    history: list[ValidationRecord] = field(default_factory=list)
    samples: list[dict[str, Any]] = field(default_factory=list)
    """Predictions for a few validation rows at each validation, with the keys step, input, output and reference."""

    previous_snapshots: list[WeightSnapshot] = field(default_factory=list)
    """The results of the completed phases. It is empty during the first phase."""
    phase_step: int = 0
    best_snapshot: WeightSnapshot | None = None
    """The current phase's weights with the lowest validation loss."""
    recent_losses: list[float] = field(default_factory=list)
    """The training loss of each step since the last validation."""
    progress: float | None = None
    """The completed fraction of the run, or `None` while its length is unknown. It is not saved."""

    @property
    def train_loss(self) -> float:
        """The loss of the step that has just ended, for `on_step_end`."""
        return self.recent_losses[-1]

    @property
    def train_seconds(self) -> float:
        return time.monotonic() - self.train_start_time

    @property
    def run_seconds(self) -> float:
        return time.monotonic() - self.run_start_time


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """The content of state.safetensors. Its keys are a file format: every later release must read them."""

    state: TrainerState
    weights: Mapping[str, Tensor]
    """The trainable parameters."""
    optimizer_state: dict[str, dict[str, Tensor]]
    """By parameter name."""
    schedule_state: dict[str, Any]
    rng_states: list[list[Tensor]]
    """By rank: the CPU generator's state, then that of the CUDA generator if there is one."""
    buffers: list[dict[str, Tensor]]
    """By rank: the non-persistent buffers, such as the recurrent state that a language model carries over."""

    def to_dict(self) -> dict[str, Any]:
        state = self.state
        return {
            "format_version": FORMAT_VERSION,
            "identity": state.fingerprint,
            "recipe": state.recipe,
            "seconds": state.run_seconds,
            "earlier": state.previous_snapshots,
            "step": state.phase_step,
            "losses": state.recent_losses,
            "best": state.best_snapshot,
            "weights": self.weights,
            "optimizer": self.optimizer_state,
            "schedule": self.schedule_state,
            "monitor": {
                "step": state.global_step,
                "history": list(map(asdict, state.history)),
                "samples": json.loads(json.dumps(state.samples, default=str)),
                "seconds": state.train_seconds,
            },
            "random": self.rng_states,
            "carried": self.buffers,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any], start_time: float) -> Self:
        """`start_time` is the `time.monotonic()` at which the resuming command started."""
        state = TrainerState(
            fingerprint=values["identity"],
            recipe=values["recipe"],
            run_start_time=start_time - values["seconds"],
            train_start_time=time.monotonic() - values["monitor"]["seconds"],
            global_step=values["monitor"]["step"],
            history=[ValidationRecord(**record) for record in values["monitor"]["history"]],
            samples=values["monitor"]["samples"],
            previous_snapshots=[WeightSnapshot(*snapshot) for snapshot in values["earlier"]],
            phase_step=values["step"],
            best_snapshot=values["best"] and WeightSnapshot(*values["best"]),
            recent_losses=values["losses"],
        )
        return cls(
            state=state,
            weights=values["weights"],
            optimizer_state=values["optimizer"],
            schedule_state=values["schedule"],
            rng_states=values["random"],
            buffers=values["carried"],
        )
