"""Marks the differences between predictions and their references, and tabulates them."""

import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import regex
from rapidfuzz.distance import Indel, Levenshtein

from s2s_hub.evaluation.results import ScoredExample, Scores
from s2s_hub.tasks.types import Kind

_MARKS = {"equal": "{}", "missing": "[-{}-]", "extra": "{{+{}+}}"}


class Span(NamedTuple):
    kind: Literal["equal", "missing", "extra"]
    """`missing` is only in the reference, and `extra` only in the prediction."""
    text: str


def diff_example(example: ScoredExample, output_kind: Kind) -> list[Span]:
    """Compare the prediction with its closest reference: by word if there are spaces, otherwise by grapheme."""
    actual, *references = (
        unicodedata.normalize("NFC", str(text)) for text in (example.prediction.output, *example.references)
    )
    expected = min(references, key=lambda reference: Levenshtein.distance(actual, reference))
    pattern = r"(?s).+" if output_kind != Kind.TEXT else r"\s+|\S+" if " " in expected else r"\X"
    expected_units, actual_units = regex.findall(pattern, expected), regex.findall(pattern, actual)
    spans, missing, extra = [], "", ""
    for operation in Indel.opcodes(expected_units, actual_units):
        old = "".join(expected_units[operation.src_start : operation.src_end])
        new = "".join(actual_units[operation.dest_start : operation.dest_end])
        if operation.tag == "equal" and not (old.isspace() and (missing or extra)):
            spans += [*_create_edit_spans(missing, extra), Span("equal", old)]
            missing = extra = ""
        else:  # A lone space does not end an edit, so that consecutive wrong words form one span.
            missing, extra = missing + old, extra + new
    return [*spans, *_create_edit_spans(missing, extra)]


def tabulate_predictions(scores_by_model: Mapping[str, Scores], output_kind: Kind) -> tuple[list[str], Iterator[Any]]:
    """Return the header and the rows of `--predictions`. With several models, each has its own five columns."""
    suffixes = [f" ({model})" for model in scores_by_model] if len(scores_by_model) > 1 else [""]
    columns = ("prediction", "correct", "errors", "confidence", "warnings")
    header = ["row", "source", "reference", *(column + suffix for suffix in suffixes for column in columns)]
    groups = zip(*(scores.examples for scores in scores_by_model.values()), strict=True)
    return header, (_create_row(examples, output_kind) for examples in groups)


def _create_row(examples: Sequence[ScoredExample], output_kind: Kind) -> list[Any]:
    row_number, source, references, *_ = examples[0]
    source_text = source if isinstance(source, str) else json.dumps(source, ensure_ascii=False, default=str)
    row: list[Any] = [row_number, source_text, " | ".join(map(str, references))]
    for example in examples:
        prediction, spans = example.prediction, [] if example.is_correct else diff_example(example, output_kind)
        errors = "".join(_MARKS[span.kind].format(span.text) for span in spans)
        confidence = None if prediction.confidence is None else round(prediction.confidence, 4)
        row += [str(prediction.output), example.is_correct, errors, confidence, " ".join(prediction.warnings)]
    return row


def _create_edit_spans(missing: str, extra: str) -> list[Span]:
    """A trailing space that both sides share is not part of the edit."""
    shared = " " * (missing.endswith(" ") and extra.endswith(" "))
    spans = [Span("missing", missing.removesuffix(shared)), Span("extra", extra.removesuffix(shared))]
    return [span for span in (*spans, Span("equal", shared)) if span.text]
