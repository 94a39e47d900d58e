"""Selects the source and target columns of a table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from s2s_hub.data.cell_types import is_identifier_column, is_numeric_column, is_row_number_column
from s2s_hub.data.readers.table import Row, Table
from s2s_hub.errors import UserError, format_suggestion
from s2s_hub.tasks.types import DataSource

type Role = Literal["source", "target", "either", "features", "index"]

_SOURCE_NAMES = ("source", "src", "input", "before", "text", "sentence", "word", "original", "msgid")
_TARGET_NAMES = ("target", "tgt", "trg", "output", "after", "label", "reference", "msgstr")
_INDEX_NAMES = ("", "id", "idx", "index", "row", "nr", "no.", "#", "unnamed: 0", "__index_level_0__")
_GENERIC_WORDS = frozenset(("text", "texts", "sentence", "sentences", "word", "words", "phrase", "form", "column"))
_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class ColumnNames:
    """A task's usual column names, in lower case, in addition to `source`, `target`, `before`, `after` and the like."""

    source: Sequence[str] = ()
    target: Sequence[str] = ()
    either: Callable[[str], bool] | None = None
    """Recognizes a name that marks a side without saying which, such as a language's."""
    commas_in_target: bool = False
    """Whether a row's extra cells can only be the rest of its target, as they are after a file name."""
    numeric_source: bool = False
    """Whether sources may be numbers, so that a column of 1, 2, 3 without a name is not taken for row numbers."""
    features: Sequence[str] = ()
    features_pattern: str | None = None
    """If set, a third column is appended to each source after a tab. It is named in `features`, or matches this."""

    def get_role(self, cell: str) -> Role | None:
        name = _normalize_name(cell)
        if name in _INDEX_NAMES or name.endswith(("_id", " id")):
            return "index"
        leaf = re.sub(r".*\.(?=\w)", "", name[-200:])
        stem = " ".join(word for word in re.split(r"[\s_/]+", leaf) if word not in _GENERIC_WORDS) or leaf
        if stem in (*_SOURCE_NAMES, *self.source) and stem not in self.target:
            return "source"
        if stem in (*_TARGET_NAMES, *self.target):
            return "target"
        if stem in self.features:
            return "features"
        return "either" if self.either and self.either(stem) else None


DEFAULT_COLUMN_NAMES = ColumnNames()


def is_position(choice: str | int) -> bool:
    return re.fullmatch("-?[0-9]{1,9}", str(choice)) is not None


def find_columns(name: str, header: Sequence[str | None]) -> list[int]:
    """Return the indices of the columns named `name` or, if there is none, of the nested ones that end in it."""
    name, normalized = _normalize_name(name), [_normalize_name(cell or "") for cell in header]
    exact = [index for index, cell in enumerate(normalized) if cell == name]
    return exact or [index for index, cell in enumerate(normalized) if cell.endswith("." + name)]


def select_column(
    choice: str | int | None,
    header: Sequence[str] | None,
    column_count: int,
    table_name: str,
    first_row: Sequence[str | None] = (),
) -> int | None:
    """Return the index of the column that `choice` gives by name or by position from 1; `None` if `choice` is."""
    if choice is None:
        return None
    matches = find_columns(str(choice), header or ())
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(f"{table_name} has several columns named {choice!r}. Select one by its position.")
    if is_position(choice):
        if not 1 <= int(choice) <= column_count:
            raise UserError(f"{table_name} has no column {choice}. Its columns are numbered from 1 to {column_count}.")
        return int(choice) - 1
    if header:
        suggestion = format_suggestion(str(choice), filter(None, header))
        raise UserError(f"{table_name} has no column {choice!r}. {suggestion}")
    raise UserError(
        f"{table_name} has no column {choice!r}: its first row is {Row(0, first_row).format_cells()}. "
        "Use a name from it, or a position from 1."
    )


def select_pair_columns(table: Table, source: DataSource, names: ColumnNames) -> tuple[int, int]:
    """Return the indices of the source and the target column. Raise `UserError` if either would be a guess."""
    requested = [_select_requested(table, choice) for choice in (source.source_column, source.target_column)]
    if requested == [None, None] and len(trained_on := _find_training_columns(table, source)) == 2:
        requested = list(trained_on)
    source_index, target_index = requested
    if source_index is None and table.default_source != target_index:
        source_index = table.default_source
    roles = _get_candidate_roles(table, names, 2)

    def get_unassigned(*accepted: Role | None) -> list[int]:
        unassigned = (index for index in roles if index not in (source_index, target_index))
        return [index for index in unassigned if not accepted or roles[index] in accepted]

    if source_index is None and len(matches := get_unassigned("source")) == 1:
        source_index = matches[0]
    if target_index is None and len(matches := get_unassigned("target")) == 1:
        target_index = matches[0]
    missing_count = (source_index is None) + (target_index is None)
    candidates = next(
        (found for found in (get_unassigned("either"), get_unassigned()) if len(found) == missing_count), []
    )
    if len(candidates) < missing_count:
        if table.column_count < 2:
            raise UserError(f"{table.name} has one column, but a source and a target need two.")
        raise _create_unclear_columns_error(table, "two with --source-column and --target-column")
    source_index = candidates.pop(0) if source_index is None else source_index
    target_index = candidates.pop(0) if target_index is None else target_index
    if source_index == target_index:
        raise UserError(f"The source and the target are the same column of {table.name}. Name two different ones.")
    for index, option in ((source_index, "--source-column"), (target_index, "--target-column")):
        if index not in requested and _is_row_numbers(table, index, names):
            raise UserError(
                f"Column {table.format_column(index)} of {table.name} holds row numbers, so there is no pair of texts. "
                f"Check the separator, or pass {option} {index + 1} if the numbers are data."
            )
    return source_index, target_index


