"""Fills the untranslated entries of a gettext catalog, and marks them fuzzy. Every other line is kept."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

import polib

from s2s_hub.data.readers.formats import get_source_name, read_source_lines
from s2s_hub.data.readers.po import get_plural_rule, parse_catalog, use_declared_encoding
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.tasks.types import DataSource, Prediction
from s2s_hub.utils.logging import logger

_PRINTF_DIRECTIVE = (
    r"%(?:\([^)]*\)|\d+\$)?[-+ #0'I]*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?[hlLqjzt]*(?:<\w+>|.?)"
)
_BRACE_DIRECTIVE = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}|[{}]"
_DIRECTIVES_BY_FLAG = {
    **dict.fromkeys(("python-brace", "perl-brace", "java", "csharp", "rust", "c++"), _BRACE_DIRECTIVE),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit", "smalltalk", "ycp"), r"%L?(?:\d+|n)"),
    **dict.fromkeys(("lisp", "scheme"), r"~[^a-zA-Z%&|~]*.?"),
    "sh": r"\$\{?\w*\}?",
}
_NUMBERED_DIRECTIVE = re.compile(r"%(?:\(|\d+\$|L?\d+$|%)|\{\w|\$")
_CHARSET = re.compile(r'(?<=charset=)[\w.:-]+(?=\\n"|")')
_CONTROL_CHARACTER = re.compile(r"[\0-\x07\x0e-\x1f]")


def fill_catalog(source: DataSource, predict: Callable[[Iterable[str]], Iterator[Prediction]], file: TextIO) -> int:
    """Write the catalog in UTF-8, and return the number of entries filled.

    An entry stays empty if the model abstains, or if the output's format directives would fail `msgfmt --check`.
    """
    catalog, skipped = parse_catalog(source), SkippedRows(get_source_name(source))
    lines = list(read_source_lines(use_declared_encoding(source), verbatim=True))
    entries = [
        entry
        for entry in catalog
        if entry.msgid.strip() and not (entry.obsolete or entry.msgstr or any(entry.msgstr_plural.values()))
    ]
    sources = [_get_form_sources(catalog, entry) for entry in entries]
    texts = list(dict.fromkeys(text.strip() for forms in sources for text in forms))
    predictions = dict(zip(texts, predict(texts), strict=True))
    replacements = []
    for entry, forms in zip(entries, sources, strict=True):
        results = [predictions[text.strip()] for text in forms]
        outputs = [
            _copy_outer_whitespace(text, str(result.output)) for text, result in zip(forms, results, strict=True)
        ]
        if any(result.abstained or not str(result.output).strip() for result in results):
            skipped.add(entry.linenum or 1, "with no confident translation")
        elif any(
            _find_directives(a, entry.flags) != _find_directives(b, entry.flags)
            for a, b in zip(forms, outputs, strict=True)
        ):
            skipped.add(entry.linenum or 1, "whose translation changed a format directive")
        else:
            replacements.append((entry, outputs))
    first_entry_index = max(catalog[0].linenum - 1, 0) if len(catalog) else len(lines)
    for entry, outputs in reversed(replacements):
        _replace_entry(lines, entry, outputs)
    file.write(_CHARSET.sub("UTF-8", "".join(lines[:first_entry_index]), count=1))
    file.writelines(lines[first_entry_index:])
    logger.info("Filled %d of %d untranslated entries, and marked them fuzzy.", len(replacements), len(entries))
    skipped.log()
    return len(replacements)


def _get_form_sources(catalog: polib.POFile, entry: polib.POEntry) -> list[str]:
    """Return the text to translate for each plural form."""
    if not entry.msgid_plural:
        return [entry.msgid]
    declared = re.search(r"nplurals\s*=\s*([1-9])\b", catalog.metadata.get("Plural-Forms", ""))
    form_count = int(declared[1]) if declared else max(2, len(entry.msgstr_plural))
    get_form = get_plural_rule(catalog) or (lambda count: int(count != 1))
    # The singular may omit the number, but then it cannot serve a form that also covers 21, as in Russian.
    is_shared = any(get_form(count) == get_form(1) for count in range(2, 200))
    has_same_directives = _find_directives(entry.msgid, entry.flags) == _find_directives(
        entry.msgid_plural, entry.flags
    )
    uses_singular = form_count > 1 and (has_same_directives or not is_shared)
    return [entry.msgid if uses_singular and form == get_form(1) else entry.msgid_plural for form in range(form_count)]


def _find_directives(text: str, flags: Sequence[str]) -> list[str]:
    """Return the directives of each format that `flags` declare. Their order matters unless they are named."""
    directives: list[str] = []
    for flag in flags:
        if flag.endswith("-format") and not flag.startswith("no-"):
            pattern = _DIRECTIVES_BY_FLAG.get(flag.removesuffix("-format"), _PRINTF_DIRECTIVE)
            matches = re.findall(pattern, text)
            directives += sorted(matches, key=lambda match: match if _NUMBERED_DIRECTIVE.match(match) else "")
    return directives


def _copy_outer_whitespace(source: str, output: str) -> str:
    """`msgfmt` requires that a message and its translation agree in their leading and trailing newlines."""
    start = len(source) - len(source.lstrip())
    return source[:start] + _CONTROL_CHARACTER.sub("", output).strip() + source[max(start, len(source.rstrip())) :]


def _replace_entry(lines: list[str], entry: polib.POEntry, outputs: Sequence[str]) -> None:
    def find_line(first_index: int, pattern: str) -> int:
        indices = range(first_index, len(lines))
        return next((index for index in indices if re.match(pattern, lines[index].lstrip("\ufeff \t"))), len(lines))

    start = max(entry.linenum - 1, 0)
    msgstr_start = find_line(start, "msgstr")
    msgstr_end = find_line(msgstr_start, '(?!msgstr|")')
    newline = "\r\n" if lines[start].endswith("\r\n") else "\n"
    keywords = [f"msgstr[{form}]" for form in range(len(outputs))] if entry.msgid_plural else ["msgstr"]
    lines[msgstr_start:msgstr_end] = [
        f'{keyword} "{polib.escape(output)}"{newline}' for keyword, output in zip(keywords, outputs, strict=True)
    ]
    if not entry.fuzzy:
        index = find_line(start, r"#,|#\||msgctxt|msgid")
        if "#," in lines[index][:4]:
            lines[index] = lines[index].replace("#,", "#, fuzzy,", 1)
        else:
            lines.insert(index, f"#, fuzzy{newline}")
