"""Synthetic training pairs that teach a model to carry placeholder tokens and numbers into its output.

Each is a real pair in which a span, a name or an aligned word is replaced on both sides, or is enclosed in tags.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice, pairwise
from typing import NamedTuple

import regex

from s2s_hub import toolkit
from s2s_translation.masking import CLOSE_TOKENS, OPEN_TOKENS, TERM_TOKENS
from s2s_translation.segmentation import NUMBER

_ALIGNED_VOCAB_SIZE = 3000
_MAX_ALIGNMENT_ROWS = 20_000
_EM_ITERATIONS, _DIAGONAL_TENSION = 6, 1.0  # A weak prior, since the two languages may order words differently.
_FUNCTION_WORD_COUNT = 25
_MIN_LINK_COUNT = 2.5
_MIN_TARGET_GIVEN_SOURCE, _MIN_SOURCE_GIVEN_TARGET = 0.15, 0.4
_MIN_ONE_TO_ONE_PROBABILITY = 0.55  # A word with a two-word translation has at most 0.5 for each.
_PRIORITIES = {"span": 0, "number": 1, "phrase": 2, "word": 2, "partial": 2.4}
_MIN_EXPRESSION_COUNT, _MIN_EXPRESSION_FRACTION = 10, 0.6
_EDIT_COUNTS = (1, 1, 1, 2, 2, 3, 4, 8)
_WORD = regex.compile(rf"{toolkit.UNSPACED_SCRIPT_PATTERN}|(?:(?!{toolkit.UNSPACED_SCRIPT_PATTERN})[\p{{L}}\p{{M}}])+")

type Range = tuple[int, int]


class Link(NamedTuple):
    """Character ranges that translate each other."""

    source: Range
    target: Range
    kind: str
    """`span` and `number` are the same text on both sides, `word` has a one-word translation, and `phrase` is a word
    with its article. `partial` may be only a part of the translation."""


class WordAligner:
    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        stride = 1 + len(sources) // _MAX_ALIGNMENT_ROWS
        source_words, source_ids = _encode_words(sources[::stride])
        target_words, target_ids = _encode_words(targets[::stride])
        self.function_words = set(source_words[: min(_FUNCTION_WORD_COUNT, len(source_words) // 20)])
        article_ids, bound_ids = _classify_words(source_ids, len(source_words))
        self.articles = self.function_words & {source_words[index] for index in article_ids}
        self.function_words |= {source_words[index] for index in bound_ids}
        indices, counts = toolkit.count_alignments(source_ids, target_ids, _EM_ITERATIONS, _DIAGONAL_TENSION)
        source_totals = counts.new_zeros(len(source_words) + 1).index_add(0, indices[1], counts)[indices[1]]
        target_totals = counts.new_zeros(len(target_words) + 1).index_add(0, indices[0], counts)[indices[0]]
        is_reliable = (counts >= _MIN_LINK_COUNT) & (counts >= _MIN_SOURCE_GIVEN_TARGET * target_totals)
        probabilities = (counts / source_totals)[is_reliable].tolist()
        self.translations: dict[str, dict[str, float]] = {}
        for (target_id, source_id), probability in zip(indices.T[is_reliable].tolist(), probabilities, strict=True):
            if source_id < len(source_words) and target_id < len(target_words):
                self.translations.setdefault(source_words[source_id], {})[target_words[target_id]] = probability

    def find_links(self, source: str, target: str) -> Iterator[Link]:
        """Yield the content words that occur once and have one translation in `target`."""
        source_matches, target_matches = list(_WORD.finditer(source)), list(_WORD.finditer(target))
        source_words, target_words = ([m[0].lower() for m in matches] for matches in (source_matches, target_matches))
        for index, word in enumerate(source_words):
            if word in self.function_words or source_words.count(word) > 1:
                continue
            match, translations = source_matches[index], self.translations.get(word, {})
            if not match[0].islower() and len(word) > 1 and (index or not translations):
                translations = {word: 1.0}
            candidates = [
                i for i, other in enumerate(target_words) if translations.get(other, 0) >= _MIN_TARGET_GIVEN_SOURCE
            ]
            if len(candidates) != 1:
                continue
            target_index = candidates[0]
            target_match = target_matches[target_index]
            if translations[target_words[target_index]] < _MIN_ONE_TO_ONE_PROBABILITY:
                yield Link(match.span(), target_match.span(), "partial")
                continue
            yield Link(match.span(), target_match.span(), "word" if word in self.translations else "span")
            article = source_words[index - 1] if index and target_index else ""
            if article in self.articles and target_words[target_index - 1] in self.translations.get(article, ()):
                source_start, target_start = source_matches[index - 1].start(), target_matches[target_index - 1].start()
                yield Link((source_start, match.end()), (target_start, target_match.end()), "phrase")


def generate_copy_examples(
    sources: Sequence[str],
    targets: Sequence[str],
    count: int,
    span_pattern: regex.Pattern[str],
    keep_numbers: bool,
    rng: random.Random,
) -> Iterator[tuple[int, str, str]]:
    """Yield up to `count` synthetic pairs, each after the index of its original."""
    aligner = WordAligner(sources, targets)
    shuffled = rng.sample(range(len(sources)), len(sources))
    # Real numbers have the most natural contexts, so their rows get a share however few they are.
    numbered = [index for index in shuffled if keep_numbers and _has_copied_number(sources[index], targets[index])]
    for index in [*islice(cycle(numbered), min(count // 4, 3 * len(numbered))), *shuffled]:
        source, target = sources[index], targets[index]
        links = [*_find_copied_spans(source, target, span_pattern, "span"), *aligner.find_links(source, target)]
        links += _find_copied_spans(source, target, NUMBER, "number") if keep_numbers else []
        if links:
            yield index, *_edit_pair(source, target, _select_links(links, rng), keep_numbers, rng)
            if (count := count - 1) <= 0:
                return


def _encode_words(texts: Sequence[str]) -> tuple[list[str], list[list[int]]]:
    """Return the most frequent words, and each text's ids. The id after the last word is any other word, or none."""
    rows = [_WORD.findall(text.lower()) for text in texts]
    words = [word for word, _ in Counter(word for row in rows for word in row).most_common(_ALIGNED_VOCAB_SIZE)]
    ids = {word: index for index, word in enumerate(words)}
    return words, [[ids.get(word, len(words)) for word in row[:100]] or [len(words)] for row in rows]


