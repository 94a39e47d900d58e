"""Rewrites errors and log lines in the page's terms: controls instead of flags, and file names instead of paths."""

import html
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, filterfalse

import gradio as gr
from gradio.utils import get_upload_folder

from s2s_hub.errors import UserError
from s2s_hub.tasks.base import Task

_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
_QUOTATION = re.compile(r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?])\s+(?=[A-Z])")
_ALTERNATIVE_WITH_FLAG = re.compile(rf",? or (?:(?! or ).)*?{_FLAG.pattern}.*")
_ASIDE_WITH_FLAG = re.compile(rf", [^,;:()]*?{_FLAG.pattern}[^,;:().]*(?<! )")


def rephrase(message: str, controls: Mapping[str, str] | None = None) -> str:
    """Replace each flag by the label of its control in `controls`, and drop advice about any other flag."""
    message = re.sub(rf"{re.escape(get_upload_folder())}[/\\]\w+[/\\]", "", message).replace("\0", "")
    quotations = _QUOTATION.findall(message)  # They hold the user's data, so they are masked during the rewriting.
    indices = count()
    message = _QUOTATION.sub(lambda _: f"\0{next(indices)}\0", message)
    for flag, label in (controls or {}).items():
        message = re.sub(rf"pass {flag} (?=\d)", f"set “{label}” to ", message).replace(flag, f"“{label}”")
    first, *others = (_ALTERNATIVE_WITH_FLAG.sub(".", sentence) for sentence in _SENTENCE_BOUNDARY.split(message))
    message = " ".join([_ASIDE_WITH_FLAG.sub("", first), *filterfalse(_FLAG.search, others)])
    return re.sub(r"\0(\d+)\0", lambda match: quotations[int(match[1])], message)


def format_task_title(task: Task) -> str:
    """Return the task's name, or for an abbreviation such as g2p the words of its class name."""
    if task.name.isalpha():
        return task.name.capitalize()
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(task).__name__).capitalize()


@contextmanager
def show_user_errors() -> Iterator[None]:
    """Display a `UserError` as a notification in the browser, or raise it in an API client."""
    try:
        yield
    except UserError as error:
        raise gr.Error(html.escape(rephrase(str(error)), quote=False), print_exception=False) from error
