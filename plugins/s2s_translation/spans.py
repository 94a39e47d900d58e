"""Finds the spans of a text that translation must not change.

A template is a text in which each such span is replaced by a sentinel: a private-use character that indexes the span.
Sentence splitting and case changes operate on templates, so they cannot alter a span.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import regex

_FIRST_SENTINEL = 0xF0000
SENTINEL_CLASS = "[\U000f0000-\U0010ffff]"
SENTINEL = regex.compile(SENTINEL_CLASS)

_PRINTF_SUFFIX = r"[-+#0']{0,3}(?:[0-9]{1,3}|\*)?(?:\.(?:[0-9]{1,3}|\*))?(?:hh|ll|[hlLjzt])?[a-zA-Z@]"
_TAG_NAME = r"[A-Za-z0-9][A-Za-z0-9:_-]{0,40}"
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^<"]{0,2000}"|'[^<']{0,2000}'){0,500})?"""
_WORD_START = r"(?<![A-Za-z0-9_.+\/-])"
_CJK = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}"
# Chinese and Japanese text follows a URL without a space.
_URL_PART = rf"(?:[^\s<>()\"“”«»\u3000-\u303f\uff00-\uffef{_CJK}]|(?<=[\/=])[{_CJK}]+|\([^\s()]{{1,100}}\))"
_EMOJI = r"\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\p{Co}"
NUMBER_PATTERN = r"\p{Nd}+(?:[.,:\/'’\u00a0\u202f-]\p{Nd}+)*"


def create_symbol_pattern(symbol: str) -> str:
    """Return a pattern for one `symbol`, with the number that it is attached to."""
    return rf"{symbol}(?:{NUMBER_PATTERN})?|(?<!\p{{Nd}}[^ ]?){NUMBER_PATTERN}{symbol}"


