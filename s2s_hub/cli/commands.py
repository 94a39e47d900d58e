"""One handler for each command. Each returns the exit status."""

import os
from collections.abc import Sequence
from typing import Any

import s2s_hub
from s2s_hub.errors import UserError
from s2s_hub.tasks import registry
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger


def run_train(settings: Sequence[tuple[str, str]] = (), **arguments: Any) -> int:
    return 130 if s2s_hub.train(settings=dict(settings), **arguments).interrupted else 0


def run_predict(**arguments: Any) -> int:
    lazy_import("s2s_hub.cli.predict").predict(**arguments)
    return 0


def run_evaluate(models: Sequence[str], as_json: bool = False, intervals: bool = False, **arguments: Any) -> int:
    result = (
        s2s_hub.evaluate(models[0], **arguments) if len(models) == 1 else s2s_hub.evaluate(tuple(models), **arguments)
    )
    print(result.to_json(intervals) if as_json else result)
    return 0


def run_demo(models: Sequence[str] = (), **arguments: Any) -> int:
    lazy_import("s2s_hub.demo").serve_locally(*models, **arguments)
    return 0


def run_serve(**arguments: Any) -> int:
    s2s_hub.serve(**arguments)
    return 0


def run_push(**arguments: Any) -> int:
    print(s2s_hub.push(**arguments))
    return 0


def run_export(**arguments: Any) -> int:
    logger.info("Exported the model to %s.", s2s_hub.export(**arguments))
    return 0


def run_vectors(model: str, output: str, **arguments: Any) -> int:
    if os.path.lexists(output):
        raise UserError(f"{output} exists already. Choose another --output.")
    word_vectors = s2s_hub.word_vectors(model, **arguments)
    word_vectors.save(output)
    logger.info("Wrote %s to %s.", format_count(len(word_vectors), "vector"), output)
    return 0


def run_plugins() -> int:
    rows = [
        (group, plugin.name, f"{plugin.distribution} {plugin.version}", plugin.entry_point.value)
        for group in registry.GROUPS
        for plugin in registry.list_plugins(group)
    ]
    _print_table([("KIND", "NAME", "FROM", "OBJECT"), *rows])
    return 0


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
