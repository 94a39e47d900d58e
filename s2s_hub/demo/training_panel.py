"""The local page that trains a model from an uploaded file. It polls the server, which owns the runs."""

from copy import copy
from functools import partial
from typing import Any

import gradio as gr

from s2s_hub.demo.charts import render_history, render_loss_chart
from s2s_hub.demo.events import UI_EVENT_OPTIONS
from s2s_hub.demo.messages import rephrase, show_user_errors
from s2s_hub.demo.templates import training_macros
from s2s_hub.demo.training_form import CONTROL_LABELS, TrainingForm
from s2s_hub.demo.training_results import add_results
from s2s_hub.demo.training_runs import RunRegistry, RunStatus
from s2s_hub.persistence.layout import HISTORY_NAME, SUMMARY_NAME
from s2s_hub.utils.filesystem import read_json

_MAX_LOG_LINES = 300


def add_training_panel(blocks: gr.Blocks, device: str | None) -> None:
    runs = RunRegistry()

    def select_latest_run() -> Any:
        return gr.update(choices=runs.list_names(), value=runs.get_latest_name())

    def start_run(*values: Any) -> Any:
        with show_user_errors():
            runs.start_run(form.get_arguments(*values) | {"device": device})
        return select_latest_run()

    def stop_run() -> None:
        if run := runs.get_active_run():
            run.stop()

    with gr.Row():
        with gr.Column():
            form = TrainingForm()
            with gr.Row():
                start_button = gr.Button("Train", variant="primary", min_width=120)
                stop_button = gr.Button("Stop and keep", interactive=False, min_width=120)
        with gr.Column():
            selector = gr.Dropdown([], label="Run", info="Earlier runs are listed too", interactive=True)
            status, log = gr.HTML(padding=False), gr.HTML(padding=False)
    model_directory, last_sent = gr.State(), gr.State([None] * 4)

    blocks.load(select_latest_run, None, selector, **UI_EVENT_OPTIONS)
    start_button.click(start_run, form.components, selector, **UI_EVENT_OPTIONS)
    stop_button.click(stop_run, **UI_EVENT_OPTIONS)
    gr.on(
        [gr.Timer(1).tick, selector.change],
        partial(_refresh_page, runs),
        [selector, last_sent],
        [status, log, start_button, stop_button, last_sent, model_directory],
        api_name="refresh_page",
        trigger_mode="always_last",
        **UI_EVENT_OPTIONS,
    )
    gr.render(model_directory, [model_directory.change], show_progress="minimal")(partial(add_results, device))


def _refresh_page(runs: RunRegistry, name: str | None, last_sent: list[Any]) -> list[Any]:
    """Unchanged values are not sent again, since replacing HTML would reset the scroll position."""
    model_directory, run = runs.get_model_directory(name), runs.get_run(name)
    log_lines = [rephrase(line, CONTROL_LABELS) for line in run.read_log()[-_MAX_LOG_LINES:]] if run else []
    is_busy = runs.get_active_run() is not None
    values = [_render_status(runs, name), training_macros.log(log_lines)]
    values += [gr.update(interactive=not is_busy), gr.update(interactive=is_busy)]
    updates = [gr.skip() if new == old else copy(new) for new, old in zip(values, last_sent, strict=True)]
    return [*updates, values, model_directory and str(model_directory)]


def _render_status(runs: RunRegistry, name: str | None) -> str:
    if run := runs.get_run(name):
        status, progress = run.get_status(), run.read_progress() or {}
        curve = render_loss_chart(progress.get("training", []), progress.get("validation", []))
        error_message = rephrase(run.read_error(), CONTROL_LABELS) if status == RunStatus.FAILED else ""
        step, fraction = progress.get("step"), progress.get("fraction")
        return training_macros.status(status, step, fraction, curve, error_message, run.output_directory)
    if directory := runs.get_model_directory(name):
        curve, step = render_history(read_json(directory / HISTORY_NAME) or []), read_json(directory / SUMMARY_NAME)
        return training_macros.status(RunStatus.FINISHED, step.get("steps"), None, curve, "", directory)
    return training_macros.placeholder()
