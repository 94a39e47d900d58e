"""The `s2s_hub` logger, which writes to standard error, and progress reporting."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress

from s2s_hub.utils.lazy_imports import lazy_import

_tqdm = lazy_import("tqdm.auto")
_LOG_INTERVAL_SECONDS = 10


class _TqdmHandler(logging.Handler):
    """Writes records above the active progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # Ctrl-C also ends the reader of a pipe, and the model must still be saved.
            _tqdm.tqdm.write(self.format(record), file=sys.stderr)


logger = logging.getLogger("s2s_hub")
logger.addHandler(_TqdmHandler())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def track_progress[T: Sized](batches: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `batches` and count their rows: in a progress bar on a terminal, otherwise in periodic log lines."""
    row_count, last_log_time, is_quiet = 0, time.monotonic(), not logger.isEnabledFor(logging.INFO)
    with _tqdm.tqdm(
        desc=description, total=total, unit=" rows", unit_scale=True, delay=2, leave=False, disable=is_quiet or None
    ) as bar:
        for batch in batches:
            yield batch
            row_count += len(batch)
            bar.update(len(batch))
            if bar.disable and time.monotonic() > last_log_time + _LOG_INTERVAL_SECONDS:
                logger.info(f"{description}: {row_count:,}{f' of {total:,}' if total else ''} rows.")
                last_log_time = time.monotonic()
