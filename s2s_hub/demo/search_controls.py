"""The controls for generation options."""

from typing import Any

import gradio as gr

from s2s_hub.demo.events import UI_EVENT_OPTIONS
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.errors import UserError

_MAX_SLIDER_BEAMS = 16


class SearchControls:
    """`components` is empty for a model that does not generate."""

    def __init__(self, model: DemoModel) -> None:
        self.components: list[gr.Component] = []
        if (config := model.generation_config) is None:
            return
        num_beams = config.num_beams or 1
        temperature = min(max((config.do_sample and config.temperature) or 1, 0.1), 2)
        top_p = max((config.do_sample and config.top_p) or 0.95, 0.05)
        with gr.Accordion("Search", open=False):
            self.components = [
                gr.Slider(1, max(_MAX_SLIDER_BEAMS, num_beams), num_beams, step=1, label="Beams"),
                gr.Checkbox(bool(config.do_sample), label="Sample at random"),
                gr.Slider(0.1, 2, temperature, step=0.05, label="Temperature", info="For sampling: higher is bolder"),
                gr.Slider(0.05, 1, top_p, step=0.05, label="Top-p", info="For sampling: lower omits unlikely tokens"),
            ]

    def get_options(self, *values: Any) -> dict[str, Any]:
        """Convert the values of `components`, which Gradio need not have validated, into generation options."""
        if not values:
            return {}
        num_beams, do_sample, temperature, top_p = zip(self.components, values, strict=True)
        if do_sample[1]:
            return {"do_sample": True, "temperature": _check_range(*temperature), "top_p": _check_range(*top_p)}
        return {"num_beams": int(_check_range(*num_beams)), "do_sample": False}

    def get_commit_events(self) -> list[Any]:
        """Return the events that end an edit of a control, as opposed to each intermediate value."""
        return [control.release if isinstance(control, gr.Slider) else control.change for control in self.components]

    def add_resample_button(self) -> list[gr.Button]:
        """Add a button that is visible while sampling is on, if the model generates."""
        if not self.components:
            return []
        checkbox = self.components[1]
        button = gr.Button("Sample again", size="md", visible=checkbox.value or "hidden")
        checkbox.change(lambda on: gr.update(visible=on or "hidden"), checkbox, button, **UI_EVENT_OPTIONS)
        return [button]


def _check_range(slider: gr.Slider, value: object) -> float:
    if not (isinstance(value, int | float) and slider.minimum <= value <= slider.maximum):
        raise UserError(f"“{slider.label}” must be from {slider.minimum} to {slider.maximum}.")
    return float(value)
