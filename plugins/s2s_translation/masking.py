"""Gives the model a surrogate for each span, and puts each span back exactly once in the model's output."""

from collections.abc import Collection, Mapping
from itertools import cycle
from typing import NamedTuple

import regex

from s2s_translation.segmentation import NUMBER, Segment
from s2s_translation.spans import (
    INLINE_KINDS,
    SENTINEL,
    SENTINEL_CLASS,
    WORD_CHARACTER_PATTERN,
    SpanTable,
    is_word_boundary,
)

TERM_TOKENS = "\ue000\ue001\ue002\ue003\ue004\ue005"
OPEN_TOKENS, CLOSE_TOKENS = "\ue010\ue011\ue012", "\ue020\ue021\ue022"
PLACEHOLDER_TOKENS = TERM_TOKENS + OPEN_TOKENS + CLOSE_TOKENS
_NUMERALS = ("47", "36", "58", "29", "73", "64", "85", "92")
_SYNTAX_CHARACTERS = "%{}<>"
_TERM_TOKEN = regex.compile(f"[{TERM_TOKENS}]")
_TEXT_BETWEEN_SENTINELS = regex.compile(f"[^{SENTINEL_CLASS[1:]}+")
_REMOVED = regex.compile(r" \x00+(?![\p{L}\p{N}\x00])|\x00")
_WORD = regex.compile(rf"{WORD_CHARACTER_PATTERN}+(?:['’-]{WORD_CHARACTER_PATTERN}+)*|\p{{L}}\p{{M}}*|{SENTINEL_CLASS}")
_SPACED_RUN = regex.compile(rf"(?<! ) *(?:{SENTINEL_CLASS} *)+")

type Surrogates = Mapping[str, str]
"""Maps a sentinel to the text that stands for it. An empty surrogate hides the span from the model."""


class Restoration(NamedTuple):
    template: str
    """The output, with each of the segment's sentinels exactly once."""
    missing: list[str]
    """The sentinels whose surrogates the model did not generate."""
    inserted: list[str]
    """Those of `missing` for which the model generated nothing, so that their positions are estimated."""
    is_reordered: bool
    is_exact: bool
    """Whether the output needed no repair."""


def get_literal_surrogates(segment: Segment) -> Surrogates:
    """Return the text that a correct translation of the unmasked source has for each span."""
    return {sentinel: segment.spans[sentinel].output for sentinel in segment.sentinels}


def assign_surrogates(segment: Segment, missing: Collection[str], has_placeholder_tokens: bool) -> Surrogates:
    """Mask every span but the numbers that the model has copied, which are those not in `missing`.

    A number is masked by two digits, which a model neither truncates nor spells out. So is every other span for a
    model without placeholder tokens, except that tags and emoji are hidden from it.
    """
    spans, surrogates = segment.spans, dict[str, str]()
    source = spans.fill_sources(segment.template)
    numerals = cycle([numeral for numeral in _NUMERALS if numeral not in source] or _NUMERALS)
    term_tokens, tag_indices = cycle(TERM_TOKENS), cycle(range(len(OPEN_TOKENS)))
    for sentinel in segment.sentinels:
        span = spans[sentinel]
        if span.kind == "number":
            surrogates[sentinel] = next(numerals) if sentinel in missing else span.output
        elif span.kind not in INLINE_KINDS:
            surrogates[sentinel] = next(term_tokens if has_placeholder_tokens else numerals)
        elif not has_placeholder_tokens:
            surrogates[sentinel] = ""
        elif span.partner in surrogates:
            surrogates[sentinel] = CLOSE_TOKENS[OPEN_TOKENS.index(surrogates[span.partner])]
        else:
            surrogates[sentinel] = (OPEN_TOKENS if span.kind == "open" else CLOSE_TOKENS)[next(tag_indices)]
    return surrogates


def mask_template(template: str, spans: SpanTable, surrogates: Surrogates) -> str:
    """A tag or a marker is attached to the previous word, so that the next word keeps its usual tokens."""

    def move_space(match: regex.Match[str]) -> str:
        pieces, has_space = [], False
        for character in match[0]:
            if character == " ":
                has_space = True
            elif spans[character].kind in INLINE_KINDS:
                pieces.append(surrogates[character])
                has_space |= "\n" in spans[character].source
            else:
                pieces.append(" " * has_space + surrogates[character])
                has_space = False
        return "".join(pieces) + " " * (has_space or (match.start() == 0 and spans[match[0][-1]].kind == "open"))

    return str(_SPACED_RUN.sub(move_space, template)).strip(" ")


def restore_spans(
    output: str, segment: Segment, surrogates: Surrogates, span_pattern: regex.Pattern[str]
) -> Restoration:
    """Replace each surrogate in `output` by its sentinel, and repair what the model dropped, repeated or invented."""
    spans, missing = segment.spans, []
    template = SENTINEL.sub("", output)
    for sentinel, surrogate in sorted(surrogates.items(), key=lambda item: -len(item[1])):
        if (index := _find_surrogate(template, surrogate, spans[sentinel].kind)) < 0:
            missing.append(sentinel)
        else:
            template = template[:index] + sentinel + template[index + len(surrogate) :]
    located = template

    inserted = []
    for sentinel in (missing := [sentinel for sentinel in surrogates if sentinel in missing]):
        pattern = NUMBER if NUMBER.match(surrogates[sentinel]) else _TERM_TOKEN
        if spans[sentinel].kind not in INLINE_KINDS and (wrong_surrogate := pattern.search(template)):
            template = template[: wrong_surrogate.start()] + sentinel + template[wrong_surrogate.end() :]
        else:
            template = _insert_sentinel(template, sentinel, segment)
            inserted.append(sentinel)
    template = unsorted = _remove_extra_spans(template, segment, surrogates, span_pattern)
    template = _sort_sentinels(template, [sentinel for sentinel in surrogates if spans[sentinel].kind == "positional"])
    if not _are_tags_nested(template, spans):
        tags = [sentinel for sentinel in surrogates if spans[sentinel].kind in ("open", "close")]
        template = _sort_sentinels(template, tags)
    return Restoration(
        _restore_spacing(template, segment), missing, inserted, template != unsorted, template == located
    )


