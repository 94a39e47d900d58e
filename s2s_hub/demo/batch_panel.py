"""The part of a tab that takes files of inputs."""

from typing import Any

import gradio as gr

from s2s_hub.data.writers.new_table import write_table
from s2s_hub.demo import rendering
from s2s_hub.demo.events import HIDDEN_API_OPTIONS, UI_EVENT_OPTIONS, create_download_path
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.demo.search_controls import SearchControls
from s2s_hub.errors import UserError

_HEADER = ("input", "prediction", "confidence", "warnings")


def add_batch_panel(model: DemoModel, controls: SearchControls) -> None:
    def clear_outputs(message_html: str = "") -> tuple[Any, str]:
        return gr.update(value=None, visible="hidden"), message_html

    def predict_files(uploaded: str | list[str] | None, *control_values: Any) -> tuple[Any, str]:
        if not uploaded:
            return clear_outputs()
        try:
            paths = [uploaded] if isinstance(uploaded, str) else uploaded
            names, inputs = model.input_widget.read_batch(paths, model.pipe)
            n_best_lists = model.pipe.predict_lines(inputs, **controls.get_options(*control_values))
        except UserError as error:
            return clear_outputs(rendering.render_error(error))
        pairs = [(name, n_best_list[0]) for name, n_best_list in zip(names, n_best_lists, strict=True)]
        text_path, table_path = create_download_path("outputs.txt"), create_download_path("predictions.csv")
        text_path.write_text("".join(model.input_widget.format_line(*pair) + "\n" for pair in pairs), encoding="utf-8")
        rows = [
            [name, str(best.output), best.confidence and round(best.confidence, 4), " ".join(best.warnings)]
            for name, best in pairs
        ]
        write_table(table_path, _HEADER, rows)
        downloads = gr.update(value=[str(text_path), str(table_path)], visible=True)
        return downloads, rendering.render_table(_HEADER, rows, len(rows))

    with gr.Accordion("Many at once", open=False):
        files = model.input_widget.create_batch_field()
        outputs = [gr.File(label="Outputs", file_count="multiple", interactive=False, visible="hidden"), gr.HTML()]
    files.clear(clear_outputs, None, outputs, **UI_EVENT_OPTIONS)
    gr.on(
        [files.upload, *controls.get_commit_events()],
        predict_files,
        [files, *controls.components],
        outputs,
        trigger_mode="always_last",
        concurrency_id="files",
        show_progress_on=files,
        **HIDDEN_API_OPTIONS,
    )
