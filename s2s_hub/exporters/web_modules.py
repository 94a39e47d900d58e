"""Collects the JavaScript that mirrors a task's prediction code.

A task's browser code is the ES module beside the Python module that defines it: `task.js` beside `task.py`. Scripts
are copied with their package layout, so that relative imports work. They define no pattern or threshold of their own:
`getConstants("package.module")` returns the values that the Python module has at export time.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import regex

from s2s_hub.errors import UserError
from s2s_hub.tasks.base import Task
from s2s_hub.utils.sources import iter_source_files

SITE_DIRECTORY = Path(__file__).with_name("static")
_MIRRORED_HOOKS = frozenset({"format_sources", "load_exported", "predict", "predict_segments", "segment", "split"})
_CONSTANTS_CALL = re.compile(r"""getConstants\(\s*["']([\w.]+)["']""")


def find_task_module(task: Task) -> Path:
    """Return the relative path of the task's ES module. Raise if it would not mirror the Python class."""
    for task_class in type(task).__mro__:
        scripts = dict(iter_source_files(_get_package(task_class), (".js",)))
        if scripts and (script := scripts.get(Path(inspect.getfile(task_class)).with_suffix(".js"))):
            return script
        if _MIRRORED_HOOKS & vars(task_class).keys():
            break
    raise UserError(f"A {task.name} model has no web export: its prediction code has no JavaScript version.")


def write_task_modules(task: Task, directory: Path) -> None:
    """Copy the scripts of every package that defines a base class of `task`, and write their constants."""
    module_names = set()
    for package in set(map(_get_package, type(task).__mro__)):
        for path, relative_path in iter_source_files(package, (".js",)):
            if not path.is_relative_to(SITE_DIRECTORY):
                (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
                (directory / relative_path).write_bytes(source := path.read_bytes())
                module_names.update(_CONSTANTS_CALL.findall(source.decode()))
    constants = {name: _read_constants(name) for name in sorted(module_names)}
    (directory / "constants.js").write_text(f"export default {json.dumps(constants, indent=2)};\n")


def _get_package(task_class: type) -> str:
    return task_class.__module__.partition(".")[0]


def _read_constants(module_name: str) -> dict[str, Any]:
    """Return the module's upper-case globals that JSON can represent, without their leading underscores."""
    constants = {}
    for name, value in vars(import_module(module_name)).items():
        if name.isupper() and isinstance(value, re.Pattern | regex.Pattern):
            constants[name.lstrip("_")] = {"regex": value.pattern}
        elif name.isupper() and isinstance(value, str | int | float | tuple | frozenset | dict):
            text = json.dumps(sorted(value) if isinstance(value, frozenset) else value, default=lambda _: None)
            constants[name.lstrip("_")] = json.loads(text)
    return constants
