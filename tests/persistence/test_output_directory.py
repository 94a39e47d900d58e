import errno
import json
import os

import pytest

from s2s_hub import UserError
from s2s_hub.persistence.manifest import MANIFEST_NAME
from s2s_hub.persistence.output_directory import commit_staged_files, lock_output_directory


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != MANIFEST_NAME)
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def commit_files(directory, files):
    with lock_output_directory(directory, overwrite=True) as staging_directory:
        write_files(staging_directory, files)
        commit_staged_files(staging_directory, directory)


def test_commit_removes_stale_files_and_keeps_foreign_files(tmp_path):
    commit_files(tmp_path, {"config.json": "1", "chat_template.jinja": "1", "vendor/deep/a.js": "1"})
    write_files(tmp_path, {"notes.txt": "mine"})
    commit_files(tmp_path, {"config.json": "2"})
    assert read_files(tmp_path) == {"config.json": "2", "notes.txt": "mine"}
    assert not (tmp_path / "vendor").exists()


@pytest.mark.parametrize("name", ["search.py", "config.json", "local/valid.jsonl"])
def test_commit_refuses_to_replace_foreign_file(tmp_path, name):
    write_files(tmp_path, {name: "{}"})
    with pytest.raises(UserError, match=f"has {name}, which s2s-hub did not write"):
        commit_files(tmp_path, {name: "new", "other.json": "new"})
    assert read_files(tmp_path) == {name: "{}"}


def test_model_without_manifest_owns_its_modules_and_standard_files(tmp_path):
    config = json.dumps({"task": "dialogue", "model_type": "m", "auto_map": {"AutoModel": "seq2seq.Model"}}, indent=2)
    modules = {"seq2seq.py": "from .search import Search\n", "search.py": "from .seq2seq import Model\n"}
    write_files(tmp_path, {"config.json": config, "chat_template.jinja": "", "mine.py": "mine", **modules})
    commit_files(tmp_path, {"config.json": "new"})
    assert read_files(tmp_path) == {"config.json": "new", "mine.py": "mine"}


def test_manifest_cannot_remove_files_outside_directory(tmp_path):
    write_files(tmp_path, {"kept.txt": "mine", f"m/{MANIFEST_NAME}": f"../kept.txt\n{tmp_path / 'kept.txt'}\n"})
    commit_files(tmp_path / "m", {"config.json": "new"})
    assert (tmp_path / "kept.txt").read_text() == "mine"


def test_commit_after_crash_removes_files_of_both_earlier_commits(tmp_path, monkeypatch):
    def replace_except_config(source, destination, replace=os.replace):
        if destination.name == "config.json":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, destination)

    commit_files(tmp_path, {"config.json": "1", "first.json": "1"})
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(os, "replace", replace_except_config)
        commit_files(tmp_path, {"config.json": "2", "second.json": "2"})
    assert not (tmp_path / "config.json").exists()
    commit_files(tmp_path, {"config.json": "3"})
    assert read_files(tmp_path) == {"config.json": "3"}


def test_resume_refuses_directory_without_run(tmp_path):
    write_files(tmp_path, {"local/data.txt": "mine"})
    with pytest.raises(UserError, match="is not empty"), lock_output_directory(tmp_path, False, resume=True):
        pass
