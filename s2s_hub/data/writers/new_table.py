"""Writes a new table, in the format that the output's extension names."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from s2s_hub.data.readers.lines import get_extension
from s2s_hub.data.writers.output import Cell, Output, format_delimited_cell, open_text_output
from s2s_hub.errors import UserError
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.data.writers import excel, parquet
else:
    excel = lazy_import("s2s_hub.data.writers.excel")
    parquet = lazy_import("s2s_hub.data.writers.parquet")

TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet", ".pq")


def get_output_extension(output_name: str) -> str:
    if output_name.lower().endswith(".gz"):
        raise UserError(f"{output_name} would not be compressed. Drop the .gz, and compress the file afterwards.")
    return get_extension(output_name)


def write_table(
    output: Output, header: Sequence[str], rows: Iterable[Sequence[Cell]], output_name: str | None = None
) -> None:
    """Write `rows` as they come. `output_name`, or else the path, gives the format; without an extension it is TSV."""
    extension = get_output_extension(output_name or str(getattr(output, "name", "")))
    if extension == ".xlsx":
        return excel.write_workbook(output, chain([header], rows))
    if extension in (".parquet", ".pq"):
        return parquet.write_parquet(output, header, rows)
    with open_text_output(output) as file:
        if extension in (".jsonl", ".ndjson", ".json"):
            lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in rows)
            if extension == ".json":
                lines = (("," if index else "") + line for index, line in enumerate(lines))
            file.writelines(line + "\n" for line in (chain("[", lines, "]") if extension == ".json" else lines))
        else:
            separator = "," if extension == ".csv" else "\t"
            for row in chain([header], rows):
                file.write(separator.join(format_delimited_cell(cell, separator) for cell in row) + "\n")
    return None
