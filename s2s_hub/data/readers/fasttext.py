"""Reads fastText's supervised format: one text on each line, with a `__label__` token."""

import re
from collections.abc import Iterable, Iterator, Sequence

from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.data.skipped_rows import SkippedRows

_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ?,)?\s*")  # The published data sets put a comma after the label.


def is_fasttext(sample: Sequence[str]) -> bool:
    return 2 * sum(bool(_LABEL.search(line)) for line in sample) > len(sample)


def read_fasttext(lines: Iterable[str], name: str) -> RawTable:
    return RawTable(name, "fastText", _iter_rows(lines, name), ("text", "label"), default_source=0)


def _iter_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    skipped, kept_count = SkippedRows(name), 0
    for line_number, line in enumerate(lines, 1):
        labels = set(_LABEL.findall(line))
        if len(labels) > 1:
            skipped.add(line_number, "with several labels, where a model predicts one")
        elif line.strip():
            kept_count += 1
            yield Row(line_number, [_LABEL.sub("", line).strip(), "".join(labels)])
    skipped.report(kept_count)
