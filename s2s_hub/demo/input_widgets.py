"""One handler for each input modality: its Gradio component, its request limits and its batch format."""

import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import gradio as gr
from gradio.utils import get_upload_folder, is_in_or_equal

from s2s_hub.data.annotation import read_inputs
from s2s_hub.data.readers.lines import read_lines
from s2s_hub.demo.events import HIDDEN_API_OPTIONS
from s2s_hub.demo.messages import show_user_errors
from s2s_hub.errors import UserError
from s2s_hub.inference import modalities
from s2s_hub.inference.examples import read_examples, write_examples
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import DataSource, Kind, Prediction

MAX_TEXT_CHARACTERS, MAX_TURNS = 10_000, 100
MAX_FILE_LINES, MAX_FILE_CHARACTERS, MAX_IMAGES = 10_000, 1_000_000, 200
_EXAMPLE_COUNT = 4
_TABLE_EXTENSIONS = (".csv", ".tsv", ".jsonl")


class TextInput:
    max_characters: ClassVar[int] = MAX_TEXT_CHARACTERS
    is_compact: ClassVar[bool] = True
    """Whether the output's details go below the field. Otherwise they fit beside it."""

    def __init__(self, modality: modalities.TextModality) -> None:
        self.modality = modality

    def create_field(self) -> gr.Component:
        # No `max_length`: the browser would cut a pasted text silently.
        return gr.Textbox(label="Input", placeholder="Type here", lines=3, max_lines=12, elem_classes="large")

    def create_api_field(self) -> gr.Component:
        return self.create_field()

    def add_upload_button(self, field: gr.Component) -> None:
        """Add a control that fills `field` from a file, if this modality has one."""

    def add_examples(self, field: gr.Component, examples_by_model: Sequence[Sequence[str]]) -> None:
        if examples := next(filter(None, examples_by_model), None):
            is_multiline = any("\n" in example for example in examples)
            labels = [f"Example {index + 1}" for index in range(len(examples))] if is_multiline else None
            rows = [[example] for example in examples]
            gr.Examples(rows, field, cache_examples=False, example_labels=labels, label="Or try")

    def unwrap(self, payload: Any) -> Any:
        """Return the value in the field's unprocessed `payload`, or `None` if the field is blank."""
        return payload if payload and str(payload).strip() else None

    def create_batch_field(self) -> gr.File:
        return gr.File(label=f"Up to {MAX_FILE_LINES:,} inputs, one on each line or row", height=160)

    def parse(self, value: Any) -> Any:
        """Validate a value from the browser or the API, and return the input that `predict` receives."""
        if not isinstance(value, str):
            raise UserError(f"This model takes {self.modality.noun}.")
        self._check_length(value)
        return self.modality.parse(value)

    def get_image_path(self, value: str) -> str | None:
        """Return the image that attention is drawn over, if the input is one."""
        return None

    def read_batch(self, paths: Sequence[str], pipe: Pipeline) -> tuple[list[str], list[Any]]:
        """Return the inputs in the uploaded files: as the page shows them, and as `predict` receives them."""
        source = DataSource(paths[0], trained_on=getattr(pipe.config, "column_names", None) or ())
        is_table = self.modality.is_table_of_inputs(source)
        extension = Path(paths[0]).suffix.lower()
        if extension == ".gz" or (is_table and extension not in _TABLE_EXTENSIONS):  # Its unpacked size is unbounded.
            raise UserError("The demo takes plain text, CSV, TSV or JSON Lines. Unpack or convert the file first.")
        records = read_inputs(source, pipe.column_names) if is_table else read_lines(paths[0])
        lines = list(islice(records, MAX_FILE_LINES + 1))
        if len(lines) > MAX_FILE_LINES or sum(map(len, lines)) > MAX_FILE_CHARACTERS:
            limits = f"{MAX_FILE_LINES:,} lines and {MAX_FILE_CHARACTERS:,} characters"
            raise UserError(f"The demo takes files of up to {limits}. For more, use `s2s-hub predict`.")
        return lines, [line.strip() and self.parse(line) for line in lines]

    def format_line(self, name: str, prediction: Prediction) -> str:
        """Return the line of outputs.txt for one input of a batch."""
        return prediction.line

    def select_examples(self, sources: Sequence[Any], temporary_directory: Path) -> list[str]:
        """Convert a few of a corpus's `sources` into values of the field."""
        examples = filter(None, map(self.modality.format_example, sources))
        return list(dict.fromkeys(examples))[:_EXAMPLE_COUNT]

    def _check_length(self, text: str) -> None:
        if len(text) > self.max_characters:
            raise UserError(
                f"The demo takes texts of up to {self.max_characters:,} characters, and this one has {len(text):,}."
            )


