"""Reads the lines of a text file, and reports errors by file name and line number."""

import gzip
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import IO, Any, TextIO, TypeIs

from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.limits import MAX_DOCUMENT_SIZE, MAX_LINE_CHARACTERS

type TextFile = StrPath | TextIO
"""A path, `-` for standard input, or a file that is open in text mode."""

DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error)
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")  # `surrogateescape` decodes an invalid byte as a lone surrogate.
_CARRIAGE_RETURN_LINE = re.compile(r"[^\r]*\r|[^\r]+")


class _SpooledText(io.TextIOWrapper):
    """An anonymous temporary file, deleted when the last reference to it is dropped."""

    def __init__(self) -> None:
        super().__init__(tempfile.TemporaryFile(), "utf-8", newline="\n")  # noqa: SIM115

    def __del__(self) -> None:
        self.close()


def is_path(data: object) -> TypeIs[StrPath]:
    return isinstance(data, str | PathLike)


def is_text_file(data: object) -> TypeIs[TextFile]:
    return is_path(data) or hasattr(data, "readline")


def get_file_name(file: TextFile) -> str:
    """Return the name by which messages refer to `file`."""
    if is_path(file):
        return "standard input" if file == "-" else str(file)
    return name if isinstance(name := getattr(file, "name", None), str) else "the text"


def get_extension(path: StrPath) -> str:
    """Return the extension in lower case, ignoring a final `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def require_file(path: StrPath) -> None:
    if Path(path).is_dir():
        raise UserError(f"{path} is a directory. Name a file in it, or open it as a data set with --dataset.")
    if not Path(path).exists():
        raise UserError(f"There is no file {path}. Check the path.")


def read_lines(
    file: TextFile,
    encoding: str = "utf-8",
    max_characters: int | None = None,
    name: str | None = None,
    *,
    verbatim: bool = False,
) -> Iterator[str]:
    """Yield each line without its terminator. A seekable open file is read from its start.

    Only LF and CRLF end a line, so a stray CR or U+2028 cannot misalign a corpus. CR ends lines in a file with no LF.
    A line of over `max_characters` is refused before it is read in full. With `verbatim`, terminators and a byte-order
    mark are kept.
    """
    name = name or get_file_name(file)
    limit = max_characters or (MAX_DOCUMENT_SIZE if get_extension(name) == ".json" else MAX_LINE_CHARACTERS)
    line_number = 0
    try:
        with wrap_errors(f"{name} cannot be read", *DECOMPRESSION_ERRORS), _open_text(file, encoding) as text:
            while raw := text.readline(limit + 2):
                if len(raw) > limit and len(raw.rstrip("\r\n")) > limit:
                    raise UserError(f"{name}, line {line_number + 1}, has over {limit:,} characters. Split the line.")
                has_no_line_feed = line_number == 0 and not raw.endswith("\n")
                for line in _CARRIAGE_RETURN_LINE.findall(raw) if has_no_line_feed else (raw,):
                    line_number += 1
                    if invalid := _INVALID_CHARACTER.search(line):
                        raise _create_decoding_error(name, line_number, encoding, invalid[0] == "\0")
                    if line_number == 1 and not verbatim:
                        line = line.removeprefix("\ufeff")
                    yield line if verbatim else line.rstrip("\r\n")
    except UnicodeError as error:
        raise _create_decoding_error(name, line_number + 1, encoding) from error


def is_rereadable(file: TextFile) -> bool:
    """Return whether `file` can be read more than once. A pipe cannot."""
    if not is_path(file):
        return file.seekable()
    return file != "-" and (Path(file).is_file() or Path(file).is_dir() or not Path(file).exists())


def make_rereadable(file: TextFile, encoding: str, name: str | None = None) -> TextFile:
    """Return `file`, or a temporary copy of it if it is a pipe."""
    if is_rereadable(file):
        return file
    copy = _SpooledText()
    copy.writelines(read_lines(file, encoding, MAX_DOCUMENT_SIZE, name, verbatim=True))
    return copy


def _open_text(file: TextFile, encoding: str) -> AbstractContextManager[IO[str]]:
    if not is_path(file):
        if not isinstance(file.read(0), str):
            raise UserError(f"{get_file_name(file)} is open in binary mode. Open it in text mode, or pass its path.")
        if file.seekable():
            file.seek(0)
        return nullcontext(file)
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise UserError(f"There is no encoding {encoding!r}. Try utf-8, utf-16, cp1252 or gb18030.") from None
    return io.TextIOWrapper(open_binary(file), encoding, errors="surrogateescape", newline="\n")


def open_binary(path: StrPath) -> IO[bytes]:
    """Open `path` for reading, and decompress it if its extension is `.gz`."""
    if path == "-":
        return open(sys.stdin.fileno(), "rb", closefd=False)
    require_file(path)
    open_file: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    return open_file(path, "rb")


def _create_decoding_error(name: str, line_number: int, encoding: str, has_nul: bool = False) -> UserError:
    return UserError(
        f"{name}, line {line_number}, is not {encoding} text{': it has a NUL character' * has_nul}. "
        "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
    )
