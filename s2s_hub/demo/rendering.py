"""Renders predictions: confidence, warnings, tables and attention."""

import base64
import io
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from s2s_hub.demo.messages import rephrase
from s2s_hub.demo.templates import macros
from s2s_hub.models import read_image
from s2s_hub.tasks.types import Alignment, Prediction

_MAX_ATTENTION_CELLS = 20_000
_MAX_REGION_WORDS = 40
_MAX_TABLE_ROWS = 200
_THUMBNAIL_SIZE = 192


def render_notes(prediction: Prediction) -> str:
    return macros.notes(prediction.confidence, list(map(rephrase, prediction.warnings)))


def render_error(error: Exception) -> str:
    return macros.error(rephrase(str(error)))


def render_table(header: Sequence[object], rows: Iterable[Sequence[object]], row_count: int) -> str:
    """Render the first of `row_count` rows."""
    cells = [
        [f"{cell:.6g}" if isinstance(cell, float) else "" if cell is None else cell for cell in row]
        for row in islice(rows, _MAX_TABLE_ROWS)
    ]
    return macros.table(header, cells, row_count)


def render_attention_maps(alignments: Sequence[Alignment], image_path: str | None) -> list[str]:
    def render(alignment: Alignment, weights: NDArray[Any]) -> str:
        if alignment.inputs:
            rows = zip(alignment.outputs, _normalize_rows(weights).round(2).tolist(), strict=True)
            return macros.heat_map(alignment.inputs, rows)
        if image_path is None:
            return ""
        masks = zip(alignment.outputs, map(_render_attention_mask, weights[:_MAX_REGION_WORDS]), strict=False)
        return macros.regions(_to_data_uri(read_image(image_path, _THUMBNAIL_SIZE)), masks)

    return _render_within_limit(alignments, render)


def render_word_weights(alignments: Sequence[Alignment]) -> list[str]:
    def render(alignment: Alignment, weights: NDArray[Any]) -> str:
        opacities = (weights[0] / max(weights.max(), 1e-9)).round(2).tolist()
        return macros.word_weights(zip(alignment.inputs, opacities, strict=True))

    return _render_within_limit(alignments, render)


def _render_within_limit(
    alignments: Sequence[Alignment], render: Callable[[Alignment, NDArray[Any]], str]
) -> list[str]:
    fragments: list[str] = []
    cell_count = 0
    for alignment in alignments:
        weights = np.asarray(alignment.weights)
        if (cell_count := cell_count + weights.size) > _MAX_ATTENTION_CELLS:
            return [*fragments, macros.too_long()]
        fragments.append(render(alignment, weights))
    return fragments


def _normalize_rows(weights: NDArray[Any]) -> NDArray[Any]:
    """Min-max scale each row to [0, 1]."""
    shifted = weights - weights.min(-1, keepdims=True) * (weights.shape[-1] > 1)
    return shifted / np.maximum(shifted.max(-1, keepdims=True), 1e-9)


def _render_attention_mask(weights: NDArray[Any]) -> str:
    """Return a black image with one pixel per grid cell, transparent where attention is high. Browsers upscale it."""
    side = math.isqrt(len(weights))
    mask = Image.new("RGBA", (side, side))
    mask.putalpha(Image.fromarray((205 * (1 - _normalize_rows(weights) ** 0.5)).astype(np.uint8).reshape(side, side)))
    return _to_data_uri(mask)


def _to_data_uri(image: Image.Image) -> str:
    image_format = "png" if image.mode == "RGBA" else "jpeg"
    image.save(content := io.BytesIO(), image_format)
    return f"data:image/{image_format};base64,{base64.b64encode(content.getvalue()).decode()}"
