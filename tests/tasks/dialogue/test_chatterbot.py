import pytest

from s2s_dialogue.chatterbot import read_statements
from s2s_hub.toolkit import SkippedRows


@pytest.mark.parametrize(
    ("statement", "expected", "is_reported"),
    [
        ("Go to gate #4 and ask for Anna.", "Go to gate #4 and ask for Anna.", False),
        ("We are #1 in #town", "We are #1 in #town", False),
        ("I like C# a lot", "I like C# a lot", False),
        ("Go to\n    gate #4", "Go to gate #4", False),
        ("'Press # now' # a comment", "Press # now", False),
        ("Press # now", "Press", True),
        ("Gate #4 # a comment", "Gate #4", True),
    ],
)
def test_text_after_hash_is_kept_or_reported(tmp_path, captured_logs, statement, expected, is_reported):
    (path := tmp_path / "a.yml").write_text(f"conversations:\n# A comment\n- - Where?\n  - {statement}\n")
    assert list(read_statements(path, "utf-8", SkippedRows("a.yml"), True)) == [(3, ["Where?", expected])]
    assert ("comment in 1 line (4)" in captured_logs.text) == is_reported


def test_entry_that_is_not_a_conversation_is_reported(tmp_path, captured_logs):
    (path := tmp_path / "a.yml").write_text("conversations:\n- [Hi, Hello]\n- A stray line\n")
    skipped_rows = SkippedRows("a.yml")
    skipped_rows.report(len(list(read_statements(path, "utf-8", skipped_rows, True))))
    assert "(line 3)" in captured_logs.text
