"""A task's tab. It is assembled from the task's input and output widgets, so every plugin has one."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from s2s_hub.demo import rendering
from s2s_hub.demo.batch_panel import add_batch_panel
from s2s_hub.demo.charts import render_history
from s2s_hub.demo.chat_panel import add_chat
from s2s_hub.demo.events import HIDDEN_API_OPTIONS, SERIAL_EVENT_OPTIONS
from s2s_hub.demo.messages import show_user_errors
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.demo.search_controls import SearchControls
from s2s_hub.demo.templates import macros
from s2s_hub.errors import UserError


def add_task_panel(models: Sequence[DemoModel], show_history: bool = True) -> None:
    """Add one input field, and an output for each of `models`, which share a task."""
    modality = models[0].input_widget.modality
    all_controls = (add_chat if modality.is_chat else _add_input_and_outputs)(models)
    with gr.Row():
        for model, controls in zip(models, all_controls, strict=True):
            with gr.Column():
                if modality.is_line_based:
                    add_batch_panel(model, controls)
                description, parameter_count = model.task.describe(model.model), model.model.num_parameters()
                curve = render_history(model.history) if show_history and model.history else ""
                gr.HTML(macros.about(model.name, description, parameter_count, model.summary, curve), padding=False)


def add_endpoint(model: DemoModel, api_name: str) -> None:
    """Add an endpoint for `gradio_client`, which takes only the input and returns only the output."""

    def predict(input: Any) -> Any:
        with show_user_errors():
            return model.output_widget.format(model.predict(input)[0])

    with gr.Row(visible=False):
        field, output = model.input_widget.create_api_field(), gr.Textbox()
        gr.Button().click(predict, field, output, api_name=api_name, **SERIAL_EVENT_OPTIONS)


def _add_input_and_outputs(models: Sequence[DemoModel]) -> list[SearchControls]:
    first = models[0]
    with gr.Row():
        with gr.Column():
            field = first.input_widget.create_field()
            first.input_widget.add_upload_button(field)
            first.input_widget.add_examples(field, [model.examples for model in models])
        if len(models) == 1:
            with gr.Column():
                outputs = first.output_widget.add_outputs("Output")
                if not first.input_widget.is_compact:
                    return [_add_details(first, field, outputs)]
    if len(models) == 1:
        return [_add_details(first, field, outputs)]
    all_controls = []
    with gr.Row():
        for model in models:
            with gr.Column():
                all_controls.append(_add_details(model, field, model.output_widget.add_outputs(model.name)))
    return all_controls


def _add_details(model: DemoModel, field: gr.Component, outputs: Sequence[gr.Component]) -> SearchControls:
    """Add the details and the search controls below `outputs`, and update all of them when an input changes."""
    widget = model.output_widget
    selectors, details, controls = widget.add_selectors(), gr.HTML(padding=False), SearchControls(model)

    def update_output(payload: Any, *values: Any) -> list[Any]:
        # Errors are shown in place: a notification for each keystroke of an incomplete input would pile up.
        try:
            if not (value := model.input_widget.unwrap(payload)):
                return widget.get_empty_values()
            options, config = controls.get_options(*values[len(selectors) :]), model.generation_config
            n_best = 1 if config and config.do_sample else min(widget.n_best, options.get("num_beams", widget.n_best))
            return widget.get_values(model.explain(value, n_best, **options), *values[: len(selectors)])
        except UserError as error:
            return widget.get_empty_values(rendering.render_error(error))

    triggers = [component.change for component in (field, *controls.components)]
    triggers += [selector.input for selector in selectors] + [button.click for button in controls.add_resample_button()]
    gr.on(
        triggers,
        update_output,
        [field, *selectors, *controls.components],
        [*outputs, *selectors, details],
        trigger_mode="always_last",
        preprocess=False,  # Gradio would reject a half-typed number or an invalid image with its own error.
        **SERIAL_EVENT_OPTIONS | HIDDEN_API_OPTIONS,
    )
    return controls
