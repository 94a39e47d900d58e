"""Builds the Gradio app: its tabs and API endpoints."""

from collections.abc import Sequence

import gradio as gr

from s2s_hub.demo.messages import format_task_title
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.demo.panels import add_endpoint, add_task_panel
from s2s_hub.demo.templates import macros
from s2s_hub.demo.training_panel import add_training_panel

MAX_QUEUE_SIZE = 64
_HOUR_SECONDS = 3600


def build_app(
    models: Sequence[DemoModel], title: str | None = None, train: bool = False, device: str | None = None
) -> gr.Blocks:
    """Create a tab for each task, with a column for each of its models."""
    models_by_task: dict[str, list[DemoModel]] = {}
    for model in models:
        models_by_task.setdefault(model.task.name, []).append(model)
    has_tabs = len(models_by_task) > 1 or train
    title = title or ("s2s-hub" if has_tabs else format_task_title(models[0].task))
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(_HOUR_SECONDS, 24 * _HOUR_SECONDS)) as blocks:
        gr.HTML(macros.header(title), padding=False)
        for task_models in models_by_task.values():
            with gr.Tab(format_task_title(task_models[0].task)) if has_tabs else gr.Column():
                add_task_panel(task_models)
        if train:
            with gr.Tab("Train your own"):
                add_training_panel(blocks, device)
        for number, model in enumerate(models, 1):
            add_endpoint(model, "predict" if number == 1 else f"predict_{number}")
    return blocks.queue(max_size=MAX_QUEUE_SIZE, api_open=False)
