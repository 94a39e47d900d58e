"""The process that trains for the training page. Its argument is a directory that it shares with the server."""

import json
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import s2s_hub
from s2s_hub.training.callbacks import TrainerCallback

if TYPE_CHECKING:
    from s2s_hub.training.trainer_state import TrainerState

ARGUMENTS_NAME, PROGRESS_NAME, STOP_NAME, ERROR_NAME = "arguments.json", "progress.json", "stop", "error.txt"
_REPORT_INTERVAL_SECONDS = 0.5
_MAX_POINTS = 400


class ReportingCallback(TrainerCallback):
    """Writes the progress file, and stops the run when the stop file exists. Unlike a signal, that works on Windows."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.points: list[tuple[int, float]] = []
        self.losses: list[float] = []
        self.report_time = 0.0

    def on_step_end(self, state: TrainerState) -> None:
        self.losses.append(state.train_loss)
        if time.monotonic() > self.report_time + _REPORT_INTERVAL_SECONDS:
            self._report(state)

    def on_train_end(self, state: TrainerState) -> None:
        self._report(state, is_saving=True)

    def should_stop(self, state: TrainerState) -> bool:
        return (self.directory / STOP_NAME).exists()

    def _report(self, state: TrainerState, is_saving: bool = False) -> None:
        self.report_time = time.monotonic()
        # Each point averages a number of steps that grows with the run, which bounds the file's size.
        if self.losses and len(self.losses) >= state.global_step / _MAX_POINTS:
            self.points.append((state.global_step, statistics.fmean(self.losses)))
            self.losses = []
        progress: dict[str, Any] = {
            "step": state.global_step,
            "fraction": state.progress,
            "is_saving": is_saving,
            "training": self.points,
            "validation": [(record.step, record.valid_loss) for record in state.history],
        }
        with suppress(OSError):  # The server may have exited and removed the directory.
            (self.directory / PROGRESS_NAME).write_text(json.dumps(progress))


def main(directory: Path) -> int:
    arguments = json.loads((directory / ARGUMENTS_NAME).read_bytes())
    try:
        s2s_hub.train(**arguments, callbacks=[ReportingCallback(directory)])
    except (s2s_hub.UserError, OSError) as error:
        (directory / ERROR_NAME).write_text(str(error), encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
