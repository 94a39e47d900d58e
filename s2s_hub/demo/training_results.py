"""The end of the training page: the model, its errors on held-out rows, and its downloads."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from datasets import Dataset

from s2s_hub.data.readers.lines import read_lines
from s2s_hub.data.writers.new_table import write_table
from s2s_hub.demo import rendering
from s2s_hub.demo.events import UI_EVENT_OPTIONS, create_download_path
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.demo.panels import add_task_panel
from s2s_hub.demo.templates import training_macros
from s2s_hub.errors import UserError
from s2s_hub.evaluation.error_analysis import diff_example, tabulate_predictions
from s2s_hub.evaluation.metrics import is_exact_match
from s2s_hub.evaluation.references import group_examples
from s2s_hub.evaluation.results import ScoredExample, Scores
from s2s_hub.persistence.layout import VALIDATION_PREDICTIONS_PATH
from s2s_hub.persistence.loading import load_model
from s2s_hub.publishing.bundle import write_model
from s2s_hub.tasks.types import Corpus, Kind, Prediction
from s2s_hub.utils.formatting import summarize_input

_MAX_LISTED_ERRORS = 100
_PYTHON_INSTRUCTIONS = """\
Unpack this archive, and install s2s-hub. Then, in the directory that holds this file:

    s2s-hub predict {name} "your input"

or in Python:

    import s2s_hub
    pipe = s2s_hub.pipeline({name!r})
    print(pipe("your input"))

{name}/README.md describes the model, and shows how to load it with transformers alone.
"""
_WEB_INSTRUCTIONS = """\
{name} is a web page that runs the model in the visitor's browser. Upload the directory to any static host.

To try it on this machine, unpack this archive, run this in the directory that holds this file, and open
http://127.0.0.1:8000. A browser does not load the model from a page that is opened as a file.

    python -m http.server --bind 127.0.0.1 --directory {name}
"""


def add_results(device: str | None, model_directory: str | None) -> None:
    if not model_directory:
        return
    try:
        model = DemoModel(load_model(Path(model_directory).absolute()), Path(model_directory).name, device)
    except UserError as error:
        gr.HTML(rendering.render_error(error), padding=False)
        return
    gr.HTML(training_macros.heading("Try the model"), padding=False)
    add_task_panel([model], show_history=False)
    if (scores := _load_validation_scores(model)) is not None:
        gr.HTML(_render_errors(model, scores), padding=False)
    gr.HTML(training_macros.heading("Download"), padding=False)
    with gr.Row():
        gr.File(_create_python_archive(model.directory), label="For Python", interactive=False)
        with gr.Column():
            button = gr.Button("Make a web page")
            outputs = [
                button,
                gr.File(label="For the web", interactive=False, visible="hidden"),
                gr.HTML(padding=False),
            ]
        if scores is not None:
            path = create_download_path("predictions.csv")
            write_table(path, *tabulate_predictions({model.name: scores}, model.task.output_kind))
            gr.File(str(path), label="Predictions for the scored examples", interactive=False)
    button.click(partial(_offer_web_archive, model.directory), None, outputs, **UI_EVENT_OPTIONS)


def _load_validation_scores(model: DemoModel) -> Scores | None:
    """Read the predictions that training saved. Predicting again would flatter a model that was refitted on them."""
    path = model.directory / VALIDATION_PREDICTIONS_PATH
    if not (rows := list(map(json.loads, read_lines(path))) if path.is_file() else []):
        return None
    corpus = Corpus(Dataset.from_list([{"source": row["source"], "target": row["target"]} for row in rows]), path.name)
    examples = []
    for index, references in zip(*group_examples(corpus, model.task.output_kind == Kind.TEXT), strict=True):
        prediction = Prediction(rows[index]["prediction"])
        is_correct = is_exact_match(prediction.output, references)
        examples.append(ScoredExample(index + 1, rows[index]["source"], references, prediction, is_correct))
    return Scores({}, examples=examples)


def _render_errors(model: DemoModel, scores: Scores) -> str:
    errors = [example for example in scores.examples if not example.is_correct]
    rows = [
        (summarize_input(error.source), diff_example(error, model.task.output_kind))
        for error in errors[:_MAX_LISTED_ERRORS]
    ]
    return training_macros.errors(rows, len(errors), len(scores.examples), model.summary)


def _create_python_archive(model_directory: Path) -> str:
    """Zip the files that `push` would send, which hold none of the user's rows."""
    with tempfile.TemporaryDirectory() as staging_directory:
        write_model(
            load_model(model_directory), directory := Path(staging_directory, model_directory.name), directory.name
        )
        return _create_archive(directory, _PYTHON_INSTRUCTIONS)


def _offer_web_archive(model_directory: Path) -> Iterator[tuple[Any, ...]]:
    yield gr.update(value="Making the web page…", interactive=False), gr.skip(), ""
    with tempfile.TemporaryDirectory() as staging_directory:
        directory = Path(staging_directory, f"{model_directory.name}-web")
        # Tracing a graph changes process-wide state of torch, so it cannot share a process with predictions.
        command = [sys.executable, "-m", "s2s_hub", "export", model_directory, "--output", directory, "--web", "--int8"]
        process = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
        if process.returncode:
            error = UserError(process.stderr.strip().rpartition("\n")[2] or "The export failed.")
            yield gr.update(value="Make a web page", interactive=True), gr.skip(), rendering.render_error(error)
            return
        archive = _create_archive(directory, _WEB_INSTRUCTIONS)
    yield gr.update(visible="hidden"), gr.update(value=archive, visible=True), ""


def _create_archive(directory: Path, instructions: str) -> str:
    """Zip `directory` beside a README.txt. Its parent must hold nothing else."""
    (directory.parent / "README.txt").write_text(instructions.format(name=directory.name), encoding="utf-8")
    return shutil.make_archive(str(create_download_path(directory.name)), "zip", directory.parent)