def _classify_words(rows: list[list[int]], vocab_size: int) -> tuple[set[int], set[int]]:
    """Return the ids of the article-like words, and of the words that are bound in a fixed expression.

    Unlike a preposition, an article almost never precedes one of the three most frequent words. A bound word, such as
    `front` in `in front of`, shares its translation with its neighbors, so replacing it would teach their omission.
    """
    counts = Counter(chain.from_iterable(rows))
    bigram_counts = Counter(pair for row in rows for pair in pairwise(row) if vocab_size not in pair)
    article_ids = {i for i in range(vocab_size) if sum(bigram_counts[i, top] for top in range(3)) < counts[i] / 100}
    bound_ids = {
        index
        for (first, second), count in bigram_counts.items()
        if count >= _MIN_EXPRESSION_COUNT and first not in article_ids
        for index in (first, second)
        if count >= _MIN_EXPRESSION_FRACTION * counts[index]
    }
    return article_ids, bound_ids


def _has_copied_number(source: str, target: str) -> bool:
    return (number := NUMBER.search(source)) is not None and number[0] in target


def _find_copied_spans(source: str, target: str, pattern: regex.Pattern[str], kind: str) -> Iterator[Link]:
    """Equal spans are linked in order."""
    remaining = list(pattern.finditer(target))
    for match in pattern.finditer(source):
        if other := next((other for other in remaining if other[0] == match[0]), None):
            remaining.remove(other)
            if match.lastgroup not in ("open", "close", "marker", "symbol"):
                yield Link(match.span(), other.span(), kind)


def _select_links(links: list[Link], rng: random.Random) -> list[Link]:
    """Return links that do not overlap, in source order: every copied span, as in inference, and some words."""
    links = sorted(links, key=lambda link: _PRIORITIES[link.kind] + rng.random())
    count = max(rng.choice(_EDIT_COUNTS), sum(link.kind in ("span", "number") for link in links))
    selected: list[Link] = []
    for link in links:
        overlaps = (a[0] < b[1] and b[0] < a[1] for other in selected for a, b in zip(link[:2], other[:2], strict=True))
        if len(selected) < count and not any(overlaps):
            selected.append(link)
    return sorted(selected)


def _edit_pair(source: str, target: str, links: list[Link], keep_numbers: bool, rng: random.Random) -> tuple[str, str]:
    """Tokens are assigned in source order, as in inference. A random first index trains all of them equally."""
    term_tokens = islice(cycle(TERM_TOKENS), rng.randrange(len(TERM_TOKENS)), None)
    tag_tokens = islice(cycle(zip(OPEN_TOKENS, CLOSE_TOKENS, strict=True)), rng.randrange(len(OPEN_TOKENS)), None)
    edits: list[tuple[str, str | None, str]] = []
    for link in links:
        draw = rng.random()
        if link.kind == "partial" or (link.kind in ("word", "phrase") and draw < 0.15):
            open_token, close_token = next(tag_tokens)
            edits.append((open_token if rng.random() < 0.6 else "", None, close_token))
        elif link.kind == "number" or (link.kind == "word" and keep_numbers and draw < 0.35):
            edits.append(("", _generate_number(rng), next(tag_tokens)[1] if rng.random() < 0.1 else ""))
        else:
            edits.append(("", next(term_tokens), ""))
    source_ranges, target_ranges = [link.source for link in links], [link.target for link in links]
    return _apply_edits(source, source_ranges, edits), _apply_edits(target, target_ranges, edits)


def _apply_edits(text: str, ranges: list[Range], edits: list[tuple[str, str | None, str]]) -> str:
    """An opening token is attached to the previous word, as `mask_template` does."""
    for (start, end), (open_token, replacement, close_token) in sorted(zip(ranges, edits, strict=True), reverse=True):
        head = text[:start]
        if open_token:
            head = head.rstrip(" ") + open_token + " " * (not head or head.endswith(" "))
        text = head + (replacement or text[start:end]) + close_token + text[end:]
    return text


def _generate_number(rng: random.Random) -> str:
    digit_count = rng.choice((1, 2, 2, 2, 3, 4, 4, 5))
    number = str(rng.randrange(max(2, 10 ** (digit_count - 1)), 10**digit_count))
    return f"{number}{rng.choice('.,:')}{rng.randrange(100):02}" if rng.random() < 0.1 else number