class ImageInput(TextInput):
    """The value is the path of an upload in Gradio's cache."""

    is_compact = False

    def create_field(self) -> gr.Component:
        # `image_mode=None` passes the file on unconverted, so that it is decoded as in training.
        sources = ["upload", "clipboard", "webcam"]
        return gr.Image(label="Picture", type="filepath", image_mode=None, sources=sources, height=320, buttons=[])

    def create_batch_field(self) -> gr.File:
        return gr.File(label=f"Up to {MAX_IMAGES} pictures", file_count="multiple", height=160)

    def get_image_path(self, value: str) -> str:
        return value

    def unwrap(self, payload: Any) -> str | None:
        path = payload.get("path") if payload else None
        if path and not is_in_or_equal(path, get_upload_folder()):
            raise UserError("Upload the picture first.")
        return path

    def read_batch(self, paths: Sequence[str], pipe: Pipeline) -> tuple[list[str], list[Any]]:
        if len(paths) > MAX_IMAGES:
            raise UserError(f"The demo takes {MAX_IMAGES} pictures at once. For more, use `s2s-hub predict`.")
        return [Path(path).name for path in paths], list(paths)

    def format_line(self, name: str, prediction: Prediction) -> str:
        return f"{name}: {prediction.line}"

    def select_examples(self, sources: Sequence[Any], temporary_directory: Path) -> list[str]:
        paths = [path for path in sources if Path(path).is_file()]
        write_examples(Kind.IMAGE, paths[:_EXAMPLE_COUNT], temporary_directory)
        return read_examples(Kind.IMAGE, temporary_directory)


class ConversationInput(TextInput):
    def create_field(self) -> gr.Component:
        return gr.Textbox(
            label="Message", show_label=False, placeholder="Write a message", submit_btn="Send", max_lines=1
        )

    def create_api_field(self) -> gr.Component:
        return gr.JSON()

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list):
            return super().parse(value)
        messages = value[-MAX_TURNS:]
        for message in messages:
            self._check_length(str(message.get("content", message) if isinstance(message, dict) else message))
        return messages


class NumberSequenceInput(TextInput):
    max_characters = MAX_FILE_CHARACTERS

    def create_field(self) -> gr.Component:
        return gr.Textbox(label="Series", placeholder="Paste the series here", lines=6, max_lines=6)


class TableInput(NumberSequenceInput):
    def add_upload_button(self, field: gr.Component) -> None:
        button = gr.UploadButton("Open a CSV file", size="md")
        button.upload(self._read_file, button, field, **HIDDEN_API_OPTIONS)

    def _read_file(self, path: str) -> str:
        text = io.StringIO()
        with show_user_errors():
            for line in read_lines(path, "utf-8", MAX_TEXT_CHARACTERS):
                print(line, file=text)
                if text.tell() > MAX_FILE_CHARACTERS:
                    raise UserError(f"The demo takes files of up to {MAX_FILE_CHARACTERS:,} characters.")
        return text.getvalue()


_WIDGETS = {
    modalities.TextModality: TextInput,
    modalities.ImageModality: ImageInput,
    modalities.ConversationModality: ConversationInput,
    modalities.NumberSequenceModality: NumberSequenceInput,
    modalities.TableModality: TableInput,
}


def get_input_widget(task: Task) -> TextInput:
    modality = modalities.get_modality(task)
    return _WIDGETS[type(modality)](modality)
