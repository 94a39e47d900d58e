"""Splits an input into the segments that the model translates, and the text between them that it never sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import regex

from s2s_translation.glossary import Glossary
from s2s_translation.letter_case import CaseRules, CaseStyle, normalize_case
from s2s_translation.sentence_splitting import split_sentences
from s2s_translation.source_normalization import apply_conventions
from s2s_translation.spans import (
    INLINE_KINDS,
    NUMBER_PATTERN,
    SENTINEL,
    SpanTable,
    compile_span_patterns,
    create_template,
)

NUMBER = regex.compile(NUMBER_PATTERN)
_OUTER_KINDS = INLINE_KINDS | {"block"}
_LETTER = regex.compile(r"\p{L}")
# A tab, a run of spaces that aligns columns, or a line break that is not inside a hard-wrapped sentence.
_LAYOUT_GAP = regex.compile(r"((?<!\s)(?!(?<=[\p{L}\p{N},]) ?\r?\n *\p{Ll})(?:\s{3,}|\s*[\t\n\r]\s*))")
_LINE_BREAK = regex.compile(r" ?\r?\n *")


@dataclass(frozen=True)
class Segment:
    text: str
    """As the user wrote it."""
    template: str
    """In the corpus's letter case and punctuation."""
    spans: SpanTable
    style: CaseStyle
    added_mark: str
    """The final punctuation that `template` has and `text` lacks."""
    is_only_names: bool

    @property
    def sentinels(self) -> list[str]:
        return list(SENTINEL.findall(self.template))


def segment_text(
    text: str, rules: Mapping[str, Any], case_rules: CaseRules, glossary: Glossary | None = None
) -> tuple[list[Segment], list[str | None]]:
    """Return the segments, and the literal text before each and after the last.

    A separator is `None` where a space is needed only if the target script has spaces.
    """
    if text.isspace():
        return [], [""]
    glossary_matches = glossary.find_terms(text) if glossary else ()
    template, spans = create_template(text, compile_span_patterns(rules["span_patterns"]), glossary_matches)
    segments, separators = [], [""]
    for piece in _split_template(template, spans, rules):
        start, end = _find_content(piece, spans)
        segment = _create_segment(piece[start:end], spans, rules, case_rules)
        if segment is None:
            separators[-1] += spans.fill_outputs(piece)
        else:
            separators[-1] += spans.fill_outputs(piece[:start])
            segments.append(segment)
            separators.append(spans.fill_outputs(piece[end:]))
    inner = [None if separator in ("", " ") else separator for separator in separators[1:-1]]
    return segments, [separators[0], *inner, separators[-1]] if segments else [separators[0]]


def _split_template(template: str, spans: SpanTable, rules: Mapping[str, Any]) -> list[str]:
    groups = [template]
    if any(span.kind == "block" for span in spans.values()):
        runs = groupby(template, lambda character: character in spans and spans[character].kind == "block")
        groups = ["".join(characters) for _, characters in runs]
    blocks = [block for group in groups for block in _LAYOUT_GAP.split(group)]
    if not rules.get("split_sentences"):
        return blocks
    return [sentence for block in blocks for sentence in split_sentences(block, rules["sentence_boundary"])]


def _find_content(piece: str, spans: SpanTable) -> tuple[int, int]:
    """Return the range of `piece` without its outer whitespace, emoji and tags. A pair of tags is not separated."""
    outer_sentinels = {sentinel for sentinel in SENTINEL.findall(piece) if spans[sentinel].kind in _OUTER_KINDS}

    def find_first_content(indices: range) -> int | None:
        return next(
            (index for index in indices if not (piece[index].isspace() or piece[index] in outer_sentinels)), None
        )

    start, last = find_first_content(range(len(piece))), find_first_content(range(len(piece))[::-1])
    if start is None or last is None:
        return 0, 0
    end = last + 1
    for sentinel in SENTINEL.findall(piece, start, end):
        if (partner := spans[sentinel].partner) and (index := piece.find(partner)) >= 0:
            start, end = min(start, index), max(end, index + 1)
    return start, end


def _create_segment(content: str, spans: SpanTable, rules: Mapping[str, Any], case_rules: CaseRules) -> Segment | None:
    """Return `None` if `content` has no words."""
    if not content or (rules["keep_numbers"] and not _LETTER.search(content)):
        return None
    template, style = normalize_case(content, spans, case_rules)
    is_only_names = template != content and not _LETTER.search(template)
    template = _LINE_BREAK.sub(lambda match: spans.add("marker", match[0]), template)
    if rules["keep_numbers"]:
        template = NUMBER.sub(lambda match: spans.add("number", match[0]), template)
    completed = apply_conventions(template, rules)
    added_mark = "" if completed[-1] == template[-1] or completed[-1].isalpha() else completed[-1]
    style = style if style == "upper" or rules["keep_title_case"] else None
    return Segment(spans.fill_sources(content), completed, spans, style, added_mark, is_only_names)
