"""One handler for each kind of input. The command line and the demo convert their inputs and outputs through it."""

import base64
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from s2s_hub.data.annotation import is_table_input
from s2s_hub.data.readers.formats import DataFormat, detect_format, read_source_lines
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.hooks import InferenceHooks
from s2s_hub.tasks.types import DataSource, Kind
from s2s_hub.utils.formatting import quote_text, summarize_input
from s2s_hub.utils.limits import MAX_INPUT_CHARACTERS


class TextModality:
    """`predict` receives a `str`."""

    noun: ClassVar[str] = "a text"
    is_line_based: ClassVar[bool] = True
    """Whether a file holds one input on each line. Otherwise the whole file is one input."""
    is_chat: ClassVar[bool] = False
    """Whether an interactive session is a conversation, as opposed to independent inputs."""
    supports_lookup: ClassVar[bool] = True

    def parse(self, text: str) -> Any:
        """Convert a typed or pasted text into the input that `predict` receives."""
        return text

    def read_inputs(self, arguments: Sequence[str], source: DataSource) -> Iterator[Any]:
        """Yield the inputs of the command line: `arguments` if there are any, otherwise those in `source`."""
        for line in arguments or read_source_lines(source, MAX_INPUT_CHARACTERS):
            yield self.parse_line(line)

    def parse_line(self, line: str) -> Any:
        """`parse`, except that a blank line stays blank."""
        return self.parse(line) if line.strip() else line

    def is_table_of_inputs(self, source: DataSource) -> bool:
        """Whether `source` has one input in each record, as opposed to each line."""
        return is_table_input(source)

    def parse_json(self, value: object) -> Any:
        """Convert a value from an HTTP request. It is untrusted, so the result must not name a local file."""
        if not isinstance(value, str):
            raise UserError(f"Each input must be {self.noun} in a JSON string, not {quote_text(json.dumps(value))}.")
        return self.parse(value)

    def get_lookup_key(self, model_input: Any) -> str | None:
        """Return the text by which `lookup` finds an input, or `None` if it has none."""
        return model_input if isinstance(model_input, str) else None

    def format_example(self, source: Any) -> str | None:
        """Return a corpus row's source as text that `parse` accepts, or `None` if it has no such form."""
        return str(source)


class ImageModality(TextModality):
    """`predict` receives the path of an image file, or its bytes."""

    noun = "an image"
    supports_lookup = False

    def parse_json(self, value: object) -> bytes:
        encoded = super().parse_json(value).rpartition(",")[2]  # The prefix of a data URI is optional.
        with wrap_errors("An image must be a data URI or base64", ValueError):
            return base64.b64decode(encoded, validate=True)


class ConversationModality(TextModality):
    """`predict` receives a list of `{"role": ..., "content": ...}` messages, or the first message as a `str`."""

    is_chat = True

    def parse(self, text: str) -> Any:
        """Return the messages of a JSON line such as `{"messages": [...]}`. Any other text is a first message."""
        try:
            value = json.loads(text)
        except ValueError, RecursionError:
            return text
        messages = value.get("messages") if isinstance(value, dict) else value
        return messages if isinstance(messages, list) and messages and isinstance(messages[0], dict) else text

    def is_table_of_inputs(self, source: DataSource) -> bool:
        """JSON Lines hold whole conversations, unless a column is named."""
        is_json = source.source_column is None and detect_format(source) == DataFormat.JSON
        return not is_json and super().is_table_of_inputs(source)

    def parse_json(self, value: object) -> Any:
        return value.get("messages", value) if isinstance(value, dict) else value

    def get_lookup_key(self, model_input: Any) -> str | None:
        """Return the last message."""
        message = model_input[-1] if isinstance(model_input, list) and model_input else model_input
        return super().get_lookup_key(message.get("content") if isinstance(message, Mapping) else message)

    def format_example(self, source: Any) -> str | None:
        return summarize_input(source) if len(source) == 1 else None


class NumberSequenceModality(TextModality):
    """A series whose output is not a series. `predict` receives a `list[float]`."""

    noun = "a list of numbers"
    supports_lookup = False

    def parse(self, text: str) -> list[float]:
        try:
            return [float(number) for number in re.findall(r"[^\s,;]+", text)]
        except ValueError:
            raise UserError(f"{quote_text(text)} is not a list of numbers.") from None

    def parse_json(self, value: object) -> Any:
        return super().parse_json(" ".join(map(str, value)) if isinstance(value, list) else value)

    def format_example(self, source: Any) -> str:
        return " ".join(map(str, source))


class TableModality(TextModality):
    """A series whose output is a series. `predict` receives a `DataSource`, and returns a DataFrame."""

    noun = "a table"
    is_line_based = supports_lookup = False

    def parse(self, text: str) -> DataSource:
        return DataSource(io.StringIO(text), label="the series")  # A `str` would be opened as a path.

    def is_table_of_inputs(self, source: DataSource) -> bool:
        return False

    def read_inputs(self, arguments: Sequence[str], source: DataSource) -> Iterator[DataSource]:
        return iter([replace(source, data=path) for path in arguments] or [source])


def get_modality(task: InferenceHooks[Any, Any]) -> TextModality:
    if task.input_kind == Kind.SERIES:
        return TableModality() if task.output_kind == Kind.SERIES else NumberSequenceModality()
    return {Kind.IMAGE: ImageModality, Kind.CONVERSATION: ConversationModality}.get(task.input_kind, TextModality)()
