"""Translates segments so that every span comes out once.

The model first reads a segment unmasked, which gives it the most context. If that output lacks a span, it reads the
segment again with surrogates in place of the spans, and any error that remains is repaired.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

import regex

from s2s_hub import Prediction, toolkit
from s2s_translation.bloom_filter import contains_key
from s2s_translation.letter_case import CaseRules, restore_case
from s2s_translation.masking import (
    PLACEHOLDER_TOKENS,
    Surrogates,
    assign_surrogates,
    get_literal_surrogates,
    mask_template,
    restore_spans,
)
from s2s_translation.runaways import has_loop, remove_loops
from s2s_translation.segmentation import Segment
from s2s_translation.sentence_splitting import DEFAULT_SENTENCE_BOUNDARY
from s2s_translation.spans import DEFAULT_SPAN_PATTERNS, SENTINEL, compile_span_patterns

if TYPE_CHECKING:
    from tokenizers import Tokenizer

type Generate = Callable[..., list[list[Prediction]]]
"""Takes source texts and options for the search, and returns an n-best list for each text."""

_MAX_UNMASKED_SPAN_LENGTH = 100
_RETRY_BEAMS = 5
_NAME_CONFIDENCE = 0.5
_NAME_WARNING = "{} was copied as a name, because the model has no translation for it."
_LOOP_WARNING = "The model repeated a phrase, and the repetitions were removed."
_INSERTION_WARNING = "The model did not place {}, so its position is an estimate."
_ORDER_WARNING = "The model reordered placeholders or tags that must keep their order, so check their positions."
_INITIAL_SENTINEL = regex.compile(r"[^\p{L}\p{N}\p{Co}]*(\p{Co})")


def resolve_rules(task_options: Mapping[str, Any] | None, source: Tokenizer, target: Tokenizer) -> dict[str, Any]:
    """Return `task_options` with a default for each key that a model from an earlier release lacks."""
    spells_numbers = source.token_to_id("1") is not None and target.token_to_id("1") is None
    defaults = {
        "span_patterns": DEFAULT_SPAN_PATTERNS,
        "sentence_boundary": DEFAULT_SENTENCE_BOUNDARY,
        "keep_numbers": not spells_numbers,
        "keep_title_case": True,
        "copy_names": False,
        "copy_capitalized": False,
        "placeholder_tokens": False,
        "lexicons": [],
    }
    return defaults | dict(task_options or {})


def create_case_rules(rules: Mapping[str, Any], source: Tokenizer) -> CaseRules:
    """For a model without a lexicon, the source vocabulary stands in for it."""

    def has_key(key: str) -> bool:
        if rules["lexicons"]:
            return any(contains_key(lexicon, key) for lexicon in rules["lexicons"])
        return source.token_to_id(f" {key}") is not None

    return CaseRules(has_key, rules["copy_names"], rules["copy_capitalized"], rules["placeholder_tokens"])


def translate_segments(
    segments: Sequence[Segment], rules: Mapping[str, Any], generate: Generate, options: Mapping[str, Any]
) -> list[list[Prediction]]:
    """Return an n-best list for each segment. The `parts` of a prediction hold the model's own output."""
    span_pattern = compile_span_patterns(rules["span_patterns"])
    results = {index: [_copy_names(segment)] for index, segment in enumerate(segments) if segment.is_only_names}
    missing: dict[int, list[str]] = {}

    unmasked = {
        index: segment for index, segment in enumerate(segments) if index not in results and not _has_long_span(segment)
    }
    sources = [segment.spans.fill_sources(segment.template) for segment in unmasked.values()]
    for (index, segment), n_best in zip(unmasked.items(), _generate_bounded(sources, generate, options), strict=True):
        surrogates = get_literal_surrogates(segment)
        restoration = restore_spans(n_best[0].output, segment, surrogates, span_pattern) if surrogates else None
        if restoration is None or restoration.is_exact:
            results[index] = [_finalize(prediction, segment, surrogates, span_pattern) for prediction in n_best]
        else:
            missing[index] = restoration.missing

    masks = {
        index: assign_surrogates(segment, missing.get(index, segment.sentinels), rules["placeholder_tokens"])
        for index, segment in enumerate(segments)
        if index not in results
    }
    sources = [mask_template(segments[index].template, segments[index].spans, masks[index]) for index in masks]
    for index, n_best in zip(masks, _generate_bounded(sources, generate, options), strict=True):
        results[index] = [_finalize(prediction, segments[index], masks[index], span_pattern) for prediction in n_best]
    n_best_lists = [results[index] for index in range(len(segments))]
    return n_best_lists if options.get("do_sample") else list(map(_remove_duplicates, n_best_lists))


