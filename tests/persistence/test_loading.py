"""Damaged and foreign model directories."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import s2s_hub
from s2s_hub import UserError
from support.paths import SAVED_DIRECTORY

SOURCE, TARGET = "cat sees red fish.", "fish red sees cat."


def update_json(**keys):
    return lambda content: json.dumps(json.loads(content) | keys).encode()


@pytest.mark.parametrize(
    ("file", "corrupt", "message"),
    [
        ("model.safetensors", lambda content: content[:-100], "cannot be loaded"),
        ("source_tokenizer.json", lambda content: content[:100], "cannot be loaded"),
        ("config.json", lambda content: content[:100], "damaged"),
        ("config.json", update_json(format_version=99), "Upgrade s2s-hub"),
        ("config.json", update_json(task=None), "not trained by s2s-hub"),
        ("config.json", update_json(task="couplets", task_distribution="s2s-couplets"), "Install 's2s-couplets'"),
    ],
)
def test_corrupt_or_foreign_model_is_refused(translation_model_directory, tmp_path, file, corrupt, message):
    model_directory = shutil.copytree(translation_model_directory, tmp_path / "model_directory")
    (model_directory / file).write_bytes(corrupt((model_directory / file).read_bytes()))
    with pytest.raises(UserError, match=message):
        s2s_hub.pipeline(model_directory)


def test_code_in_model_directory_is_never_run(translation_model_directory, tmp_path):
    model_directory = shutil.copytree(translation_model_directory, tmp_path / "model_directory")
    for module in model_directory.glob("*.py"):
        module.write_text("raise SystemExit")
    assert s2s_hub.pipeline(model_directory)(SOURCE) == TARGET


def truncate_file(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize("corrupt", [Path.unlink, truncate_file])
@pytest.mark.parametrize(
    "name", sorted(path.name for path in SAVED_DIRECTORY.iterdir() if (path / "config.json").exists())
)
def test_missing_or_truncated_file_is_an_error(name, corrupt, tmp_path):
    files = [
        file.name for file in (SAVED_DIRECTORY / name).iterdir() if file.suffix in (".json", ".onnx", ".safetensors")
    ]
    assert len(files) >= 3
    unused_files = {"expected.json", *["tokenizer_config.json"] * ("model.onnx" in files)}
    for file in set(files) - unused_files:
        corrupt(shutil.copytree(SAVED_DIRECTORY / name, tmp_path / file) / file)
        with pytest.raises(UserError):
            s2s_hub.pipeline(tmp_path / file)


def test_other_tokenizer_of_same_size_is_an_error(translation_model_directory, tmp_path):
    file = shutil.copytree(translation_model_directory, tmp_path / "m") / "source_tokenizer.json"
    tokenizer = json.loads(file.read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary[" cat"], vocabulary[" dog"] = vocabulary[" dog"], vocabulary[" cat"]
    file.write_text(json.dumps(tokenizer))
    with pytest.raises(UserError, match="belongs to another model"):
        s2s_hub.pipeline(tmp_path / "m")


def test_config_with_fewer_modules_than_weights_is_an_error(translation_model_directory, tmp_path):
    config = shutil.copytree(translation_model_directory, tmp_path / "copy") / "config.json"
    config.write_bytes(update_json(tracking=False)(config.read_bytes()))
    with pytest.raises(UserError, match=r"no place for|unexpected key"):
        s2s_hub.pipeline(config.parent)


def test_concurrent_loads_keep_tied_weights():
    with ThreadPoolExecutor(8) as pool:
        pipelines = list(pool.map(s2s_hub.pipeline, [SAVED_DIRECTORY / "seq2seq-1"] * 16))
    assert all(pipe.model.lm_head.weight is pipe.model.decoder.embedding.weight for pipe in pipelines)
