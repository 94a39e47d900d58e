"""Writes a trained model with its records, and reads the result back."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from s2s_hub.errors import UserError, summarize_error
from s2s_hub.persistence.layout import (
    FINGERPRINT_PATH,
    HISTORY_NAME,
    LOCAL_DIRECTORY,
    SUMMARY_NAME,
    VALIDATION_PREDICTIONS_PATH,
    VALIDATION_ROWS_PATH,
)
from s2s_hub.persistence.loading import save_model
from s2s_hub.persistence.output_directory import (
    check_staged_files,
    commit_staged_files,
    find_foreign_files,
    get_staging_directory,
)
from s2s_hub.training.preparation import TrainingSetup
from s2s_hub.training.trainer_state import TrainerState, ValidationRecord
from s2s_hub.utils.filesystem import read_json, write_json, write_json_lines
from s2s_hub.utils.html_table import render_html_table

_PLOT_NAME, _SAMPLES_PATH = "loss.png", f"{LOCAL_DIRECTORY}/samples.jsonl"
_RECORD_PATHS = [_PLOT_NAME, HISTORY_NAME, SUMMARY_NAME, FINGERPRINT_PATH]
_RECORD_PATHS += [_SAMPLES_PATH, VALIDATION_ROWS_PATH, VALIDATION_PREDICTIONS_PATH]


@dataclass(frozen=True)
class TrainingResult:
    output: Path
    steps: int
    scores: dict[str, float]
    """On the validation rows, with greedy decoding. Empty if an interrupted run left an earlier model in place."""
    interrupted: bool

    def _repr_html_(self) -> str:
        return render_html_table([("output", self.output), ("steps", self.steps), *self.scores.items()])


def check_output_files(setup: TrainingSetup, output_directory: Path) -> None:
    """Refuse before training if saving the model would replace a file that s2s-hub did not write."""
    visible_names = [path.name for path in output_directory.glob("[!.]*.*")]
    if find_foreign_files(output_directory, [*visible_names, *_RECORD_PATHS]):
        with tempfile.TemporaryDirectory(dir=get_staging_directory(output_directory)) as directory:
            save_model(setup.model, setup.processor, directory)
            for name in _RECORD_PATHS:
                Path(directory, name).parent.mkdir(exist_ok=True)
                Path(directory, name).touch()
            check_staged_files(Path(directory), output_directory)


def write_result(
    setup: TrainingSetup, state: TrainerState, summary: dict[str, Any], outputs: Sequence[Any], output_directory: Path
) -> None:
    """`outputs` are the predictions for the first validation rows, from the weights that were scored."""
    rows = setup.valid.corpus.rows.select_columns(["source", "target"])
    predictions = ({**row, "prediction": output} for output, row in zip(outputs, rows, strict=False))
    directory = get_staging_directory(output_directory)
    try:
        save_model(setup.model, setup.processor, directory)
        _plot_losses(state.history, directory / _PLOT_NAME)
        write_json(directory / HISTORY_NAME, list(map(asdict, state.history)))
        write_json(directory / SUMMARY_NAME, summary)
        write_json_lines(directory / _SAMPLES_PATH, state.samples)
        write_json(directory / FINGERPRINT_PATH, state.fingerprint)
        write_json_lines(directory / VALIDATION_ROWS_PATH, rows)
        write_json_lines(directory / VALIDATION_PREDICTIONS_PATH, predictions)
        commit_staged_files(directory, output_directory)
    except UserError:
        raise
    except Exception as error:  # safetensors and tokenizers raise their own types for a full disk.
        raise UserError(
            f"The model cannot be written to {output_directory} ({summarize_error(error)}). "
            "Free some disk space, and pass --resume."
        ) from error


def read_result(output_directory: Path) -> TrainingResult:
    summary = read_json(output_directory / SUMMARY_NAME)
    scores = {key: value for key, value in summary["validation"].items() if key != "rows"}
    return TrainingResult(output_directory, summary["steps"], scores, summary.get("interrupted", False))


def _plot_losses(history: Sequence[ValidationRecord], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6))
    axes = figure.add_axes((0.11, 0.14, 0.86, 0.82))  # A layout engine would render the figure twice.
    steps = [record.step for record in history]
    axes.plot(steps, [record.train_loss for record in history], ".-", label="training, with regularisation")
    axes.plot(steps, [record.valid_loss for record in history], ".-", label="validation")
    axes.set(xlabel="step", ylabel="loss")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=120)
