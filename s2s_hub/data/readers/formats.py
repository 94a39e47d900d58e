"""Determines the name and the format of a `DataSource`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from pathlib import Path

from s2s_hub.data.readers.in_memory import is_data_frame, is_dataset
from s2s_hub.data.readers.lines import (
    DECOMPRESSION_ERRORS,
    get_extension,
    get_file_name,
    is_path,
    is_rereadable,
    is_text_file,
    make_rereadable,
    open_binary,
    read_lines,
    require_file,
)
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.limits import MAX_DOCUMENT_SIZE


class DataFormat(StrEnum):
    IN_MEMORY = "in memory"
    DIRECTORY = "directory"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    EXCEL = "Excel"
    JSON = "JSON"
    YAML = "YAML"
    XML = "XML"
    PO = "PO"
    DELIMITED = "delimited"
    """Text whose extension declares it a table."""
    TEXT = "text"
    """Any other text. A task that needs a table reads it as delimited."""


_FORMATS_BY_EXTENSION = {
    **dict.fromkeys((".parquet", ".pq"), DataFormat.PARQUET),
    **dict.fromkeys((".xlsx", ".xlsm"), DataFormat.EXCEL),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), DataFormat.JSON),
    **dict.fromkeys((".yml", ".yaml"), DataFormat.YAML),
    **dict.fromkeys((".arrow", ".feather"), DataFormat.ARROW),
    **dict.fromkeys((".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".xml"), DataFormat.XML),
    **dict.fromkeys((".po", ".pot"), DataFormat.PO),
}
_UNSUPPORTED_BINARY_FORMATS = {
    b"PK\x03\x04": "a ZIP archive or a ZIP-based document",
    b"\xd0\xcf\x11\xe0": "a legacy Microsoft Office document",
    b"%PDF-": "a PDF document",
    b"SQLite format 3\0": "an SQLite database",
    b"\xde\x12\x04\x95": "a compiled gettext catalog",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"\x1f\x8b": "a gzip archive without the extension .gz",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
}
_UNSUPPORTED_TEXT_FORMATS = {  # By name: the extensions, and a pattern for the first lines.
    "HTML": ((".html", ".htm"), r"(?i:<!doctype html|<html|<table>)"),
    "RTF": ((".rtf",), r"\{\\rtf"),
    "YAML": ((".yml", ".yaml"), r"%YAML|---\n[\w-]+:"),
    "TOML or INI": ((".toml", ".ini", ".cfg"), r"\[+[\w.]+\]+\n[\w.]+ ?="),
    "subtitle": ((".srt", ".vtt", ".ass"), r"WEBVTT|\d+\n[\d:,.]+ --> "),
    "CoNLL-U": ((".conllu",), r"# (?:newdoc|sent_id)\b"),
    "ARFF": ((".arff",), r"(?i:@relation )"),
    "Praat TextGrid": ((".textgrid",), r'File type = "ooTextFile"'),
    "SQL": ((".sql",), r"CREATE TABLE [^\t\n]*\n|INSERT INTO [^\t\n]*\n"),
    "string resource": ((".properties", ".strings", ".ftl", ".arb"), r'"[^"\n]*" = "[^\n]*";\n'),
}
_SNIFFED_LINES = 50
_XML_START = re.compile(r"<(?:\?xml|tmx|xliff)\b")
_PO_ENTRY = re.compile(r'^msgid ".*\n(?:.*"\s*\n)*?msgstr(?:\[0\])? "', re.MULTILINE)
_JSON_START = re.compile(r'\[\s*\{\s*"[^"\n]*"\s*:|\{\s*\n\s*"[^"\n]*"\s*:')
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:[^\t]*\}\s*')


def get_source_name(source: DataSource) -> str:
    """Return the name by which messages refer to `source`."""
    if source.label or is_text_file(source.data):
        return source.label or get_file_name(source.data)  # type: ignore[arg-type]
    return "the DataFrame" if is_data_frame(source.data) else "the data set" if is_dataset(source.data) else "the list"


def get_source_path(source: DataSource) -> Path | None:
    """Return the path of the file or directory, or `None` if `source` is an open file or is in memory."""
    return Path(source.data) if is_path(source.data) and source.data != "-" else None


def require_source_path(source: DataSource) -> Path:
    """Return the path of a file in a binary format, which cannot be read from an open text file."""
    if (path := get_source_path(source)) is None:
        raise UserError(f"{get_source_name(source)} is in a binary format. Pass its path, not an open file or a pipe.")
    require_file(path)
    return path


def read_source_lines(source: DataSource, max_characters: int | None = None, verbatim: bool = False) -> Iterator[str]:
    assert is_text_file(source.data)
    return read_lines(source.data, source.encoding, max_characters, get_source_name(source), verbatim=verbatim)


def buffer_pipe(source: DataSource) -> DataSource:
    """Return a source that can be read more than once."""
    if isinstance(source.data, Iterator) and not is_text_file(source.data):
        return replace(source, data=list(source.data))
    if not is_text_file(source.data) or is_rereadable(source.data):
        return source
    name = get_source_name(source)
    return replace(source, data=make_rereadable(source.data, source.encoding, name), label=name)


def detect_format(source: DataSource) -> DataFormat:
    """Determine the format from the extension of the source's name, or else from its first lines."""
    if not is_text_file(source.data):
        return DataFormat.IN_MEMORY
    if (path := get_source_path(source)) and path.is_dir():
        return DataFormat.DIRECTORY
    name = get_source_name(source)
    if (extension := get_extension(name)) in _FORMATS_BY_EXTENSION:
        return _FORMATS_BY_EXTENSION[extension]
    default = DataFormat.DELIMITED if extension in (".csv", ".tsv") else DataFormat.TEXT
    if not is_rereadable(source.data):
        return default
    if path:
        _reject_unsupported_binary(path, name)
    lines = list(islice(filter(str.strip, read_source_lines(source, MAX_DOCUMENT_SIZE)), _SNIFFED_LINES))
    start = "\n".join(line[:1000] for line in lines).lstrip()
    if _JSON_START.match(start) or (lines and _JSON_OBJECT.fullmatch(lines[0])):
        return DataFormat.JSON
    return DataFormat.XML if _XML_START.match(start) else DataFormat.PO if _PO_ENTRY.search(start) else default


def reject_unsupported_text(name: str, first_lines: Sequence[str]) -> None:
    """Raise `UserError` for a structured text file, which splitting at separators would misread."""
    extension, start = get_extension(name), "\n".join(first_lines[:3]).lstrip() + "\n"
    for format_name, (extensions, pattern) in _UNSUPPORTED_TEXT_FORMATS.items():
        if extension in extensions or (extension != ".tsv" and re.match(pattern, start)):
            raise UserError(
                f"{name} is in {format_name} format, which is not supported as a table of examples. "
                "Convert it to CSV, TSV or JSON Lines."
            )


def _reject_unsupported_binary(path: Path, name: str) -> None:
    with wrap_errors(f"{name} cannot be read", *DECOMPRESSION_ERRORS), open_binary(path) as file:
        start = file.read(16)
    for signature, description in _UNSUPPORTED_BINARY_FORMATS.items():
        if start.startswith(signature):
            raise UserError(
                f"{name} is {description}, which is not supported. "
                "Extract it, or save it as .xlsx, or as CSV, TSV or JSON Lines in UTF-8."
            )
