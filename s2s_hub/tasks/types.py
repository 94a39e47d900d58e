"""The data types of the plugin contract."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from s2s_hub.utils.html_table import render_html_table

if TYPE_CHECKING:
    from datasets import Dataset
    from pandas import DataFrame
    from torch import Tensor

StrPath = str | os.PathLike[str]
Processor = Any
"""A tokenizer, an image processor or any other object with `save_pretrained`; or `None`."""
type Data = StrPath | TextIO | Dataset | DataFrame | Sequence[Sequence[Any] | Mapping[str, Any]]
"""Examples in a file or in memory."""


class Kind(StrEnum):
    """The modality of a task's inputs or outputs. `inference/modalities.py` has the handler for each."""

    TEXT = "text"
    IMAGE = "image"
    CONVERSATION = "conversation"
    LABEL = "label"
    SERIES = "series"


@dataclass(frozen=True)
class DataSource:
    """The location of one split's examples, and the user's options for reading them."""

    data: Data
    target_file: StrPath | None = None
    source_column: str | int | None = None
    target_column: str | int | None = None
    encoding: str = "utf-8"
    images: StrPath | None = None
    label: str | None = None
    """The name of `data` in messages, if not its path."""
    trained_on: Sequence[str] = ()
    """The source and target column names in training. If present here, they determine the direction."""
    header_row: int | None = None
    """The line or row number of the header, from 1. 0 means that there is none, and `None` that it is detected."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The keys that affect reading: the recipe's in training, and the saved `task_options` for a trained model."""


@dataclass(frozen=True)
class Corpus:
    """Examples that have been read. `rows` has the columns `source` and `target`.

    Two more are optional: `row_number`, the line or row in the user's file, and `references`, which lists the correct
    outputs where there are several.
    """

    rows: Dataset
    name: str
    unit: str = "line"
    """What `row_number` counts, for messages."""
    columns: Sequence[str] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Facts about the whole corpus that `read` determined, for the same task's later hooks."""

    @property
    def references(self) -> list[Any]:
        return list(self.rows["references" if "references" in self.rows.column_names else "target"][:])

    def get_row_number(self, index: int) -> int:
        """Return the number by which messages refer to `rows[index]`."""
        return int(self.rows["row_number"][index]) if "row_number" in self.rows.column_names else index + 1


@dataclass(frozen=True)
class Split:
    """A corpus and its encoded form, aligned row by row."""

    corpus: Corpus
    encoded: Dataset
    inputs: Sequence[Any]
    """What `predict` receives: the sources, or a precomputed form of them."""


@dataclass(frozen=True)
class Budget:
    """The limits on training. With neither `steps` nor `minutes`, it ends when validation stops improving."""

    steps: int | None
    minutes: float | None
    flops: float
    """The machine's nominal FLOP/s. It is not measured, so that model sizes do not vary between runs."""
    bf16: bool = False
    deadline: float | None = None
    """The value of `time.monotonic()` at which `minutes` expire."""


@dataclass(frozen=True)
class FinalPhase:
    """The last phase of a run, with a task-specific loss and a new learning rate schedule."""

    name: str
    share: float
    """The fraction of the budget."""
    learning_rate: float
    loss: Callable[[Mapping[str, list[Any]]], Tensor]
    """Takes the same batch as `collate`."""


@dataclass(frozen=True)
class Prediction:
    output: Any
    score: float | None = None
    """The value that the search ranked by, higher being better; `None` if the search does not rank."""
    cut_off: bool = False
    """Whether generation reached the length limit before the end token."""
    parts: Sequence[str] = field(default=(), compare=False, repr=False)
    """The output of each segment, if the input was split."""
    unseen: str = field(default="", compare=False, repr=False)
    """The input characters that are missing from both the vocabulary and the output."""
    details: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """Additional keys for `predict --json`."""
    history: Any = field(default=None, compare=False, repr=False)
    """The observations that precede a forecast, for the task's `plot`."""
    confidence: float | None = field(default=None, compare=False)
    """From 0 to 1. Where an output is either right or wrong, the probability that it is right."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """Sentences that tell the user what may be wrong with the output. The pipeline adds `cut_off` and `unseen`."""
    abstained: bool = False
    """Whether the pipeline replaced the output by `fallback`, because `confidence` is below `min_confidence`."""

    @property
    def line(self) -> str:
        """The output without line breaks, for files with one output on each line."""
        return " ".join(str(self.output).splitlines())

    def _repr_html_(self) -> str:
        rows = [("output", self.output), ("score", self.score), ("confidence", self.confidence)]
        return render_html_table([*rows, *(("warning", warning) for warning in self.warnings)])


@dataclass(frozen=True)
class Alignment:
    """An attention map. `weights` has a row for each of `outputs`."""

    outputs: Sequence[str]
    weights: Sequence[Sequence[float]]
    inputs: Sequence[str] = ()
    """The text of each column. If empty, the columns are an image's square grid in row-major order."""


class Line(NamedTuple):
    """A curve of a `Chart`, with an optional interval around it."""

    label: str
    x: Sequence[Any]
    y: Sequence[float]
    interval: tuple[Sequence[float], Sequence[float]] | None = None


@dataclass(frozen=True)
class Chart:
    """`lines` share one pair of axes. Each of `subplots` is drawn below them, on the same x-axis."""

    title: str
    lines: Sequence[Line]
    subplots: Sequence[Line] = ()
