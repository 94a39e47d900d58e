import errno
import os
import shutil

import pytest
from huggingface_hub import constants

import s2s_hub
from s2s_hub import UserError
from s2s_hub.exporters import cache
from s2s_hub.persistence.loading import load_model
from support.models import EOS
from support.paths import SAVED_DIRECTORY

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")

CLASSIFIER = SAVED_DIRECTORY / "classifier-1"


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets" / "s2s-hub" / "exports"


def test_changed_weights_invalidate_the_cache(translation_model_directory, tmp_path):
    directory = shutil.copytree(translation_model_directory, tmp_path / "m")
    assert s2s_hub.pipeline(directory, int8=True)("red cat runs.") == "runs cat red."
    model = load_model(directory).model
    model.lm_head.bias.data[EOS] = 100
    model.save_pretrained(directory)
    assert s2s_hub.pipeline(directory, int8=True)("red cat runs.") == ""


def test_changed_plugin_source_invalidates_the_cache(tmp_path, monkeypatch):
    (source := tmp_path / "s2s_custom.py").write_text("VERSION = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    task_class = type("Custom", (type(load_model(CLASSIFIER).task),), {"__module__": "s2s_custom"})
    monkeypatch.setattr(cache.registry, "load_task", task_class)
    entry = cache.get_cached_export(CLASSIFIER, int8=True)
    assert cache.get_cached_export(CLASSIFIER, int8=True) == entry
    source.write_text("VERSION = 2\n")
    assert cache.get_cached_export(CLASSIFIER, int8=True) != entry


def test_least_recently_used_entries_are_evicted(cache_directory, monkeypatch):
    used_entry = cache.get_cached_export(CLASSIFIER, int8=False)
    for name, modification_time in (("oldest", 2), ("newer", 3)):
        (cache_directory / name).mkdir()
        (cache_directory / name / "model.onnx").write_bytes(bytes(2_000_000))
        os.utime(cache_directory / name, (0, modification_time))
    os.utime(used_entry, (0, 1))
    cache.get_cached_export(CLASSIFIER, int8=False)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 3_500_000)
    new_entry = cache.get_cached_export(CLASSIFIER, int8=True)
    assert set(cache_directory.iterdir()) == {used_entry, new_entry, cache_directory / "newer"}


def test_unwritable_cache_falls_back_to_a_temporary_directory(tmp_path):
    (tmp_path / "assets").write_text("A file blocks the directory, also for root.")
    with pytest.raises(NotADirectoryError):
        cache.get_cached_export(CLASSIFIER, int8=False)
    assert s2s_hub.pipeline(CLASSIFIER, int8=True)("dreadful") == s2s_hub.pipeline(CLASSIFIER)("dreadful") == "007"


def test_refusal_is_cached_but_a_full_disk_is_not(cache_directory, monkeypatch):
    def fail_to_save(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("onnx.save", fail_to_save)
        cache.get_cached_export(CLASSIFIER, int8=False)
    assert not list(cache_directory.iterdir())
    for _ in range(2):
        with pytest.raises(UserError, match="has no export"):
            cache.get_cached_export(SAVED_DIRECTORY / "forecaster-1", int8=False)
        monkeypatch.setattr(cache, "load_model", None)
