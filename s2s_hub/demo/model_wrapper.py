"""A loaded model, behind the demo's request limits."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_hub.data.readers.lines import read_lines
from s2s_hub.demo.input_widgets import get_input_widget
from s2s_hub.demo.output_widgets import Result, get_output_widget
from s2s_hub.inference.examples import read_examples
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.persistence.layout import HISTORY_NAME, SUMMARY_NAME, VALIDATION_ROWS_PATH
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.tasks.types import Prediction
from s2s_hub.utils.filesystem import read_json
from s2s_hub.utils.hardware import select_device

if TYPE_CHECKING:
    from transformers import GenerationConfig

_MAX_EXAMPLE_CANDIDATES = 200


class DemoModel:
    """In each method, `value` is what the browser or an API client sent."""

    def __init__(self, loaded: LoadedModel, name: str, device: str | None = None) -> None:
        self.name, self.task, self.directory = name, loaded.task, loaded.directory
        self.model = loaded.model.to(select_device(device))
        self.pipe = Pipeline(self.task, self.model, loaded.processor)
        self.input_widget, self.output_widget = get_input_widget(self.task), get_output_widget(self.task)
        self.summary = read_json(self.directory / SUMMARY_NAME)
        self.history = read_json(self.directory / HISTORY_NAME)
        self.examples: list[str] = []

    @property
    def generation_config(self) -> GenerationConfig | None:
        return self.model.generation_config if self.model.can_generate() else None

    def predict(self, value: Any, n_best: int = 1, **options: Any) -> list[Prediction]:
        return self.pipe.predict([self.input_widget.parse(value)], n_best, **options)[0]

    def explain(self, value: Any, n_best: int, **options: Any) -> Result:
        """Return the predictions with the best one's attention. An image is encoded once for both."""
        prepared = self.task.prepare_input(self.model, self.pipe.processor, self.input_widget.parse(value))
        predictions = self.pipe.predict([prepared], n_best, **options)[0]
        alignments = self.task.align(self.model, self.pipe.processor, prepared, predictions[0])
        return Result(predictions, alignments, self.input_widget.get_image_path(value))

    def stream(self, value: Any, **options: Any) -> Iterator[Prediction]:
        return self.pipe.stream_predictions(self.input_widget.parse(value), **options)

    def load_examples(self, examples_directory: Path) -> list[str]:
        return read_examples(self.task.input_kind, examples_directory)

    def load_validation_examples(self, temporary_directory: Path) -> list[str]:
        """Return a few validation sources as field values. Images are copied into `temporary_directory`."""
        path = self.directory / VALIDATION_ROWS_PATH
        lines = islice(read_lines(path), _MAX_EXAMPLE_CANDIDATES) if path.is_file() else ()
        return self.input_widget.select_examples([json.loads(line)["source"] for line in lines], temporary_directory)
