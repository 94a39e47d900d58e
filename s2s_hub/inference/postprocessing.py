"""What the pipeline adds to a task's predictions: warnings and abstention."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2s_hub.data.readers.formats import get_source_name
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource, Prediction
from s2s_hub.utils.formatting import format_count, quote_text, summarize_input
from s2s_hub.utils.logging import logger

_MAX_LOGGED_WARNINGS = 5


def add_warnings(prediction: Prediction) -> Prediction:
    """Describe `cut_off` and `unseen` in `warnings`."""
    if not (prediction.cut_off or prediction.unseen):
        return prediction
    warnings = list(prediction.warnings)
    if prediction.cut_off:
        warnings.append("The length limit cut off the output.")
    if prediction.unseen:
        warnings.append(f"The model never learned {quote_text(prediction.unseen, 10)}, and the output lacks it.")
    return replace(prediction, warnings=tuple(warnings))


def apply_min_confidence(predictions: list[Prediction], min_confidence: float, fallback: str) -> list[Prediction]:
    """Replace an n-best list by `fallback` if its best prediction's confidence is below `min_confidence`."""
    best = predictions[0]
    if best.confidence is None and str(best.output):
        raise UserError("This model gives no confidence, so min_confidence cannot be applied.")
    if best.confidence is None or best.confidence >= min_confidence:
        return predictions
    details = {**best.details, "rejected_output": best.output}
    return [Prediction(fallback, details=details, confidence=best.confidence, warnings=best.warnings, abstained=True)]


def log_warnings(inputs: Sequence[Any], predictions: Sequence[Prediction]) -> None:
    """Log each distinct warning once, with its count and the first input that caused it."""
    counts: Counter[str] = Counter()
    first_inputs: dict[str, Any] = {}
    for model_input, prediction in zip(inputs, predictions, strict=True):
        for warning in prediction.warnings:
            counts[warning] += 1
            first_inputs.setdefault(warning, model_input)
    for warning, count in counts.most_common(_MAX_LOGGED_WARNINGS):
        others = f" and {format_count(count - 1, 'other input')}" if count > 1 else ""
        logger.warning("%s%s: %s", _describe_input(first_inputs[warning]), others, warning)
    if (omitted_count := len(counts) - _MAX_LOGGED_WARNINGS) > 0:
        logger.warning("%s not shown. The JSON output has them all.", format_count(omitted_count, "other warning"))


def _describe_input(model_input: object) -> str:
    if isinstance(model_input, DataSource):
        return get_source_name(model_input)
    is_text = isinstance(model_input, str | list | os.PathLike)
    return quote_text(summarize_input(model_input)) if is_text else "The input"
