"""The data options that `train` and `evaluate` share. Validating them imports no large library."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from s2s_hub.data.readers.formats import buffer_pipe
from s2s_hub.data.readers.in_memory import is_dataset
from s2s_hub.data.readers.lines import is_path, require_file
from s2s_hub.errors import UserError, format_suggestion
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Data, DataSource, Kind, StrPath
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.data.readers import hf_datasets
else:
    hf_datasets = lazy_import("s2s_hub.data.readers.hf_datasets")

_VALIDATION_SPLITS = ("validation", "valid", "val", "dev")


@dataclass(frozen=True)
class DataOptions:
    role: str
    """`train`, `valid` or `test`: the name of the option, and of the split that is taken by default."""
    data: Data | None
    target_file: StrPath | None
    source_column: str | int | None
    target_column: str | int | None
    encoding: str
    images: StrPath | None
    dataset: StrPath | None = None
    dataset_config: str | None = None
    split: str | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.dataset is None):
            raise UserError(f"Give either --{self.role} FILE or --dataset NAME.")
        if self.dataset is None and (self.dataset_config or self.split) and not isinstance(self.data, Mapping):
            raise UserError("--dataset-config and --split go with --dataset.")
        if self.header_row is not None and (type(self.header_row) is not int or self.header_row < 0):
            raise UserError(f"--header-row must be a row number from 1, or 0 for no header, not {self.header_row!r}.")
        for path in (self.data, self.target_file):
            if is_path(path) and path != "-" and not Path(path).is_dir():
                require_file(path)
        if self.images is not None and not Path(self.images).is_dir():
            raise UserError(f"There is no directory {self.images}. Give --images the directory that holds the images.")

    def validate_for_task(self, task: Task) -> None:
        if self.images is not None and task.input_kind != Kind.IMAGE:
            raise UserError(f"The task {task.name} reads no images. Drop --images.")

    def open(self, with_validation: bool = False) -> tuple[DataSource, DataSource | None]:
        """Return the requested split and, if `with_validation`, the data set's validation split or `None`."""
        if self.dataset is not None:
            name = str(self.dataset)
            splits = hf_datasets.open_dataset(name, self.dataset_config, self.encoding)
        elif isinstance(self.data, Mapping) and all(map(is_dataset, self.data.values())):
            name, splits = "the data set", self.data
        else:
            assert self.data is not None
            return self._create_source(self.data, None), None

        split = self.split or self.role
        if split.partition("[")[0].partition("+")[0] not in list(splits):
            raise UserError(f"There is no split {split!r} in {name}. {format_suggestion(split, splits)}")
        validation_splits = [
            key for key in _VALIDATION_SPLITS if with_validation and key in list(splits) and key not in split
        ]
        main, *valid = (self._create_source(splits[key], f"{name} ({key})") for key in [split, *validation_splits[:1]])
        return main, valid[0] if valid else None

    def _create_source(self, data: Data, label: str | None) -> DataSource:
        columns = (self.source_column, self.target_column)
        return buffer_pipe(
            DataSource(data, self.target_file, *columns, self.encoding, self.images, label, header_row=self.header_row)
        )
