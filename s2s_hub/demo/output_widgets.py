"""One handler for each output kind: its Gradio components, and their values for a list of predictions."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import gradio as gr
from pandas import DataFrame

from s2s_hub.data.writers.new_table import write_table
from s2s_hub.demo import rendering
from s2s_hub.demo.charts import render_chart
from s2s_hub.demo.events import create_download_path
from s2s_hub.demo.templates import macros
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Alignment, Kind, Prediction


class Result(NamedTuple):
    predictions: Sequence[Prediction]
    alignments: Sequence[Alignment]
    image_path: str | None
    """The image that attention is drawn over, if the input is one."""


class TextOutput:
    """`get_values` and `get_empty_values` list the values of the outputs, the selectors and the details, in order."""

    n_best: ClassVar[int] = 3

    def __init__(self, task: Task) -> None:
        self.task = task

    def format(self, prediction: Prediction) -> str:
        return prediction.output if isinstance(prediction.output, str) else self.task.show(prediction)

    def add_outputs(self, label: str) -> list[gr.Component]:
        return [gr.Textbox(label=label, lines=3, interactive=False, elem_classes="large"), gr.HTML(padding=False)]

    def add_selectors(self) -> list[gr.Component]:
        """Add the controls that choose which part of the output is shown. `get_values` receives their values."""
        return []

    def get_values(self, result: Result, *selection: Any) -> list[Any]:
        best = result.predictions[0]
        return [self.format(best), rendering.render_notes(best), self._render_details(result)]

    def get_empty_values(self, message_html: str = "") -> list[Any]:
        return ["", message_html, ""]

    def _render_details(self, result: Result) -> str:
        maps = rendering.render_attention_maps(result.alignments, result.image_path)
        title = "Samples" if result.predictions[0].score is None else "Best outputs, with their scores"
        return macros.details(result.predictions, title, maps, "Attention")


class LabelOutput(TextOutput):
    n_best = 5

    def _render_details(self, result: Result) -> str:
        words = rendering.render_word_weights(result.alignments)
        return macros.details(result.predictions, "Probabilities", words, "The words that weighed most")


class SeriesOutput(TextOutput):
    """The output is a DataFrame. With several charts, its first column holds their titles."""

    n_best = 1

    def add_outputs(self, label: str) -> list[gr.Component]:
        gr.HTML(macros.label(label), padding=False)
        return [gr.HTML(padding=False), gr.DownloadButton("Download as CSV", size="md", visible="hidden")]

    def add_selectors(self) -> list[gr.Component]:
        return [gr.Dropdown([], label="Series to show", interactive=True, visible="hidden")]

    def get_values(self, result: Result, *selection: Any) -> list[Any]:
        prediction = result.predictions[0]
        table, charts = prediction.output, self.task.plot(prediction)
        write_table(path := create_download_path("output.csv"), list(table.columns), _iter_rows(table))
        titles = [chart.title for chart in charts]
        index = titles.index(selection[0]) if selection[0] in titles else 0
        if len(charts) > 1 and (is_selected := table.iloc[:, 0].astype(str) == titles[index]).any():
            table = table[is_selected]
        return [
            rendering.render_notes(prediction) + rendering.render_table(table.columns, _iter_rows(table), len(table)),
            gr.update(value=str(path), visible=True),
            gr.update(choices=titles, value=titles[index], visible=True) if titles[1:] else gr.update(visible="hidden"),
            render_chart(charts[index]) if charts else "",
        ]

    def get_empty_values(self, message_html: str = "") -> list[Any]:
        return [message_html, gr.update(value=None, visible="hidden"), gr.update(visible="hidden"), ""]


def get_output_widget(task: Task) -> TextOutput:
    return {Kind.LABEL: LabelOutput, Kind.SERIES: SeriesOutput}.get(task.output_kind, TextOutput)(task)


def _iter_rows(table: DataFrame) -> Iterator[tuple[Any, ...]]:
    """Yield rows with dates as text, and numbers with the 8 significant digits that the command line prints."""
    numbers = table.select_dtypes("floating").map(lambda value: float(f"{value:.8g}"))
    return table.astype(str).assign(**numbers).itertuples(index=False, name=None)