def _find_surrogate(text: str, surrogate: str, kind: str) -> int:
    """Return the first index of `surrogate` that is not inside a longer number or word, or -1."""
    if not surrogate or SENTINEL.search(surrogate):  # The input may have the same private-use characters.
        return -1
    if kind == "number" or surrogate in _NUMERALS:
        return next((match.start() for match in NUMBER.finditer(text) if match[0] == surrogate), -1)
    index = text.find(surrogate)
    while kind == "term" and index >= 0:
        if is_word_boundary(text, index) and is_word_boundary(text, index + len(surrogate)):
            break
        index = text.find(surrogate, index + 1)
    return index


def _insert_sentinel(template: str, sentinel: str, segment: Segment) -> str:
    """Insert `sentinel` after the same fraction of the words as in the source."""
    is_inline = segment.spans[sentinel].kind in INLINE_KINDS
    source_ends, positions = _find_word_ends(segment.template, segment.spans), _find_word_ends(template, segment.spans)
    preceding_count = sum(end <= segment.template.index(sentinel) for end in source_ends)
    index = [0, *positions][int(preceding_count * len(positions) / max(1, len(source_ends)) + 0.5)]
    inserted = sentinel if is_inline else f" {sentinel}" if index else f"{sentinel} "
    return template[:index] + inserted + template[index:]


def _find_word_ends(template: str, spans: SpanTable) -> list[int]:
    matches = _WORD.finditer(template)
    return [match.end() for match in matches if match[0] not in spans or spans[match[0]].kind not in INLINE_KINDS]


def _remove_extra_spans(
    template: str, segment: Segment, surrogates: Surrogates, span_pattern: regex.Pattern[str]
) -> str:
    """Remove repeated surrogates, invented placeholders and tags, and stray characters of their syntax."""
    spans, sources = segment.spans, "".join(segment.spans[sentinel].source for sentinel in surrogates)
    masks = {surrogate for sentinel, surrogate in surrogates.items() if surrogate != spans[sentinel].output}
    stray_characters = [
        character for character in _SYNTAX_CHARACTERS if character in sources and character not in segment.template
    ]

    def replace_span(match: regex.Match[str]) -> str:
        is_allowed = match.lastgroup in ("term", "symbol") and match[0] not in surrogates.values()
        return match[0] if is_allowed else "\0"

    def clean_text(match: regex.Match[str]) -> str:
        text = span_pattern.sub(replace_span, match[0])
        if masks:
            text = NUMBER.sub(lambda number: "\0" if number[0] in masks else number[0], text)
        for character in stray_characters:
            text = text.replace(character, "\0")
        return str(text)

    return str(_REMOVED.sub("", _TEXT_BETWEEN_SENTINELS.sub(clean_text, template)))


def _sort_sentinels(template: str, sentinels: list[str]) -> str:
    """Reassign the positions of `sentinels` in `template` so that they are in the order of the list."""
    remaining = iter(sentinels)
    return str(SENTINEL.sub(lambda match: next(remaining) if match[0] in sentinels else match[0], template))


def _are_tags_nested(template: str, spans: SpanTable) -> bool:
    stack = []
    for sentinel in SENTINEL.findall(template):
        if spans[sentinel].kind == "open":
            stack.append(sentinel)
        elif spans[sentinel].kind == "close" and (not stack or stack.pop() != spans[sentinel].partner):
            return False
    return not stack


def _restore_spacing(template: str, segment: Segment) -> str:
    """Give each span the spaces that it has in the source, where the model cannot know them."""
    spans, source = segment.spans, segment.template

    def get_neighbors(text: str, sentinel: str) -> tuple[str, str]:
        index = text.index(sentinel)
        return text[index - 1 : index], text[index + 1 : index + 2]

    for sentinel in reversed(SENTINEL.findall(template)):
        kind, (before, after) = spans[sentinel].kind, get_neighbors(source, sentinel)
        head, tail = template.split(sentinel)
        if kind == "open":  # It precedes the next word.
            head, tail = head.rstrip(" ") + " " * (tail[:1] == " " or head[-1:] == " "), tail.lstrip(" ")
        elif kind == "close":
            head, tail = head.rstrip(" "), " " * (tail[:1] == " " or head[-1:] == " ") + tail.lstrip(" ")
        elif kind == "marker":
            head = head.rstrip(" ") + " " * (before == " ")
            if after.isalnum() or (after in spans and spans[after].kind != "close"):
                tail = tail.lstrip(" ")
            elif tail[:1].isalnum() and after == " ":
                tail = " " + tail
        elif kind != "number":  # A URL or a name must not merge with a word.
            head += " " * (not before.isalnum() and not is_word_boundary(head[-1:] + "a", 1))
            tail = " " * (not after.isalnum() and not is_word_boundary("a" + tail[:1], 1)) + tail
        template = head + sentinel + tail
    return template.strip(" ")
