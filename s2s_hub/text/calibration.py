"""Fits the parameters that `decoding/confidence.py` reads: statistics of the sources, and Platt scaling."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from s2s_hub.data.arrow import sample_rows
from s2s_hub.decoding.confidence import (
    compute_logit,
    count_novel_bigrams,
    extract_bigrams,
    extract_number_shapes,
    get_confidence_parameters,
)
from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
from s2s_hub.tasks.recipe import Recipe
from s2s_hub.tasks.types import Corpus, Prediction

_MAX_SAMPLED_ROWS = 50_000
_MAX_MEMORIZED_ROWS = 1000
_MAX_BIGRAMS = 5000
_MAX_SHAPE_CHARACTERS = 5000
_MAX_COUNTED_CHARACTERS = 1_000_000
_MIN_NOVEL_RATE = 0.001
_PRIOR_SLOPE, _PRIOR_INTERCEPT = 0.6, -0.4  # They matter only for a small corpus, whose model is overconfident.
_SLOPES = np.linspace(0.1, 2, 39)
_INTERCEPTS = np.linspace(-4, 0.8, 49)  # The upper bound keeps improbable outputs low if validation has no errors.


def summarize_corpus(
    corpus: Corpus,
    format_sources: Callable[[Sequence[Any], PairTokenizer], list[str]],
    tokenizer: PairTokenizer,
    recipe: Recipe,
    base_model: RecurrentSeq2SeqModel | None,
) -> dict[str, Any]:
    """Return the statistics of the training sources, including those that `base_model` was trained on."""
    base = get_confidence_parameters(base_model.config.task_options) if base_model else {}
    sources = list(dict.fromkeys(format_sources(sample_rows(corpus.rows, _MAX_SAMPLED_ROWS)["source"], tokenizer)))
    sample = sources[:: 1 + sum(map(len, sources)) // _MAX_COUNTED_CHARACTERS]
    # A model learns a character that has no token if it recurs, as in fine-tuning, or if the model fits every row.
    min_count = 1 if recipe.memorize or len(corpus.rows) <= _MAX_MEMORIZED_ROWS else 2
    statistics = {
        "max_length": max(base.get("max_length", 1), *map(len, sources)),
        "number_shapes": _collect_number_shapes(sample, base.get("number_shapes", "")),
        "successors": _collect_successors(sample, base.get("successors", {})),
    }
    # A statistic that the base model lacks would describe only the new rows.
    statistics = {
        key: value for key, value in statistics.items() if value is not None and (key in base or not base_model)
    }
    return statistics | {
        "byte_encoded": _collect_byte_encoded(sample, tokenizer, min_count, base.get("byte_encoded", ""))
    }


def _collect_number_shapes(sources: Sequence[str], base_shapes: str) -> str | None:
    shapes = " ".join(sorted({*base_shapes.split(), *extract_number_shapes("\n".join(sources))}))
    return shapes if len(shapes) <= _MAX_SHAPE_CHARACTERS else None


def _collect_successors(sources: Sequence[str], base_successors: Mapping[str, str]) -> dict[str, str] | None:
    """A bigram that occurs once is omitted, so that no single row can be inferred from the table."""
    successors = defaultdict(set, {first: set(rest) for first, rest in base_successors.items()})
    for (first, second), count in Counter(chain.from_iterable(map(extract_bigrams, sources))).items():
        if count > 1:
            successors[first].add(second)
    if sum(map(len, successors.values())) > _MAX_BIGRAMS:
        return None
    return {first: "".join(sorted(rest)) for first, rest in sorted(successors.items())}


def _collect_byte_encoded(
    sources: Sequence[str], tokenizer: PairTokenizer, min_count: int, base_characters: str
) -> str:
    counts = Counter(tokenizer.source.backend_tokenizer.normalizer.normalize_str(" ".join(sources)))
    learned = {character for character, count in counts.items() if count >= min_count and not character.isspace()}
    return "".join(sorted({*learned - tokenizer.source.get_vocab().keys(), *base_characters}))


def get_source_statistics(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return `parameters` without those that depend on validation rows."""
    return {key: value for key, value in parameters.items() if key not in ("slope", "intercept", "novel_rate")}


def estimate_novel_rate(sources: Sequence[str], successors: Mapping[str, str]) -> float:
    """Return the fraction of the bigrams of held-out `sources` that are not in `successors`."""
    novel_count, total = np.sum([count_novel_bigrams(source, successors) for source in sources], 0).tolist()
    return float(max(_MIN_NOVEL_RATE, round((novel_count + 1) / (total + 2), 5)))


def calibrate_predictions(predictions: Sequence[Prediction], corpus: Corpus) -> dict[str, float]:
    """`predictions` are for the first rows of `corpus`. An output is correct if any row with its source has it."""
    sources = list(map(str, corpus.rows["source"][:]))
    targets: dict[str, set[str]] = defaultdict(set)
    for source, references in zip(sources, corpus.references, strict=True):
        alternatives = [references] if isinstance(references, str) else references
        targets[source].update(unicodedata.normalize("NFC", text) for text in alternatives)
    is_correct = [
        unicodedata.normalize("NFC", prediction.output) in targets[source]
        for prediction, source in zip(predictions, sources, strict=False)
    ]
    return fit_platt_scaling([prediction.confidence or 0 for prediction in predictions], is_correct)


def fit_platt_scaling(probabilities: Sequence[float], is_correct: Sequence[bool]) -> dict[str, float]:
    """Return the most probable slope and intercept on the logit, under a Gaussian prior."""
    slopes, intercepts = np.meshgrid(_SLOPES, _INTERCEPTS)
    logits = slopes[..., None] * np.array(list(map(compute_logit, probabilities))) + intercepts[..., None]
    penalties = (((slopes - _PRIOR_SLOPE) / 0.2) ** 2 + ((intercepts - _PRIOR_INTERCEPT) / 0.5) ** 2) / 2
    losses = np.logaddexp(0, np.where(is_correct, -logits, logits)).sum(-1) + penalties
    best = losses.argmin()
    return {"slope": round(float(slopes.flat[best]), 2), "intercept": round(float(intercepts.flat[best]), 2)}