def recover_model_source(segment: Segment, output: str, rules: Mapping[str, Any]) -> tuple[str, dict[str, list[str]]]:
    """Return the source from which the model generated `output`, and the span texts of each surrogate."""
    spans, span_pattern = segment.spans, compile_span_patterns(rules["span_patterns"])
    restoration = restore_spans(output, segment, get_literal_surrogates(segment), span_pattern)
    if restoration.is_exact:
        return spans.fill_sources(segment.template), {}
    surrogates = assign_surrogates(segment, restoration.missing, rules["placeholder_tokens"])
    labels: dict[str, list[str]] = {}
    for sentinel, surrogate in surrogates.items():
        labels.setdefault(surrogate, []).append(spans[sentinel].source.strip() or "⋅")
    return mask_template(segment.template, spans, surrogates), labels


def label_placeholders(pieces: Sequence[str], labels: Mapping[str, list[str]]) -> list[str]:
    """Replace each placeholder token by its next label. A token has several if the segment has many spans."""
    remaining = {token: cycle(texts) for token, texts in labels.items() if token in PLACEHOLDER_TOKENS}
    return [
        "".join(next(remaining[character]) if character in remaining else character for character in piece)
        for piece in pieces
    ]


def _copy_names(segment: Segment) -> Prediction:
    """Without any context, an unknown word is as likely to be an ordinary word as a name."""
    output = segment.spans.fill_outputs(segment.template).removesuffix(segment.added_mark)
    warning = _NAME_WARNING.format(toolkit.quote_text(segment.text))
    return Prediction(output, 0.0, parts=("",), confidence=_NAME_CONFIDENCE, warnings=(warning,))


def _has_long_span(segment: Segment) -> bool:
    return any(len(segment.spans[sentinel].source) > _MAX_UNMASKED_SPAN_LENGTH for sentinel in segment.sentinels)


def _generate_bounded(sources: list[str], generate: Generate, options: Mapping[str, Any]) -> list[list[Prediction]]:
    """Decode each runaway again with `length_penalty=0`, under which every repetition lowers the score."""
    if not sources:
        return []
    n_best_lists = generate(sources, **options)
    is_limit_explicit = any(options.get(name) is not None for name in ("max_new_tokens", "max_length", "max_time"))
    runaways = dict.fromkeys(
        index
        for index, (best, *_) in enumerate(n_best_lists)
        if has_loop(best.output, sources[index]) or (best.cut_off and not is_limit_explicit)
    )
    if runaways and not options.get("do_sample"):
        num_beams = max(_RETRY_BEAMS, options.get("num_beams") or 0, options["n_best"])
        retry_options = {**options, "num_beams": num_beams, "length_penalty": 0.0}
        for index, n_best in zip(runaways, generate([sources[i] for i in runaways], **retry_options), strict=True):
            n_best_lists[index] = n_best
    for index, n_best in enumerate(n_best_lists):
        if len(n_best) > 1 or index in runaways:
            n_best_lists[index] = [_remove_loop(prediction, sources[index]) for prediction in n_best]
    return n_best_lists


def _remove_loop(prediction: Prediction, source: str) -> Prediction:
    if not has_loop(prediction.output, source):
        return prediction
    warnings = (*prediction.warnings, _LOOP_WARNING)
    return replace(prediction, output=remove_loops(prediction.output), warnings=warnings)


def _finalize(
    prediction: Prediction, segment: Segment, surrogates: Surrogates, span_pattern: regex.Pattern[str]
) -> Prediction:
    spans, restoration = segment.spans, restore_spans(prediction.output, segment, surrogates, span_pattern)
    template = restoration.template
    if segment.added_mark and SENTINEL.match(template[-2:]) and template.endswith(segment.added_mark):
        template = template[:-1]  # The mark would read as a part of a URL.
    output = spans.fill_outputs(restore_case(template, spans, segment.style))
    if (initial := _INITIAL_SENTINEL.match(template)) and segment.text[0].isupper():
        span = spans[initial[1]]
        if span.output != span.source and span.output.islower():  # A glossary term starts the sentence.
            output = output.replace(span.output, span.output[0].upper() + span.output[1:], 1)
    warnings = tuple(
        _INSERTION_WARNING.format(toolkit.quote_text(text))
        for sentinel in restoration.inserted
        if (text := spans[sentinel].output.strip())
    )
    if restoration.is_reordered:
        warnings += (_ORDER_WARNING,)
    return replace(
        prediction,
        output=output,
        parts=(prediction.output,),
        unseen="".join(character for character in prediction.unseen if character in segment.template),
        warnings=prediction.warnings + warnings,
    )


def _remove_duplicates(n_best: list[Prediction]) -> list[Prediction]:
    outputs = [prediction.output for prediction in n_best]
    return [prediction for index, prediction in enumerate(n_best) if prediction.output not in outputs[:index]]
