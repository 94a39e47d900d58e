"""The form that describes a training run, with a preview of the examples that it would train on."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gradio as gr

from s2s_hub.data.tables import preview_table
from s2s_hub.demo import rendering
from s2s_hub.demo.events import UI_EVENT_OPTIONS
from s2s_hub.demo.messages import format_task_title, rephrase
from s2s_hub.demo.templates import training_macros
from s2s_hub.errors import UserError
from s2s_hub.tasks import registry
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import DataSource, Kind
from s2s_hub.utils.formatting import quote_text, summarize_input
from s2s_hub.utils.logging import logger

CONTROL_LABELS = {
    "--source-column": "Input column",
    "--target-column": "Output column",
    "--header-row": "Header",
    "--encoding": "Encoding",
    "--max-minutes": "Minutes",
}
_AUTOMATIC = ("Automatic", "")
_HEADER_CHOICES = [_AUTOMATIC, ("0: no header", 0), *((f"Row {number}", number) for number in range(1, 21))]
_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "gb18030", "big5", "shift_jis", "euc_kr"]
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 5, 200


class TrainingForm:
    """`get_arguments` converts the values of `components`."""

    def __init__(self) -> None:
        file = gr.File(label="A file of examples", height=130)
        task = gr.Dropdown(_list_task_choices(), value=None, label="Task")
        with gr.Row():
            columns = [
                gr.Dropdown([_AUTOMATIC], label=CONTROL_LABELS[flag], allow_custom_value=True, min_width=140)
                for flag in ("--source-column", "--target-column")
            ]
        with gr.Row():
            header = gr.Dropdown(_HEADER_CHOICES, label=CONTROL_LABELS["--header-row"], min_width=140)
            encoding = gr.Dropdown(
                _ENCODINGS, label=CONTROL_LABELS["--encoding"], allow_custom_value=True, min_width=140
            )
        preview = gr.HTML(padding=False)
        minutes = gr.Slider(
            0.25, 120, 5, step=0.25, label=CONTROL_LABELS["--max-minutes"], info="More time gives a better model"
        )
        data_controls = [file, task, *columns, header, encoding]
        self.components = [*data_controls, minutes]

        options = UI_EVENT_OPTIONS | {"trigger_mode": "always_last"}
        file.clear(lambda: ("", "", "", _ENCODINGS[0]), None, [*columns, header, encoding], **UI_EVENT_OPTIONS)
        gr.on(
            [file.change, header.change, encoding.change], _list_columns, [file, header, encoding], columns, **options
        )
        gr.on([control.change for control in data_controls], _render_preview, data_controls, preview, **options)

    def get_arguments(self, path: str | None, task_name: str | None, *values: Any) -> dict[str, Any]:
        """Return the arguments of `s2s_hub.train`."""
        if not (path and task_name):
            raise UserError("Choose a file and a task first.")
        return {"task": task_name, "train": path, "max_minutes": values[-1], **_get_read_options(*values[:-1])}


def _get_read_options(*values: Any) -> dict[str, Any]:
    options = zip(("source_column", "target_column", "header_row", "encoding"), values, strict=True)
    return {name: value for name, value in options if value not in ("", None)}


def _list_task_choices() -> list[tuple[str, str]]:
    """Return the label and the name of each task that trains on one file of texts."""
    choices = []
    for plugin in registry.list_plugins("task"):
        with suppress(UserError):  # A plugin that fails to load is omitted.
            task = registry.load_task(plugin.name)
            if task.input_kind in (Kind.TEXT, Kind.CONVERSATION):
                choices.append((": ".join(filter(None, (format_task_title(task), task.description))), plugin.name))
    return choices


def _read_first_rows(source: DataSource) -> tuple[list[str], list[list[str]]]:
    """Return a name for each column and the first rows, or nothing if the file cannot be read as a table."""
    with _capture_log():
        preview = preview_table(source, row_count=_PREVIEW_ROWS)
    column_count = len(preview.rows[0]) if preview.rows else 0
    return list(preview.header or (f"Column {index + 1}" for index in range(column_count))), preview.rows


def _list_columns(path: str | None, header_row: Any, encoding: str) -> list[Any]:
    names, rows = (
        _read_first_rows(DataSource(path, **_get_read_options("", "", header_row, encoding))) if path else ([], [])
    )
    samples = dict(enumerate(rows[0])) if rows else {}
    choices = [
        (f"{name}: {quote_text(str(samples.get(index, '')), 24)}", index + 1) for index, name in enumerate(names)
    ]
    return [gr.update(choices=[_AUTOMATIC, *choices]) for _ in range(2)]


def _render_preview(path: str | None, task_name: str | None, *values: Any) -> str:
    """Show the examples as the task reads them. If it cannot, show why, above the file's own rows."""
    if not path:
        return ""
    source, error_message = DataSource(path, **_get_read_options(*values)), ""
    if task_name:
        try:
            return _render_examples(registry.load_task(task_name), source)
        except UserError as error:
            error_message = rephrase(str(error), CONTROL_LABELS)
    names, rows = _read_first_rows(source)
    table = rendering.render_table(names, (list(map(_abbreviate, row)) for row in rows), len(rows)) if rows else ""
    return training_macros.preview(table, [] if task_name else ["Choose a task."], error_message)


def _render_examples(task: Task, source: DataSource) -> str:
    with _capture_log() as log_lines:
        corpus = task.read(source)
    labels = {"source": "Input", "target": "Output"}
    columns = {
        label: corpus.rows[name][:_PREVIEW_ROWS] for name, label in labels.items() if name in corpus.rows.features
    }
    rows = [list(map(_abbreviate, row)) for row in zip(*columns.values(), strict=True)]
    table = rendering.render_table(list(columns), rows, len(rows))
    return training_macros.preview(table, [rephrase(line, CONTROL_LABELS) for line in log_lines], "")


def _abbreviate(value: object) -> str:
    text = value if isinstance(value, str) else summarize_input(value)
    return text if len(text) <= _PREVIEW_CHARACTERS else text[:_PREVIEW_CHARACTERS] + "…"


@contextmanager
def _capture_log() -> Iterator[list[str]]:
    """Divert this thread's log messages into a list."""
    lines: list[str] = []
    thread_id = threading.get_ident()

    def divert_record(record: logging.LogRecord) -> bool:
        if record.thread == thread_id:
            lines.append(record.getMessage())
        return record.thread != thread_id

    logger.addFilter(divert_record)
    try:
        yield lines
    finally:
        logger.removeFilter(divert_record)