# The first kind that matches at a position wins. Each pattern is also valid in JavaScript with the `u` flag.
DEFAULT_SPAN_PATTERNS = {
    "term": "|".join(
        (
            rf"{_WORD_START}(?:[A-Za-z]{{2,12}}:\/\/|www\.|mailto:){_URL_PART}+(?<![.,:;!?'’\]*])",
            r"(?<![\p{LC}0-9_.+-])[\p{LC}0-9_.+-]{1,64}@[\p{LC}0-9-]{1,63}(?:\.[\p{LC}0-9-]{1,63})+",
            rf"{_WORD_START}(?:[a-z0-9-]{{2,63}}\.){{1,4}}(?:com|org|net|edu|gov|io)(?![A-Za-z0-9])(?:\/[!-~]*[A-Za-z0-9\/])?",
            r"`[^`'\n]{1,200}`|&(?:[A-Za-z]{2,10}|#x?[0-9A-Fa-f]{1,7});",
            rf"{_WORD_START}(?:--[a-z][a-z0-9-]*|-[A-Za-z](?![\p{{L}}\p{{N}}])|[@#][A-Za-z][A-Za-z0-9_]+)",
            rf"{_WORD_START}~?(?:\/[A-Za-z0-9_.-]*[A-Za-z0-9_]){{2,}}",
            # An identifier, such as max_length, MP3 or x86.
            r"(?<![\p{LC}0-9_])(?:[A-Za-z][A-Za-z0-9]*(?:_+[A-Za-z0-9]+)+|[A-Za-z]+[0-9][A-Za-z0-9]*)(?!\p{LC})",
        )
    ),
    "named": (
        rf"%(?:\([A-Za-z0-9_]{{1,60}}\)|[0-9]{{1,2}}\$){_PRINTF_SUFFIX}|%%|%[1-9](?![0-9.]*[A-Za-z])"
        r"|\$[A-Za-z_][A-Za-z0-9_]*|[$%#]?\{(?![:!}])(?:[^{}\n]|\{[^{}\n]{0,200}\}){1,200}\}"
    ),
    "positional": rf"(?<![0-9])%{_PRINTF_SUFFIX}|%[sd](?!\p{{L}})|\{{(?:[:!][^{{}}\s]{{1,20}})?\}}",
    "block": rf"<\/?(?:br|hr|p|div|li|[ou]l|t[dhr]|table|h[1-6]|title|blockquote){_ATTRIBUTES}\/?>",
    "marker": (
        rf"<{_TAG_NAME}{_ATTRIBUTES}\/>|<img{_ATTRIBUTES}>"
        rf"|(?:(?:[0-9#*]\uFE0F?\u20E3|[{_EMOJI}])[\uFE0F\u200D" + "\U000e0020-\U000e007f]*)+"
    ),
    "open": rf"<{_TAG_NAME}{_ATTRIBUTES}>",
    "close": rf"<\/{_TAG_NAME}>",
    "symbol": create_symbol_pattern(r"[\p{Sc}%]"),  # Training replaces it with the symbols that are rare in the corpus.
}
INLINE_KINDS = frozenset({"marker", "open", "close"})
"""The kinds that annotate words. A `block` separates segments, and any other span takes the place of a word."""
_EMBEDDED_FORMAT = regex.compile(r"%l{0,2}[sdu](?![0-9A-Fa-f])|\{\}")
_TAG_NAME_PATTERN = regex.compile(_TAG_NAME)
_UNSPACED_SCRIPTS = "".join(
    rf"\p{{Script={name}}}" for name in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
WORD_CHARACTER_PATTERN = rf"(?:(?![{_UNSPACED_SCRIPTS}ー])[\p{{L}}\p{{M}}\p{{N}}])"
_INSIDE_WORD = regex.compile(WORD_CHARACTER_PATTERN + "{2}")

type Match = tuple[int, int, str, str]
"""The start, end, kind and output of a span."""


@dataclass
class Span:
    kind: str
    source: str
    output: str
    """Differs from `source` only for a glossary term."""
    partner: str | None = None
    """The sentinel of the matching tag."""


class SpanTable(dict[str, Span]):
    """Maps the sentinels of one input to its spans."""

    def add(self, kind: str, source: str, output: str | None = None) -> str:
        """Return the sentinel of the new span."""
        sentinel = chr(_FIRST_SENTINEL + len(self))
        self[sentinel] = Span(kind, source, source if output is None else output)
        return sentinel

    def link_pair(self, open_sentinel: str, close_sentinel: str) -> None:
        self[open_sentinel].partner, self[close_sentinel].partner = close_sentinel, open_sentinel

    def fill_sources(self, template: str) -> str:
        return str(SENTINEL.sub(lambda match: self[match[0]].source, template))

    def fill_outputs(self, template: str) -> str:
        return str(SENTINEL.sub(lambda match: self[match[0]].output, template))


def compile_span_patterns(patterns: Mapping[str, str]) -> regex.Pattern[str]:
    """Return one pattern with a named group for each kind."""
    return _compile_groups(tuple(patterns.get(kind, default) for kind, default in DEFAULT_SPAN_PATTERNS.items()))


@lru_cache(maxsize=8)
def _compile_groups(patterns: tuple[str, ...]) -> regex.Pattern[str]:
    groups = zip(DEFAULT_SPAN_PATTERNS, patterns, strict=True)
    return regex.compile("|".join(f"(?<{kind}>{pattern})" for kind, pattern in groups))


def create_template(
    text: str, span_pattern: regex.Pattern[str], glossary_matches: Iterable[Match] = ()
) -> tuple[str, SpanTable]:
    """Of overlapping spans, the earliest wins, then the longest, then the glossary term."""
    matches = [
        *glossary_matches,
        *((*match.span(), match.lastgroup, match[0]) for match in span_pattern.finditer(text)),
    ]
    spans, pieces, position = SpanTable(), [], 0
    for start, end, kind, output in sorted(matches, key=lambda match: (match[0], -match[1])):
        if kind == "symbol":
            kind = "marker" if end - start == 1 else "term"
        elif kind == "term" and _EMBEDDED_FORMAT.search(output):
            kind = "positional"
        if start >= position:
            pieces += [text[position:start], spans.add(kind, text[start:end], output)]
            position = end
    _pair_tags(spans)
    return "".join(pieces) + text[position:], spans


def _pair_tags(spans: SpanTable) -> None:
    """An opening tag without a partner is a term, like <file> in a usage message. A closing one is a marker."""
    unclosed: dict[str, list[str]] = {}
    for sentinel, span in spans.items():
        if span.kind in ("open", "close"):
            stack = unclosed.setdefault(_TAG_NAME_PATTERN.search(span.source)[0].lower(), [])
            if span.kind == "open":
                stack.append(sentinel)
            elif stack:
                spans.link_pair(stack.pop(), sentinel)
    for span in spans.values():
        if span.kind in ("open", "close") and span.partner is None:
            span.kind = "term" if span.kind == "open" else "marker"


def is_word_boundary(text: str, index: int) -> bool:
    """Every position is a boundary in a script that attaches words or particles without a space."""
    return index == 0 or not _INSIDE_WORD.match(text, index - 1)
