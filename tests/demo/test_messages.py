from pathlib import Path

import pytest
from gradio.utils import get_upload_folder

from s2s_hub.demo.messages import format_task_title, rephrase
from s2s_hub.tasks import registry


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Two columns fit. Name one with --source-column.", "Two columns fit. Name one with “Input column”."),
        ("Line 3 is too long. Pass --set max_tokens=900.", "Line 3 is too long."),
        ("Bad byte. Save it as UTF-8, or pass --encoding a or --encoding b.", "Bad byte. Save it as UTF-8."),
        ("Skipped 2 long rows, as --set limit says (line 4).", "Skipped 2 long rows (line 4)."),
        ("If 'a. B' is data, pass --source-column 2.", "If 'a. B' is data, set “Input column” to 2."),
        ("Read 2 rows. The first is 'use --help'.", "Read 2 rows. The first is 'use --help'."),
    ],
)
def test_message_names_controls_instead_of_flags(message, expected):
    assert rephrase(message, {"--source-column": "Input column"}) == expected


def test_upload_is_named_without_its_directory():
    assert rephrase(f"{Path(get_upload_folder(), '0a1b', 'pairs.csv')} is empty.") == "pairs.csv is empty."


def test_abbreviated_task_name_is_spelled_out():
    titles = [format_task_title(registry.load_task(name)) for name in ("g2p", "translation")]
    assert titles == ["Grapheme to phoneme", "Translation"]
