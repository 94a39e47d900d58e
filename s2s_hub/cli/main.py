"""The `s2s-hub` command. Results go to standard output; progress, warnings and errors go to standard error."""

import atexit
import gc
import io
import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from s2s_hub.cli.parser import parse_arguments
from s2s_hub.errors import UserError
from s2s_hub.utils.lazy_imports import is_torch_installed, lazy_import

_PARAMETER_NAMES = re.compile(
    r"\b(batch_size|max_new_tokens|min_confidence|n_best|num_beams|top_k|top_p)\b(?!['\w]|\.\w)"
)


def run() -> NoReturn:
    """Run `main` and exit without interpreter teardown, which takes two seconds once torch is loaded."""
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    start_time = time.monotonic()
    command, arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # transformers would show one for every model load.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A pipe on Windows, or an ASCII locale, cannot encode most scripts.
    if command == "train":
        arguments["started"] = start_time
    else:  # A higher GC threshold speeds up imports by 15%, but slows training.
        gc.set_threshold(100_000)
    try:
        status: int = getattr(lazy_import("s2s_hub.cli.commands"), f"run_{command}")(**arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader closed the pipe, as `head` does. Prevent another flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        message = str(error) if command == "train" else _PARAMETER_NAMES.sub(_format_flag, str(error))
        print(f"s2s-hub: {message}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if is_torch_installed():
            raise
        print(f"s2s-hub: The runtime lacks {error.name}. For this, install the full s2s-hub instead.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _format_flag(parameter_name: re.Match[str]) -> str:
    """The pipeline's messages name Python parameters."""
    return "--" + parameter_name[0].replace("_", "-")
