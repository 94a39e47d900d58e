"""Converts a source template to the corpus's letter case, marks its names, and restores the case of the output."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import regex

from s2s_translation.spans import SENTINEL, SENTINEL_CLASS, SpanTable

WORD_PATTERN = r"\p{LC}[\p{LC}\p{M}]*"
WORD = regex.compile(WORD_PATTERN)
# The group `medial` is set if the word's position does not call for a capital.
CAPITALIZED_WORD = regex.compile(
    r"(?<![\p{LC}\p{M}])(?=[\p{Ll}\p{M}]*\p{Lu})"
    rf"(?:(?<medial>(?<=(?:[\p{{L}}\p{{M}}\p{{N}},;]|{SENTINEL_CLASS}) {{1,2}}|\p{{L}}['’-]))|){WORD_PATTERN}"
)
_TITLE_WORD = regex.compile(rf"(?<![\p{{L}}\p{{M}}\p{{N}}]['’-]?|{SENTINEL_CLASS}['’-]){WORD_PATTERN}")
_SENTENCE_INITIAL = regex.compile(r"(?<=(?:^|[.!?] )[^\p{L}\p{N}]{0,8})")
_NAME_INITIAL = regex.compile(r"(?<!\.)(?:\p{Lu}\. |O['’])\p{Lu}")
_PHRASE_GAPS = (" ", "-", "'", "’")
_MAX_MINOR_WORD_LENGTH = 4  # Title Case may leave such a word in lower case.
_MIN_STEM_LENGTH, _MAX_SUFFIX_LENGTH = 5, 3

type CaseStyle = Literal["upper", "title", "headline"] | None
"""`headline` is Title Case with minor words in lower case."""
type _Role = Literal["name", "capitalized", "emphasis"] | None


class CaseRules(NamedTuple):
    has_key: Callable[[str], bool]
    """Tests membership in the lexicon, whose keys lexicon.py describes."""
    copy_names: bool
    copy_capitalized: bool
    """Whether an ordinary word is a name when it has a capital inside a sentence."""
    can_mark_emphasis: bool


def has_title_shape(text: str) -> bool:
    words = _TITLE_WORD.findall(text)
    minor_words = [word for word in words if word.islower()]
    return (
        len(words) > 1
        and 2 * len(minor_words) < len(words)
        and all(len(word) <= _MAX_MINOR_WORD_LENGTH for word in minor_words)
        and not words[0].islower()
        and not text.isupper()
    )


def normalize_case(template: str, spans: SpanTable, rules: CaseRules) -> tuple[str, CaseStyle]:
    """Return the template as the corpus would write it, and the style to give its translation.

    Each name becomes a span, and each run of emphasized words in capitals is enclosed in a pair of empty tags.
    """
    style = _detect_style(template, rules)
    matches = list(CAPITALIZED_WORD.finditer(template))
    ends = [0, *(match.end() for match in matches)]
    gaps = [template[end : match.start()] for end, match in zip(ends, matches, strict=False)]
    words = [_classify_word(match, style, rules) for match in matches]
    pieces: list[str] = []
    previous_role = None
    for index, (gap, (role, form)) in enumerate(zip(gaps, words, strict=True)):
        if role == "capitalized":  # It is a part of a name if its neighbor is capitalized too.
            precedes_name = gaps[index + 1 : index + 2] == [" "] and words[index + 1][0] in ("name", "capitalized")
            role = "name" if precedes_name or (previous_role == "name" and gap == " ") else None
        if role == previous_role == "name" and gap in (*_PHRASE_GAPS, ". "):
            span = spans[pieces[-1]]
            span.source = span.output = span.source + gap + form
        elif role == previous_role == "emphasis" and gap in _PHRASE_GAPS:
            pieces[-2] += gap + form
        elif role == "name":
            pieces += [gap, spans.add("term", form)]
        elif role == "emphasis":
            tags = spans.add("open", ""), spans.add("close", "")
            spans.link_pair(*tags)
            pieces += [gap, tags[0], form, tags[1]]
        else:
            pieces += [gap, form]
        previous_role = role
    return "".join(pieces) + template[ends[-1] :], style


def restore_case(template: str, spans: SpanTable, style: CaseStyle) -> str:
    """Apply `style` and the emphasis tags to an output template."""
    if style == "upper":
        return _to_upper(template)
    if style:
        min_length = _MAX_MINOR_WORD_LENGTH if style == "headline" else 1
        return str(_TITLE_WORD.sub(lambda match: _capitalize(match[0], match.start() and min_length), template))
    for sentinel in SENTINEL.findall(template):
        span = spans[sentinel]
        if span.kind == "open" and not span.source and span.partner:
            start, end = template.index(sentinel), template.index(span.partner)
            template = template[:start] + _to_upper(template[start:end]) + template[end:]
    return template


def _detect_style(template: str, rules: CaseRules) -> CaseStyle:
    """A text has a style only if the corpus writes its words otherwise, which it does not for `Zwei Hunde` or `OK`."""
    if template.isupper():
        words = [word for word in WORD.findall(template) if len(word) > 1]
        return "upper" if any(_find_usual_form(word, rules) != word for word in words) else None
    if not has_title_shape(template):
        return None
    words = _TITLE_WORD.findall(template)[1:]
    minor_count = sum(word.islower() for word in words)
    lowered_count = sum(
        word.istitle() and rules.has_key(word.lower()) and not rules.has_key(f"={word}") for word in words
    )
    is_long = len(words) - minor_count > 2 and any(rules.has_key(word.lower()) for word in words if word.istitle())
    if is_long or lowered_count >= max(minor_count, 2 if minor_count else 1):
        return "headline" if minor_count else "title"
    return None


def _classify_word(match: regex.Match[str], style: CaseStyle, rules: CaseRules) -> tuple[_Role, str]:
    """Return the role of a word that has a capital, and the form that the model reads."""
    word, form = match[0], _find_usual_form(match[0], rules)
    is_deliberate = not style and (match["medial"] is not None or word.isupper())
    if rules.copy_names and style != "upper" and _NAME_INITIAL.match(match.string, match.start()):
        return "name", word
    if not style and rules.has_key(f"+{word}"):
        return None, word
    if rules.copy_names and len(word) > 1:
        if is_deliberate and (form is None or rules.has_key(f"={word}")):
            return "name", word
        if form is None and not _has_known_stem(word.lower(), rules):
            return "name", word
        if is_deliberate and form != word and not word.isupper():
            return "name" if rules.copy_capitalized else "capitalized", word
    if not style and not (form and form != word and word.isupper() and len(word) > 2):
        return None, word
    form = form or (word.lower() if word.isupper() or word.istitle() else word)
    if form.islower() and _SENTENCE_INITIAL.match(match.string, match.start()) and match["medial"] is None:
        form = form.capitalize()
    return "emphasis" if not style and rules.can_mark_emphasis else None, form


def _find_usual_form(word: str, rules: CaseRules) -> str | None:
    return next(filter(rules.has_key, (word.lower(), word.capitalize(), word, word.upper())), None)


def _has_known_stem(word: str, rules: CaseRules) -> bool:
    """Return whether `word` is probably an unseen inflection of an ordinary word."""
    lengths = range(max(_MIN_STEM_LENGTH, len(word) - _MAX_SUFFIX_LENGTH), len(word))
    return any(rules.has_key(word[:length]) for length in lengths)


def _capitalize(word: str, min_length: int) -> str:
    return word[0].upper() + word[1:] if len(word) >= min_length else word


def _to_upper(text: str) -> str:
    return text.replace("ß", "ẞ").upper()  # "SS" would lose the distinction between Maße and Masse.
