"""Reads gettext PO catalogs."""

import gettext
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import polib

from s2s_hub.data.readers.formats import get_source_name, get_source_path, read_source_lines
from s2s_hub.data.readers.lines import require_file
from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.errors import wrap_errors
from s2s_hub.tasks.types import DataSource

_TYPICAL_PLURAL_COUNT = 5  # Above the dual and the paucal forms.


class _LineFeedText(str):
    """polib calls `splitlines`, which would also split a message at U+2028 or at a form feed."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


def use_declared_encoding(source: DataSource) -> DataSource:
    """Return `source` with the charset of the catalog's header, unless the user named an encoding."""
    if (path := get_source_path(source)) is None or source.encoding != "utf-8":
        return source
    require_file(path)
    return replace(source, encoding=polib.detect_encoding(str(path)))


def parse_catalog(source: DataSource) -> polib.POFile:
    text = _LineFeedText("\n".join(read_source_lines(use_declared_encoding(source))) + "\n")
    with wrap_errors(f"{get_source_name(source)} is not a valid PO file", OSError, ValueError, IndexError):
        return polib.pofile(text, encoding="utf-8")


def get_plural_rule(catalog: polib.POFile) -> Callable[[int], int] | None:
    """Return the function from a count to the index of its plural form, if the header has a valid one."""
    if match := re.search(r"\bplural\s*=\s*([^;]+)", catalog.metadata.get("Plural-Forms", "")):
        with suppress(ValueError, ZeroDivisionError):
            rule = gettext.c2py(match[1])
            if min(map(rule, range(200))) >= 0:
                return rule
    return None


def read_catalog(source: DataSource) -> RawTable:
    name = get_source_name(source)
    return RawTable(name, "gettext PO", _iter_rows(parse_catalog(source), name), ("msgid", "msgstr"), default_source=0)


def _iter_rows(catalog: polib.POFile, name: str) -> Iterator[Row]:
    """A message with plural forms gives a row for the singular and a row for the general plural."""
    skipped, get_form = SkippedRows(name), get_plural_rule(catalog) or (lambda count: int(count != 1))
    singular_form, plural_form = get_form(1), get_form(_TYPICAL_PLURAL_COUNT)
    for entry in catalog:
        line_number, forms = entry.linenum or 1, entry.msgstr_plural
        if entry.obsolete:
            skipped.add(line_number, "marked obsolete")
        elif not (entry.msgstr or any(forms.values())):
            skipped.add(line_number, "with no translation")
        elif entry.fuzzy:
            skipped.add(line_number, "marked fuzzy")
        elif not entry.msgid_plural:
            yield Row(line_number, [entry.msgid.strip(), entry.msgstr.strip()])
        else:
            sources = {singular_form: entry.msgid} | {plural_form if len(forms) > 1 else 0: entry.msgid_plural}
            yield from (Row(line_number, [text.strip(), forms.get(form, "").strip()]) for form, text in sources.items())
            if len(forms) > len(sources):
                skipped.add(line_number, "in part: only the singular and the general plural form are used")
    skipped.log()
