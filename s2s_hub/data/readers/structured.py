"""Reads JSON, JSON Lines and other records. Nested fields get dotted names, as in `translation.en`."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from itertools import chain, starmap
from numbers import Number
from typing import Any

from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.errors import UserError
from s2s_hub.utils.logging import logger

_NON_WHITESPACE = re.compile(r"\S")
_BLOCK_LINES = 20_000
_MAX_KEYS = 1000
_MAX_DEPTH = 20


def parse_json_records(text: str, name: str) -> tuple[list[tuple[int, Any]], str]:
    """Return the numbered records of JSON Lines or of one JSON document, and the unit that the numbers count."""
    records = list(_parse_values(text, name))
    if len(records) == 1 and (listed := find_record_list(records[0][1])):
        return list(enumerate(listed, 1)), "record"
    return records, "line"


def find_record_list(document: Any) -> list[Any] | None:
    """Return the list of records that a JSON document is, or has under one key."""
    values = list(document.values()) if isinstance(document, dict) else [document]
    lists = [value for value in values if value and isinstance(value, list) and isinstance(value[0], dict | list)]
    return lists[0] if len(lists) == 1 else None


def read_json_table(lines: Iterator[str], name: str) -> RawTable:
    blocks = _iter_blocks(lines)
    first_records, unit = parse_json_records(next(blocks)[1], name)
    later_records = (record for first_line, text in blocks for record in _parse_values(text, name, first_line))
    return tabulate_records(first_records, name, "JSON", unit, later_records)


def tabulate_records(
    records: Iterable[tuple[int, Any]],
    name: str,
    description: str,
    unit: str,
    later_records: Iterable[tuple[int, Any]] = (),
) -> RawTable:
    """Return a table whose columns are the keys of `records`, or their positions if every record is a list."""
    keys: dict[str, str] = {}
    has_names = False

    def flatten_record(number: int, record: Any) -> tuple[int, dict[str, str | None]]:
        nonlocal has_names
        if not isinstance(record, dict | list):
            raise UserError(f'{name}, {unit} {number}, is not a record like {{"source": "…", "target": "…"}}.')
        has_names |= isinstance(record, dict)
        fields = record if isinstance(record, dict) else {str(index): cell for index, cell in enumerate(record, 1)}
        return number, {keys.setdefault(key.strip().casefold(), key): cell for key, cell in _flatten_fields(fields)}

    first = list(starmap(flatten_record, records))
    if len(header := list(keys.values())) > _MAX_KEYS:
        raise UserError(f"{name} has over {_MAX_KEYS:,} different keys. Give every record the same keys.")

    def iter_rows() -> Iterator[Row]:
        for number, fields in chain(first, starmap(flatten_record, later_records)):
            yield Row(number, [fields.get(key, "") for key in header])
        if late_keys := list(keys.values())[len(header) :]:
            logger.warning(
                "%s has keys that its first records lack, such as %r. They are not read.", name, late_keys[0]
            )

    if has_names:
        return RawTable(name, description, iter_rows(), header, unit)
    return RawTable(name, description, iter_rows(), (), unit, default_source=0 if len(header) == 2 else None)


def _iter_blocks(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Yield texts of whole records, each with the number of its first line. A single document is one block."""
    block: list[str] = []
    first_line = 1
    for line in lines:
        if len(block) >= _BLOCK_LINES and line[:1] in ("{", "[") and block[-1].rstrip().endswith(("}", "]")):
            yield first_line, "\n".join(block)
            block, first_line = [], first_line + len(block)
        block.append(line)
    yield first_line, "\n".join(block)


def _parse_values(text: str, name: str, first_line: int = 1) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value with the number of its first line. Numbers are kept as text."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    line_number, start, end = first_line, 0, 0
    while match := _NON_WHITESPACE.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            error_line = first_line - 1 + error.lineno if text[start] == "[" else line_number
            reason = error.msg.removesuffix(" at")
            raise UserError(f"{name}, line {error_line}, is not valid JSON: {reason}.") from error
        except RecursionError:
            raise UserError(f"{name}, line {line_number}, is nested too deeply to be an example.") from None
        yield line_number, value


def _flatten_fields(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in fields.items():
        if isinstance(value, dict) and prefix.count(".") < _MAX_DEPTH:
            yield from _flatten_fields(value, f"{prefix}{key}.")
        elif isinstance(value, bool):
            yield prefix + key, json.dumps(value)
        elif value is None or isinstance(value, str):
            yield prefix + key, (value or "").strip()
        elif isinstance(value, Number | date | time) or hasattr(value, "to_timestamp"):  # The last is a pandas period.
            yield prefix + key, str(value)
        else:
            yield prefix + key, None
