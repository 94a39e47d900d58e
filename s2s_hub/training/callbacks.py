"""Observers of a run: the progress display, history.json and TensorBoard."""

from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm.auto import tqdm

from s2s_hub.errors import UserError
from s2s_hub.persistence.layout import HISTORY_NAME
from s2s_hub.utils.filesystem import write_json
from s2s_hub.utils.formatting import quote_text, summarize_input
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger

if TYPE_CHECKING:
    from torch.utils import tensorboard

    from s2s_hub.training.trainer_state import TrainerState
else:
    tensorboard = lazy_import("torch.utils.tensorboard")


class TrainerCallback:
    """Observes a run in the main process. It must not modify `state`."""

    def on_train_begin(self, state: TrainerState) -> None:
        """Called before the first step, also after a resume."""

    def on_step_end(self, state: TrainerState) -> None:
        """Called after each optimizer step."""

    def on_validation_end(self, state: TrainerState) -> None:
        """Called after a record has been appended to `state.history`."""

    def on_train_end(self, state: TrainerState) -> None:
        """Called after the last step, also if training raised an exception."""

    def should_stop(self, state: TrainerState) -> bool:
        """Polled during each step. `True` interrupts the run after that step, as Ctrl-C does."""
        return False


class ProgressCallback(TrainerCallback):
    """Draws a progress bar on a terminal, and logs each validation with its sample predictions."""

    def on_train_begin(self, state: TrainerState) -> None:
        self.bar = tqdm(total=1.0, bar_format="{desc}", disable=None, leave=False, dynamic_ncols=True)

    def on_step_end(self, state: TrainerState) -> None:
        if self.bar.disable:
            return
        if state.progress is not None:
            self.bar.bar_format = "{percentage:3.0f}%|{bar}| {desc}"
        description = f"step {state.global_step:,}, loss {state.train_loss:.3f}, {_format_time_left(state)}"
        self.bar.set_description_str(description, refresh=False)
        self.bar.update((state.progress or 0) - self.bar.n)

    def on_validation_end(self, state: TrainerState) -> None:
        record = state.history[-1]
        logger.info(
            f"Step {record.step:,}, epoch {record.epoch:.1f}: training loss {record.train_loss:.3f}, "
            f"validation loss {record.valid_loss:.3f}; {_format_time_left(state)}."
        )
        for sample in state.samples:
            if sample["step"] == record.step and isinstance(sample["output"], str):
                logger.info("  %s → %s", quote_text(summarize_input(sample["input"])), quote_text(sample["output"], 70))

    def on_train_end(self, state: TrainerState) -> None:
        self.bar.close()


class HistoryCallback(TrainerCallback):
    """Rewrites history.json in `directory` after each validation, for other processes to read."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / HISTORY_NAME

    def on_validation_end(self, state: TrainerState) -> None:
        with suppress(OSError):  # A full disk need not end the run.
            write_json(self.path, list(map(asdict, state.history)))


class TensorBoardCallback(TrainerCallback):
    def __init__(self, log_directory: Path) -> None:
        if not find_spec("tensorboard"):
            raise UserError("TensorBoard is not installed. Run `pip install tensorboard`, or drop tensorboard=true.")
        self.log_directory = log_directory

    def on_train_begin(self, state: TrainerState) -> None:
        self.writer = tensorboard.SummaryWriter(self.log_directory)

    def on_validation_end(self, state: TrainerState) -> None:
        scalars = asdict(state.history[-1])
        step = scalars.pop("step")
        for name, value in scalars.items():
            self.writer.add_scalar(name, value, step)
        self.writer.flush()

    def on_train_end(self, state: TrainerState) -> None:
        self.writer.close()


def _format_time_left(state: TrainerState) -> str:
    if not state.progress:
        return "continuing until validation stops improving"
    return f"{tqdm.format_interval(state.train_seconds * (1 / state.progress - 1))} left"
