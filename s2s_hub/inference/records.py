"""Predictions as JSON, for `predict --json` and the HTTP server."""

import json
from collections.abc import Sequence
from typing import Any

from s2s_hub.data.readers.formats import get_source_name
from s2s_hub.tasks.types import DataSource, Prediction

_UNICODE_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # `str.splitlines` splits at these.


def to_record(model_input: Any, predictions: Sequence[Prediction], include_n_best: bool = False) -> dict[str, Any]:
    """Return the result for one input. `predictions` is its n-best list."""
    best = predictions[0]
    record = {"input": model_input, "output": best.output, "confidence": best.confidence, "warnings": best.warnings}
    if best.abstained:
        record["abstained"] = True
    if include_n_best:
        record["n_best"] = [
            {"output": prediction.output, "score": prediction.score, "confidence": prediction.confidence}
            for prediction in predictions
        ]
    return record | dict(best.details)


def format_json(value: object) -> str:
    """Serialize records on a single line."""
    return json.dumps(value, ensure_ascii=False, default=_to_json_value).translate(_UNICODE_LINE_BREAKS)


def _to_json_value(value: Any) -> Any:
    """A DataFrame becomes a list of rows, with dates as text."""
    if isinstance(value, DataSource):
        return get_source_name(value)
    if hasattr(value, "columns"):
        return value.astype(dict.fromkeys(value.select_dtypes(exclude="number"), str)).to_dict("records")
    return str(value)
