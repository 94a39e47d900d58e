"""Selects the reader for a `DataSource`."""

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from s2s_hub.data.readers.delimited import read_delimited
from s2s_hub.data.readers.fasttext import is_fasttext, read_fasttext
from s2s_hub.data.readers.formats import (
    DataFormat,
    buffer_pipe,
    detect_format,
    get_source_name,
    read_source_lines,
    reject_unsupported_text,
)
from s2s_hub.data.readers.in_memory import is_dataset, iter_python_records
from s2s_hub.data.readers.lexicon import is_lexicon, read_lexicon
from s2s_hub.data.readers.structured import read_json_table, tabulate_records
from s2s_hub.data.readers.table import RawTable, ReadOptions
from s2s_hub.data.readers.translation_memory import read_translation_memory
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.data.readers import columnar, excel, po
else:
    columnar = lazy_import("s2s_hub.data.readers.columnar")
    excel = lazy_import("s2s_hub.data.readers.excel")
    po = lazy_import("s2s_hub.data.readers.po")

_SAMPLE_LINES = 1000


def read_raw_table(source: DataSource, options: ReadOptions) -> RawTable:
    """Return the rows as the file has them. Unless the format names its columns, the header is among them."""
    source = buffer_pipe(source)
    name, data_format = get_source_name(source), detect_format(source)
    match data_format:
        case DataFormat.IN_MEMORY if not is_dataset(source.data):
            return tabulate_records(enumerate(iter_python_records(source.data), 1), name, "in memory", "row")
        case DataFormat.IN_MEMORY | DataFormat.PARQUET | DataFormat.ARROW:
            return columnar.read_columnar_table(source)
        case DataFormat.EXCEL:
            return excel.read_workbook(source, options)
        case DataFormat.XML:
            return read_translation_memory(source)
        case DataFormat.PO:
            return po.read_catalog(source)
    read_all_lines = partial(read_source_lines, source)
    if not (sample := list(islice(filter(str.strip, read_all_lines()), _SAMPLE_LINES))):
        raise UserError(f"{name} is empty.")
    if data_format == DataFormat.JSON:
        return read_json_table(read_all_lines(), name)
    reject_unsupported_text(name, sample)
    if data_format == DataFormat.TEXT and is_fasttext(sample):
        return read_fasttext(read_all_lines(), name)
    if (data_format == DataFormat.TEXT or options.min_columns > 1) and is_lexicon(sample, name):
        return read_lexicon(read_all_lines(), sample, name)
    return read_delimited(read_all_lines, sample, name, options)
