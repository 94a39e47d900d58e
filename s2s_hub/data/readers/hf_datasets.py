"""Opens a data set by its Hub id or directory: anything that `datasets.load_dataset` opens."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets import Dataset

from s2s_hub.data.arrow import create_dataset
from s2s_hub.data.readers.columnar import find_label_names
from s2s_hub.data.readers.dispatch import read_raw_table
from s2s_hub.data.readers.formats import read_source_lines
from s2s_hub.data.readers.lines import get_extension
from s2s_hub.data.readers.structured import parse_json_records
from s2s_hub.data.readers.table import ReadOptions
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import DataSource

_TEXT_EXTENSIONS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_GENERAL_CONFIG_FIELDS = {field.name for field in fields(datasets.BuilderConfig)} | {"features"}


def open_dataset(name: str, config_name: str | None, encoding: str) -> Mapping[str, Dataset]:
    """Return the splits by name."""
    if Path(name).is_file():
        raise UserError(f"{name} is a file, but --dataset takes a directory or a Hub id. Give it to --train or --test.")
    # Otherwise each call, even for local files, is reported to a server other than the Hub.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    with wrap_errors(f"The data set {name!r} cannot be opened"):
        if any((Path(name) / marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            saved = datasets.load_from_disk(name)
            return dict.fromkeys(("train", "test"), saved) if isinstance(saved, Dataset) else saved
        return _LazySplits(name, datasets.load_dataset_builder(name, config_name), encoding)


class _LazySplits(Mapping[str, Dataset]):
    """Loads a split when it is requested. A key may be sliced, as in `train[:1000]`."""

    def __init__(self, name: str, builder: datasets.DatasetBuilder, encoding: str) -> None:
        self.name, self.builder, self.encoding = name, builder, encoding
        self.files = builder.config.data_files or {split: [] for split in builder.info.splits or ()}

    def __iter__(self) -> Iterator[str]:
        return map(str, self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, split: str) -> Dataset:
        with wrap_errors(f"The data set {self.name!r} cannot be opened"):
            split_names = [part.partition("[")[0].strip() for part in split.split("+")]
            files = [file for split_name in split_names for file in self.files.get(split_name, ())]
            is_text = files and all(get_extension(file) in _TEXT_EXTENSIONS for file in files)
            if not is_text or _has_parser_options(self.builder.config):
                return self._prepared_builder.as_dataset(split)
            splits = {split_name: self._read_text_files(self.files[split_name]) for split_name in split_names}
            ranges = datasets.ReadInstruction.from_spec(split).to_absolute({key: len(splits[key]) for key in splits})
            parts = [(splits[part.splitname], slice(part.from_, part.to)) for part in ranges]
            return datasets.concatenate_datasets([rows.select(range(len(rows))[part]) for rows, part in parts])

    @cached_property
    def _prepared_builder(self) -> datasets.DatasetBuilder:
        """Local files are converted again: the cache goes by modification time, and by path for an archive."""
        is_local = Path(self.name).is_dir()
        self.builder.download_and_prepare(download_mode="force_redownload" if is_local else None)
        return self.builder

    def _read_text_files(self, files: Sequence[str]) -> Dataset:
        features = self.builder.info.features
        label_names = dict(find_label_names(features.to_dict() if features else {}))
        return datasets.concatenate_datasets([_read_text_file(file, self.encoding, label_names) for file in files])


def _has_parser_options(config: datasets.BuilderConfig) -> bool:
    """Return whether the data set's card sets an option such as `sep` or `column_names`."""
    changed = {
        field.name: getattr(config, field.name)
        for field in fields(config)
        if field.name not in _GENERAL_CONFIG_FIELDS and field.default not in (MISSING, getattr(config, field.name))
    }
    return changed not in ({}, {"sep": "\t"})  # The latter follows from the extension .tsv.


def _read_text_file(file: str, encoding: str, label_names: Mapping[str, Sequence[str]]) -> Dataset:
    """Read every cell as text. `load_dataset` would convert `NA` to null, `007` to 7 and a date to a timestamp."""
    source = DataSource(datasets.DownloadManager().download(file), encoding=encoding, label=file)
    table = read_raw_table(source, ReadOptions(min_columns=1))
    rows = [row for row in table.rows if any(cell != "" for cell in row.cells)]
    header = rows.pop(0).cells if table.header is None else table.header or range(1, len(rows[0].cells) + 1)
    for row in rows:
        if row.count_cells() > len(header):
            raise UserError(f"{file}, line {row.number}, has more cells than the header. Put its text in quotes.")
    columns: dict[str, Any] = {str(key): [row.get_cell(index) for row in rows] for index, key in enumerate(header)}
    for key in label_names.keys() & columns.keys():
        names = {"-1": ""} | {str(index): name for index, name in enumerate(label_names[key])}
        if not set(columns[key]) <= {*label_names[key], ""}:  # A file holds either the names or their indices.
            columns[key] = [names.get(cell, cell) for cell in columns[key]]
    if list_keys := [key for key, cells in columns.items() if not any(cells) and None in cells]:  # As in `messages`.
        records = dict(parse_json_records("\n".join(read_source_lines(source)), file)[0])
        for key in list_keys:
            with suppress(KeyError, TypeError, pa.ArrowException):  # The column then stays one that is not text.
                columns[key] = pa.array([records[row.number][key] for row in rows])
    return create_dataset(columns)
