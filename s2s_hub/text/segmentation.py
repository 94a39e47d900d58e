"""Splits an input into segments for the model, and joins their predictions."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import regex

from s2s_hub.tasks.types import Prediction

_NO_SPACE_AFTER = regex.compile(r"(?:^|[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]\p{P}*)$")


class Segments(NamedTuple):
    texts: list[str]
    separators: list[str | None]
    """The literal text before each output and after the last. `None` is a space, if the preceding script uses one."""


def split_by_pattern(text: str, pattern: str) -> Segments:
    """Return the matches of `pattern` as segments, and the text around them as separators."""
    segments, position = Segments([], []), 0
    for match in regex.finditer(pattern, text):
        if match[0].strip():
            segments.texts.append(match[0])
            segments.separators.append(text[position : match.start()])
            position = match.end()
    segments.separators.append(text[position:])
    return segments


def join_predictions(
    n_best_lists: Sequence[Sequence[Prediction]], separators: Sequence[str | None], n_best: int, is_exact: bool = False
) -> list[Prediction]:
    """Combine the n-best lists of an input's segments into the `n_best` with the highest mean score.

    The confidence is the product of the segments' if `is_exact`, and otherwise their minimum.
    """
    if len(n_best_lists) == 1 and not any(separators):
        return list(n_best_lists[0])
    totals, backpointers = [0.0], []
    for alternatives in n_best_lists:
        candidates = [
            (total + (prediction.score or 0), parent, prediction)
            for parent, total in enumerate(totals)
            for prediction in alternatives
        ]
        backpointers.append(heapq.nlargest(n_best, candidates, key=lambda candidate: candidate[0]))
        totals = [total for total, _, _ in backpointers[-1]]
    joined = []
    for index, total in enumerate(totals):
        path, parent = [], index
        for step in reversed(backpointers):
            _, parent, prediction = step[parent]
            path.append(prediction)
        joined.append(_concatenate(path[::-1], separators, total / max(1, len(path)), is_exact))
    return joined


def _concatenate(
    predictions: Sequence[Prediction], separators: Sequence[str | None], score: float, is_exact: bool
) -> Prediction:
    pieces, suffix = [], ""
    for separator, output in zip(separators, [*(prediction.output for prediction in predictions), ""], strict=True):
        default_separator = "" if _NO_SPACE_AFTER.search(suffix) else " "
        pieces.append((default_separator if separator is None else separator) + output)
        suffix = (suffix + pieces[-1])[-4:]
    confidences = [prediction.confidence for prediction in predictions if prediction.confidence is not None]
    confidence = math.prod(confidences, start=1.0) if is_exact else min(confidences, default=1.0)
    return Prediction(
        "".join(pieces),
        score,
        cut_off=any(prediction.cut_off for prediction in predictions),
        parts=tuple(prediction.output for prediction in predictions),
        unseen="".join(dict.fromkeys("".join(prediction.unseen for prediction in predictions))),
        confidence=confidence if len(confidences) == len(predictions) else None,
        warnings=tuple(dict.fromkeys(warning for prediction in predictions for warning in prediction.warnings)),
    )
