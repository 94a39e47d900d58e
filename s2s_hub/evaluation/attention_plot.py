"""`plot_attention`: a prediction's attention weights as a Matplotlib figure."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from s2s_hub.backends.image_loading import read_image
from s2s_hub.errors import UnsupportedByExportError, UserError
from s2s_hub.inference.api import pipeline
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.tasks.types import Alignment, StrPath

_CELL_INCHES = 0.36
_MAX_CELLS = 20_000
_IMAGE_SIZE, _IMAGES_PER_ROW = 224, 6


class AttentionFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_svg_(self) -> str:
        # Text stays text, so that the browser's fonts draw the scripts that Matplotlib's font lacks.
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            self.savefig(content := io.StringIO(), format="svg", bbox_inches="tight")
        return content.getvalue()


def plot_attention(model: StrPath | Pipeline, model_input: Any, /, **options: Any) -> AttentionFigure:
    """Predict `model_input` with the pipeline's `options`, and plot what each piece of the output attended to.

    Weights are averaged over layers and heads. Display the figure in a notebook, or call its `savefig`.
    """
    pipe = model if isinstance(model, Pipeline) else pipeline(model, auto_export=False)
    if pipe.exported:
        raise UnsupportedByExportError("attention plots")
    if not pipe.task.is_one_input(model_input):
        raise UserError("plot_attention takes one input, not a batch.")
    prepared = pipe.task.prepare_input(pipe.model, pipe.processor, model_input)
    prediction = pipe.predict([prepared], **options)[0][0]
    alignments = pipe.task.align(pipe.model, pipe.processor, prepared, prediction)
    if not alignments:
        raise UserError(f"This {pipe.task.name} model has no attention to plot, or its output for this input is empty.")
    if (cell_count := sum(np.size(alignment.weights) for alignment in alignments)) > _MAX_CELLS:
        raise UserError(
            f"The plot would have {cell_count:,} cells, and the limit is {_MAX_CELLS:,}. Shorten the input."
        )
    return _plot_heat_maps(alignments) if alignments[0].inputs else _plot_regions(alignments[0], model_input)


def _plot_heat_maps(alignments: Sequence[Alignment]) -> AttentionFigure:
    heights = [len(alignment.outputs) * _CELL_INCHES + 1.2 for alignment in alignments]
    width = max(len(alignment.inputs) for alignment in alignments) * _CELL_INCHES + 2.4
    figure = AttentionFigure(figsize=(width, sum(heights)), layout="compressed")
    grid = figure.subplots(len(alignments), squeeze=False, height_ratios=heights)
    for axes, alignment in zip(grid.flat, alignments, strict=True):
        image = axes.imshow(alignment.weights, cmap="Purples", vmin=0, interpolation="nearest")
        rotation = 90 if max(map(len, alignment.inputs)) > 2 else 0
        axes.set_xticks(range(len(alignment.inputs)), alignment.inputs, rotation=rotation, parse_math=False)
        axes.set_yticks(range(len(alignment.outputs)), alignment.outputs, parse_math=False)
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        axes.set(xlabel="input", ylabel="output")
        axes.tick_params(length=0)
        figure.colorbar(image, ax=axes, aspect=12)
    return figure


def _plot_regions(alignment: Alignment, image_source: Any) -> AttentionFigure:
    """Draw the image once for each word, darkened where the word's attention is low."""
    image, word_count = read_image(image_source, _IMAGE_SIZE), len(alignment.outputs)
    column_count, row_count = min(word_count, _IMAGES_PER_ROW), math.ceil(word_count / _IMAGES_PER_ROW)
    figure = AttentionFigure(figsize=(1.6 * column_count, 1.9 * row_count), layout="constrained")
    for number, (word, weights) in enumerate(zip(alignment.outputs, alignment.weights, strict=True), 1):
        side = math.isqrt(len(weights))
        mask = np.zeros((side, side, 4))
        mask[..., 3] = 0.8 * (1 - np.reshape(weights, (side, side)) / max(weights))
        axes = figure.add_subplot(row_count, column_count, number)
        axes.imshow(image, extent=(0, 1, 0, 1))
        axes.imshow(mask, extent=(0, 1, 0, 1), interpolation="bilinear")
        axes.set_title(word, parse_math=False)
        axes.set_axis_off()
    return figure
