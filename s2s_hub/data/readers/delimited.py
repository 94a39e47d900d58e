"""Reads CSV, TSV and similar text. It detects the separator, and whether quotes are syntax or text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice

from s2s_hub.data.readers.table import RawTable, ReadOptions, Row
from s2s_hub.errors import UserError, summarize_error

_SPACES = "  "
_SPACE_RUN = re.compile(" {2,}")
_BLOCK_LINES = 5000
# The earlier one wins a tie: the rarer a character is in text, the less likely it is to recur by chance.
_SEPARATOR_DESCRIPTIONS = {
    "\t": "tab-separated",
    ";": "semicolon-separated",
    "|": "bar-separated",
    ",": "comma-separated",
    _SPACES: "space-aligned",
}
_QUOTED_CELL = re.compile(r'"(?:[^"\t]|"")*+"')
_CELL = rf'(?:{_QUOTED_CELL.pattern}|[^"\t\n]*+)'
_WELL_QUOTED = re.compile(rf"{_CELL}(?:[\t\n]{_CELL})*+")
_ALL_QUOTED = re.compile(r'(?:"(?:[^"]|"")*+"|[\t\n])*+')


def read_delimited(
    read_all_lines: Callable[[], Iterator[str]], sample: Sequence[str], name: str, options: ReadOptions
) -> RawTable:
    """`read_all_lines` reads the file from its start, and `sample` has its first non-blank lines."""
    separator = _detect_separator(sample, options)
    if separator is None and options.min_columns > 1:
        raise UserError(
            f"{name} does not divide into columns. Separate the two sides with a tab, comma or semicolon, "
            "or give the targets as a second file with --train-target, --valid-target or --test-target."
        )
    uses_quoting = separator != _SPACES
    if separator in ("\t", None):
        uses_quoting = _has_spreadsheet_quoting(_iter_blocks(read_all_lines()))
    records: Iterator[tuple[int, list[str]]]
    if uses_quoting:
        records = _parse_quoted(_iter_blocks(read_all_lines()), separator or "\t", name)
    elif separator == _SPACES:
        records = enumerate((_SPACE_RUN.split(line.strip()) for line in read_all_lines()), 1)
    else:
        records = enumerate((line.split("\t") if separator else [line] for line in read_all_lines()), 1)
    rows = (Row(line_number, [cell.strip() for cell in cells]) for line_number, cells in records)
    description = _SEPARATOR_DESCRIPTIONS[separator] if separator else "one column"
    return RawTable(name, description, rows, separator=separator, uses_quoting=uses_quoting)


def _detect_separator(sample: Sequence[str], options: ReadOptions) -> str | None:
    """Return the separator that splits the most rows into the same number of cells, or `None` for a single column."""
    cell_counts = {separator: _count_cells(sample, separator) for separator in _SEPARATOR_DESCRIPTIONS}
    scores = {
        separator: max(Counter(count for count in counts if count > 1).values(), default=0) / len(counts)
        for separator, counts in cell_counts.items()
    }
    separator = "\t" if scores["\t"] > 0.5 else max(scores, key=scores.__getitem__)
    if options.min_columns > 1:
        return separator if scores[separator] >= 0.5 else None
    # Texts in a single column contain separators too. In a table, only titles lack them.
    counts = cell_counts[separator]
    below_titles = list(dropwhile(lambda count: count == 1, counts))
    is_table = 2 * len(below_titles) >= len(counts) and below_titles.count(1) <= len(below_titles) / 5
    return (
        separator if is_table and separator != _SPACES and not options.is_column_name(sample[0].strip('" ')) else None
    )


def _count_cells(sample: Sequence[str], separator: str) -> list[int]:
    if separator == _SPACES:
        return [len(_SPACE_RUN.split(line.strip())) for line in sample]
    if separator == "\t":  # Text has no tabs of its own, so any number of them marks a table.
        return [2 if "\t" in line else 1 for line in sample]
    try:
        return [len(cells) for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True)]
    except csv.Error:
        return [line.count(separator) + 1 for line in sample]


def _iter_blocks(lines: Iterator[str]) -> Iterator[str]:
    """Yield texts of `_BLOCK_LINES` lines, extended to the end of a quoted cell that is still open."""
    while block := list(islice(lines, _BLOCK_LINES)):
        quote_count = sum(line.count('"') for line in block)
        while quote_count % 2 and len(block) < 2 * _BLOCK_LINES and (line := next(lines, None)) is not None:
            block.append(line)
            quote_count += line.count('"')
        yield "\n".join(block) + "\n"


def _has_spreadsheet_quoting(blocks: Iterable[str]) -> bool:
    """Return whether the quotes in tab-separated text are syntax. In a typical corpus they are part of the text."""
    is_all_quoted = is_well_quoted = quotes_only_commas = True
    has_adjacent_quoted_cells = needs_quotes = False
    quoted_count = tab_count = 0
    for text in blocks:
        is_all_quoted = is_all_quoted and bool(_ALL_QUOTED.fullmatch(text))
        is_well_quoted = is_well_quoted and ('"' not in text or bool(_WELL_QUOTED.fullmatch(text)))
        if not (is_all_quoted or is_well_quoted):
            return False
        quoted_cells = [cell[1:-1] for cell in _QUOTED_CELL.findall(text)]
        has_adjacent_quoted_cells |= '"\t"' in text
        needs_quotes |= any('"' in cell or "\n" in cell for cell in quoted_cells)
        quotes_only_commas &= all("," in cell for cell in quoted_cells) and "," not in _QUOTED_CELL.sub("", text)
        quoted_count, tab_count = quoted_count + len(quoted_cells), tab_count + text.count("\t")
    if is_all_quoted and has_adjacent_quoted_cells:
        return True
    return is_well_quoted and quoted_count > 0 and (needs_quotes or quoted_count >= tab_count or quotes_only_commas)


def _parse_quoted(blocks: Iterable[str], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    # The strict mode of `csv` refuses spaces after a closing quote.
    padded_cell = re.compile(rf'(?<![^\n{re.escape(separator)}]) *+("(?:[^"]|"")*+") *')
    lines = chain.from_iterable(io.StringIO(padded_cell.sub(r"\1", text), newline="\n") for text in blocks)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line_number}, is not valid CSV ({summarize_error(error)}). "
            "Enclose a cell that contains quotes in quotes and double the inner ones, or save the file with tabs."
        ) from error
