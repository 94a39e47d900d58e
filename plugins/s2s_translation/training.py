"""The translation hooks that only training calls."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
import regex

from s2s_hub import Corpus, toolkit
from s2s_translation.augmentation import generate_copy_examples
from s2s_translation.bloom_filter import build_bloom_filter
from s2s_translation.lexicon import CaseStatistics
from s2s_translation.masking import PLACEHOLDER_TOKENS
from s2s_translation.recipe import TranslationRecipe
from s2s_translation.segmentation import NUMBER
from s2s_translation.sentence_splitting import DEFAULT_SENTENCE_BOUNDARY, split_sentences
from s2s_translation.source_normalization import detect_conventions
from s2s_translation.spans import DEFAULT_SPAN_PATTERNS, compile_span_patterns, create_symbol_pattern

_MIN_ROWS_FOR_SEPARATE_VOCABULARIES = 20_000
_MIN_ROWS_FOR_COPY_EXAMPLES = 200
_DEFAULT_COPY_EXAMPLES = 0.08
_MIN_COPY_EXAMPLE_COUNT, _MAX_COPY_EXAMPLE_COUNT = 500, 100_000
_MIN_PLACEHOLDER_ROWS = 50
_MAX_UNPREDICTABLE_CASE_FRACTION = 0.01
_MIN_SYMBOL_COUNT, _MIN_NUMBER_COUNT = 50, 20
_SMALL_SAMPLE_SIZE = 10_000
_PLACEHOLDER_TOKEN = regex.compile(f"[{PLACEHOLDER_TOKENS}]")
_SYMBOL_PATTERN = r"[\p{S}%‰§]"
_WHITESPACE = regex.compile(r"[ \t\r\n]+")


def resolve_recipe(corpus: Corpus, recipe: TranslationRecipe) -> TranslationRecipe:
    """The classic architectures get none of these defaults, so that they remain as in their papers."""
    row_count = len(corpus.rows)
    recipe = recipe.with_defaults(shared_vocab=False) if recipe.lowercase_source else recipe
    if recipe.attention != "multi-head":
        return recipe
    if row_count >= _MIN_ROWS_FOR_COPY_EXAMPLES and not recipe.memorize:
        fraction = max(_DEFAULT_COPY_EXAMPLES, min(0.5, _MIN_COPY_EXAMPLE_COUNT / row_count))
        recipe = recipe.with_defaults(copy_examples=round(fraction, 3))
    if row_count >= _MIN_ROWS_FOR_SEPARATE_VOCABULARIES and not recipe.copying:
        recipe = recipe.with_defaults(shared_vocab=False)  # It trains and decodes faster than a shared one.
    if recipe.shared_vocab is False and not recipe.is_set("lowercase_source"):
        rows = toolkit.sample_rows(corpus.rows, _SMALL_SAMPLE_SIZE)
        fraction = CaseStatistics(rows["source"], rows["target"]).get_unpredictable_fraction()
        recipe = recipe.with_defaults(lowercase_source=fraction < _MAX_UNPREDICTABLE_CASE_FRACTION)
    return recipe


def augment_corpus(corpus: Corpus, recipe: TranslationRecipe, seed: int) -> Corpus:
    """Append copy examples, and collapse runs of whitespace, from which a model learns to generate spaces forever."""
    if not recipe.copy_examples:
        return corpus
    count = min(round(recipe.copy_examples * len(corpus.rows)), _MAX_COPY_EXAMPLE_COUNT)
    sample = _collapse_whitespace(toolkit.sample_rows(corpus.rows, toolkit.TOKENIZER_SAMPLE_SIZE))
    sources, targets, span_pattern = sample["source"], sample["target"], compile_span_patterns(DEFAULT_SPAN_PATTERNS)
    keep_numbers = _are_numbers_kept(sources, targets)
    examples = list(generate_copy_examples(sources, targets, count, span_pattern, keep_numbers, random.Random(seed)))
    synthetic = {column: [values[index] for index, _, _ in examples] for column, values in sample.items()}
    synthetic |= {"source": [source for _, source, _ in examples], "target": [target for _, _, target in examples]}
    batches = chain(map(_collapse_whitespace, toolkit.iter_batches(corpus.rows)), [synthetic])
    tables = (pa.table(batch, schema=corpus.rows.data.schema) for batch in batches)
    return replace(corpus, rows=toolkit.concatenate_tables(tables))


def create_tokenizer_corpus(corpus: Corpus, recipe: TranslationRecipe) -> Corpus:
    """Return the text for the tokenizer. One that is trained on lower-case sources lower-cases its input."""
    rows = toolkit.sample_rows(corpus.rows, toolkit.TOKENIZER_SAMPLE_SIZE - 2)
    sources = list(map(str.lower, rows["source"])) if recipe.lowercase_source else rows["source"]
    alphabet = [PLACEHOLDER_TOKENS] * 2 if recipe.copy_examples else []
    return replace(
        corpus, rows=toolkit.create_dataset({"source": sources + alphabet, "target": rows["target"] + alphabet})
    )


def compute_task_options(corpus: Corpus) -> dict[str, Any]:
    """`corpus` includes the copy examples."""
    rows = toolkit.sample_rows(corpus.rows, toolkit.TOKENIZER_SAMPLE_SIZE)
    pairs = [
        pair for pair in zip(rows["source"], rows["target"], strict=True) if not _PLACEHOLDER_TOKEN.search(pair[0])
    ]
    sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
    statistics, sample = CaseStatistics(sources, targets), sources[:: 1 + len(sources) // _SMALL_SAMPLE_SIZE]
    return {
        # A model that was trained on single sentences omits a second one.
        "split_sentences": sum(len(split_sentences(source)) > 1 for source in sample) < len(sample) / 5,
        **detect_conventions(sample),
        "sentence_boundary": DEFAULT_SENTENCE_BOUNDARY,
        "span_patterns": DEFAULT_SPAN_PATTERNS | {"symbol": _create_rare_symbol_pattern(sources)},
        "keep_numbers": _are_numbers_kept(sources, targets),
        "keep_title_case": statistics.is_title_case_kept(),
        "copy_names": statistics.are_names_copied(),
        "copy_capitalized": statistics.are_capitalized_words_copied(),
        "placeholder_tokens": len(rows["source"]) - len(pairs) >= _MIN_PLACEHOLDER_ROWS,
        "lexicons": [build_bloom_filter(statistics.get_lexicon_keys())],
    }


def merge_task_options(options: Mapping[str, Any], base_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of a fine-tuned model, which knows the words and the tokens of its base model."""
    if not base_options.get("lexicons"):  # The new rows alone would make most of the base model's words names.
        return {**options, "lexicons": [], "copy_names": False, "placeholder_tokens": False}
    inherited = {key: base_options[key] for key in ("copy_names", "copy_capitalized", "placeholder_tokens")}
    return {**options, **inherited, "lexicons": list(dict.fromkeys(base_options["lexicons"] + options["lexicons"]))}


def _collapse_whitespace(rows: dict[str, list[Any]]) -> dict[str, list[Any]]:
    def collapse(text: str) -> str:
        return str(_WHITESPACE.sub(" ", text).strip(" ")) if "  " in text or not text.isprintable() else text

    return rows | {column: list(map(collapse, rows[column])) for column in ("source", "target")}


def _are_numbers_kept(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Return `False` for a corpus that spells numbers out or reformats them."""
    is_kept = [
        number in NUMBER.findall(target)
        for source, target in zip(sources, targets, strict=True)
        for number in NUMBER.findall(source)
    ]
    return len(is_kept) < min(_MIN_NUMBER_COUNT, len(sources) / 2) or sum(is_kept) >= len(is_kept) / 4


def _create_rare_symbol_pattern(sources: Sequence[str]) -> str:
    counts = Counter(regex.findall(_SYMBOL_PATTERN, "".join(sources)))
    frequent = sorted(symbol for symbol, count in counts.items() if count >= _MIN_SYMBOL_COUNT)
    excluded = "".join(f"\\x{ord(symbol):02x}" if symbol.isascii() else symbol for symbol in frequent)
    return create_symbol_pattern(f"(?![\\x00{excluded}]){_SYMBOL_PATTERN}")
