"""Options and helpers that the event handlers share."""

import tempfile
from pathlib import Path

from gradio.utils import get_upload_folder

SERIAL_EVENT_OPTIONS = {"concurrency_id": "serial", "concurrency_limit": 1, "show_progress": "hidden"}
"""Single inputs run one at a time: decoding is CPU-bound, so concurrent requests are slower than serial ones."""
HIDDEN_API_OPTIONS = {"api_visibility": "undocumented"}
UI_EVENT_OPTIONS = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
"""For quick handlers that run no model."""


def create_download_path(file_name: str) -> Path:
    """Return a new path in Gradio's cache, the only directory that it serves files from."""
    Path(get_upload_folder()).mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=get_upload_folder()), file_name)
