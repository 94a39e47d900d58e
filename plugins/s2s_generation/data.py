"""Reads a text as rows of passages, whose concatenation is the text."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched

import pyarrow as pa

from s2s_hub import ColumnNames, Corpus, DataSource, UserError, toolkit
from s2s_hub.toolkit import MAX_DOCUMENT_SIZE, DataFormat

_MAX_PASSAGE_CHARACTERS = 1000
_PROMPT_WORDS = 4
_TEXT_FORMATS = (DataFormat.TEXT, DataFormat.YAML, DataFormat.XML, DataFormat.PO)
_COLUMN_NAMES = ColumnNames(source=("text", "content", "sentence", "line", "body"))
_SCHEMA = pa.schema({"source": pa.string(), "target": pa.string(), "row_number": pa.int64()})


def read_passages(source: DataSource) -> Corpus:
    """A row's `target` is a passage, and its `source` is the passage's first words, for use as a sample prompt."""
    if source.target_file is not None or source.target_column is not None:
        raise UserError("A language model trains on one text, so it takes no target file or target column.")
    name = toolkit.get_source_name(source)
    rows = (
        (" ".join(passage.lstrip().partition("\n")[0].split(" ")[:_PROMPT_WORDS])[:40], passage, line_number)
        for line_number, passage in _split_passages(_read_numbered_lines(source))
    )
    passages = toolkit.collect_rows(batched(rows, 1000, strict=False), _SCHEMA)
    if not any(map(str.strip, passages["target"])):
        raise UserError(f"{name} holds no text.")
    passage_count, first = toolkit.format_count(len(passages), "passage"), toolkit.quote_text(passages[0]["target"])
    toolkit.logger.info("Read %s from %s, which begins %s.", passage_count, name, first)
    return Corpus(passages, name)


def hold_out_last_passages(corpus: Corpus, max_rows: int) -> tuple[Corpus, Corpus]:
    row_count = len(corpus.rows)
    if row_count < 2:
        raise UserError(f"{corpus.name} is too short to train on. Give a few thousand characters or more.")
    boundary = row_count - min(max_rows, max(1, row_count // 40))
    train, validation = range(boundary), range(boundary, row_count)
    return toolkit.select_corpus_rows(corpus, train), toolkit.select_corpus_rows(corpus, validation)


def _read_numbered_lines(source: DataSource) -> Iterator[tuple[int, str]]:
    data_format, path = toolkit.detect_format(source), toolkit.get_source_path(source)
    if path and data_format == DataFormat.DIRECTORY:
        files = sorted(file for file in path.rglob("*") if toolkit.get_extension(file) == ".txt")
        lines = (line for file in files for line in toolkit.read_lines(file, source.encoding, MAX_DOCUMENT_SIZE))
        return enumerate(lines, 1)
    if data_format in _TEXT_FORMATS and source.source_column is None and not source.header_row:
        return enumerate(toolkit.read_source_lines(source, MAX_DOCUMENT_SIZE), 1)
    return _read_column(source)


def _read_column(source: DataSource) -> Iterator[tuple[int, str]]:
    table = toolkit.read_table(source, _COLUMN_NAMES, min_columns=1)
    header = [name.casefold() for name in table.header or ()]
    preferred = [name for name in _COLUMN_NAMES.source if name in header]
    column = toolkit.select_source_column(table, replace(source, trained_on=preferred), _COLUMN_NAMES)
    toolkit.logger.info("Reading %s (%s).", table.name, toolkit.describe_columns(table, [column]))
    skipped, kept_count = toolkit.SkippedRows(table.name, table.unit), 0
    for row in table.rows:
        if table.has_extra_cells(row):
            skipped.add(row.number, table.describe_extra_cells())
        elif cell := row.get_cell(column):
            kept_count += 1
            yield row.number, cell
        else:
            skipped.add(row.number, "with no text")
    skipped.report(kept_count)


def _split_passages(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A passage ends at a line break if possible, and otherwise before a space, so that no token spans two."""
    passage, first_line_number = "", 1
    for line_number, line in lines:
        line = unicodedata.normalize("NFC", line) + "\n"
        if passage and len(passage) + len(line) > _MAX_PASSAGE_CHARACTERS:
            yield first_line_number, passage
            passage = ""
        start, first_line_number = 0, first_line_number if passage else line_number
        while len(line) - start > _MAX_PASSAGE_CHARACTERS:
            end = line.rfind(" ", start + 1, start + _MAX_PASSAGE_CHARACTERS)
            end = end if end > 0 else start + _MAX_PASSAGE_CHARACTERS
            yield line_number, line[start:end]
            start = end
        passage += line[start:]
    if passage:
        yield first_line_number, passage