def select_source_column(table: Table, source: DataSource, names: ColumnNames) -> int:
    """Like `select_pair_columns`, for a table of inputs that needs no target."""
    if (index := _select_requested(table, source.source_column)) is not None:
        return index
    roles = _get_candidate_roles(table, names, 1)
    for candidates in (
        _find_training_columns(table, source, 1),
        [] if table.default_source is None else [table.default_source],
        [index for index, role in roles.items() if role == "source"],
        [index for index, role in roles.items() if role != "target"],
        list(roles),
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise _create_unclear_columns_error(table, "one with --source-column")


def select_features_column(table: Table, source_index: int, names: ColumnNames) -> int | None:
    """Return the index of the column to append to each source, or `None` if the task or the sources need none."""
    if names.features_pattern is None or all("\t" in (cell or "") for cell in table.get_column(source_index)):
        return None
    if (index := _find_features_column(table, names)) in (None, source_index):
        example = f", such as {names.features[0]!r}," if names.features else ""
        raise UserError(f"{table.name} has no column of features{example} to append to column {source_index + 1}.")
    return index


def describe_columns(table: Table, indices: Sequence[int], features_index: int | None = None) -> str:
    """Return how the table is read, for a log message: its format, its header, and the used and unused columns."""
    parts = [table.description]
    if table.header_row or not table.header:
        parts.append(f"header in {table.unit} {table.header_row}" if table.header_row else "no header")
    parts.append(" → ".join(f"column {table.format_column(index)}" for index in indices))
    if features_index is not None:
        parts.append(f"features in column {table.format_column(features_index)}")
    others = (index for index in range(table.column_count) if index not in (*indices, features_index))
    if unused := list(filter(table.get_column, others)):
        parts.append(f"unused: column{'s' * (len(unused) > 1)} {_format_columns(table, unused)}")
    return "; ".join(parts)


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().split()).removeprefix("# ")


def _select_requested(table: Table, choice: str | int | None) -> int | None:
    first_row = table.sample[0].cells if table.sample else ()
    return select_column(choice, table.header, table.column_count, table.name, first_row)


def _find_training_columns(table: Table, source: DataSource, count: int = 2) -> list[int]:
    matches = [find_columns(name, table.header or ()) for name in source.trained_on[:count]]
    return [indices[0] for indices in matches if len(indices) == 1]


def _find_features_column(table: Table, names: ColumnNames) -> int | None:
    if names.features_pattern is None:
        return None
    pattern, indices = re.compile(names.features_pattern), range(table.column_count)
    named = [index for index, name in enumerate(table.header or ()) if names.get_role(name) == "features"]
    counts = [sum(bool(pattern.fullmatch(cell or "")) for cell in table.get_column(index)) for index in indices]
    best = max(reversed(indices), key=counts.__getitem__)
    return named[0] if named else best if 2 * counts[best] > len(table.sample) else None


def _get_candidate_roles(table: Table, names: ColumnNames, required_count: int) -> dict[int, Role | None]:
    """Return the role of each column that may be used. Empty and index columns are dropped while enough remain."""
    all_indices = sorted(set(range(table.column_count)) - {_find_features_column(table, names)})
    indices = list(filter(table.get_column, all_indices))
    indices = indices if len(indices) >= required_count else all_indices
    roles = {index: names.get_role(table.header[index]) if table.header else None for index in indices}
    if len(roles) <= required_count:
        return roles
    for index, role in roles.items():
        if role in (None, "either") and not names.numeric_source and is_identifier_column(table.get_column(index)):
            roles[index] = "index"
    if not table.header and required_count == 2 and "index" not in roles.values():
        # Further columns are remarks, such as Tatoeba's credits, unless the first two are not both texts.
        is_text_pair = not any(is_numeric_column(table.get_column(index)) for index in indices[:2])
        return dict.fromkeys(indices[:2]) if is_text_pair else roles
    return {index: role for index, role in roles.items() if role != "index"}


def _is_row_numbers(table: Table, index: int, names: ColumnNames) -> bool:
    name, cells = table.header[index] if table.header else None, table.get_column(index)
    if name is not None and _normalize_name(name) in _INDEX_NAMES:
        return is_identifier_column(cells)
    is_declared = index == table.default_source or names.get_role(name or "") in ("source", "target")
    return not (is_declared or names.numeric_source) and is_row_number_column(cells)


def _format_columns(table: Table, indices: Sequence[int]) -> str:
    listed = ", ".join(map(table.format_column, indices[:_MAX_LISTED_COLUMNS]))
    return listed + (f" and {len(indices) - _MAX_LISTED_COLUMNS} more" if len(indices) > _MAX_LISTED_COLUMNS else "")


def _create_unclear_columns_error(table: Table, remedy: str) -> UserError:
    columns = _format_columns(table, range(table.column_count))
    if not table.header:
        columns = f"no header, and its first row is {table.sample[0].format_cells()}"
    return UserError(f"It is not clear which columns of {table.name} to use: it has {columns}. Choose {remedy}.")
