import io
from pathlib import Path

import pytest

from s2s_hub import UserError
from s2s_hub.utils.filesystem import check_output_is_not_input, write_atomically


def test_failed_write_preserves_file(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(KeyError), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_redirected_descriptor_is_appended_to(tmp_path):
    (log_path := tmp_path / "log").write_text("old\n")
    with log_path.open("a") as log:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        with write_atomically(link) as temporary_path:
            temporary_path.write_text("new\n")
        log.write("later\n")
    assert log_path.read_text() == "old\nnew\nlater\n"


def test_output_that_is_an_input_is_refused(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a")
    (link := tmp_path / "link.csv").hardlink_to(path)
    with path.open() as file:
        for source in (str(link), file):
            with pytest.raises(UserError, match="would replace the input"):
                check_output_is_not_input(path, [None, "plain text\0", io.StringIO(), Path(__file__), source])
