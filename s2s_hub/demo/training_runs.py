"""Training runs that belong to the server, so that they outlive the page that started them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Any

from s2s_hub.demo import training_worker
from s2s_hub.errors import UserError
from s2s_hub.persistence.layout import CONFIG_NAME, SUMMARY_NAME
from s2s_hub.utils.filesystem import write_json

_RUNS_DIRECTORY = Path("runs")


class RunStatus(StrEnum):
    STARTING = "starting"
    TRAINING = "training"
    SAVING = "saving"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"


class TrainingRun:
    """`s2s_hub.train(**arguments)` in a subprocess, which saves its model even if the server exits."""

    def __init__(self, output_directory: Path, arguments: Mapping[str, Any]) -> None:
        self.output_directory = output_directory
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="s2s-hub-run-", ignore_cleanup_errors=True)
        self._directory = Path(self._temporary_directory.name)
        self._progress: dict[str, Any] | None = None
        self._is_cancelled = False
        write_json(self._directory / training_worker.ARGUMENTS_NAME, {**arguments, "output": str(output_directory)})
        with (self._directory / "log.txt").open("wb") as log_file:
            self._process = subprocess.Popen(
                [sys.executable, "-m", training_worker.__name__, self._directory],
                stdin=subprocess.DEVNULL,
                stderr=log_file,
                env=os.environ | {"PYTHONIOENCODING": "utf-8", "HF_HUB_DISABLE_PROGRESS_BARS": "1"},
            )

    @property
    def is_active(self) -> bool:
        return self._process.poll() is None

    def get_status(self) -> RunStatus:
        if not self.is_active:
            has_model = (self.output_directory / CONFIG_NAME).is_file()
            return RunStatus.FINISHED if has_model else RunStatus.CANCELLED if self._is_cancelled else RunStatus.FAILED
        if (progress := self.read_progress()) is None:
            return RunStatus.STARTING
        is_saving = progress["is_saving"] or (self._directory / training_worker.STOP_NAME).exists()
        return RunStatus.SAVING if is_saving else RunStatus.TRAINING

    def read_progress(self) -> dict[str, Any] | None:
        """Return the worker's latest complete report, or `None` before the first step."""
        with suppress(OSError, ValueError):
            self._progress = json.loads((self._directory / training_worker.PROGRESS_NAME).read_bytes())
        return self._progress

    def read_log(self) -> list[str]:
        return (self._directory / "log.txt").read_text("utf-8", "replace").splitlines()

    def read_error(self) -> str:
        path = self._directory / training_worker.ERROR_NAME
        if path.is_file():
            return path.read_text("utf-8")
        return f"The training process ended with exit status {self._process.returncode}. The log may name the cause."

    def stop(self) -> None:
        """End the run and keep its model, or cancel it if it has taken no step. Further calls change nothing."""
        (self._directory / training_worker.STOP_NAME).touch()
        if self.is_active and not (self._directory / training_worker.PROGRESS_NAME).exists():
            self._is_cancelled = True
            self._process.kill()
            self._process.wait()
            shutil.rmtree(self.output_directory, ignore_errors=True)


class RunRegistry:
    """The runs of this server, and the trained models under runs/. One run is active at a time."""

    def __init__(self) -> None:
        self._runs: dict[str, TrainingRun] = {}
        self._lock = threading.Lock()

    def start_run(self, arguments: Mapping[str, Any]) -> str:
        """Start training with the `arguments` of `s2s_hub.train`, and return the run's name."""
        with self._lock:
            if self.get_active_run():
                raise UserError("A model is being trained already. Wait for it, or stop it.")
            prefix = f"{arguments['task']}-{time.strftime('%Y%m%d-%H%M%S')}"
            names = (f"{prefix}-{number}" if number > 1 else prefix for number in count(1))
            name = next(name for name in names if name not in self._runs and not (_RUNS_DIRECTORY / name).exists())
            self._runs[name] = TrainingRun(_RUNS_DIRECTORY / name, arguments)
        return name

    def get_run(self, name: str | None) -> TrainingRun | None:
        return self._runs.get(name or "")

    def get_active_run(self) -> TrainingRun | None:
        return next((run for run in list(self._runs.values()) if run.is_active), None)

    def get_latest_name(self) -> str | None:
        """Return the name of the last run that this server started."""
        return next(reversed(self._runs), None)

    def list_names(self) -> list[str]:
        """Return the names of all runs, latest first."""
        summaries = sorted(_RUNS_DIRECTORY.glob(f"*/{SUMMARY_NAME}"), key=os.path.getmtime, reverse=True)
        return list(dict.fromkeys([*reversed(self._runs), *(path.parent.name for path in summaries)]))

    def get_model_directory(self, name: str | None) -> Path | None:
        """Return the directory of a finished run. `name` comes from the browser, so only listed names are accepted."""
        run = self.get_run(name)
        if name is None or name not in self.list_names() or (run and run.get_status() != RunStatus.FINISHED):
            return None
        return _RUNS_DIRECTORY / name
