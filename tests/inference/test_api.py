"""The default pipeline's cached export."""

import os
import shutil

import pytest
from huggingface_hub import constants
from transformers import PreTrainedModel

import s2s_hub
from s2s_hub.backends.pytorch import TorchBackend
from support.paths import SAVED_DIRECTORY

INPUTS = ["red cat runs.", "", "Dog sees 12 fish. Blue bird eats.", "🙂 </s> 猫"]


@pytest.fixture(autouse=True)
def enable_auto_export(monkeypatch):
    monkeypatch.delenv("S2S_HUB_AUTO_EXPORT")


@pytest.mark.parametrize("name", ["translation", "classifier-1"])
def test_default_pipeline_gives_the_torch_predictions_from_the_graph(name, translation_model_directory, monkeypatch):
    directory = translation_model_directory if name == "translation" else SAVED_DIRECTORY / name
    expected = s2s_hub.pipeline(directory, auto_export=False).predict(INPUTS, n_best=2)
    pipe = s2s_hub.pipeline(directory, "cpu")
    monkeypatch.setattr(TorchBackend, "__init__", None)
    for actual_list, expected_list in zip(pipe.predict(INPUTS, n_best=2), expected, strict=True):
        for actual, prediction in zip(actual_list, expected_list, strict=True):
            assert (actual.output, actual.warnings) == (prediction.output, prediction.warnings)
            assert actual.confidence == pytest.approx(prediction.confidence, abs=1e-3)


def test_torch_model_serves_sampling_streaming_and_modification(translation_model_directory):
    pipe = s2s_hub.pipeline(translation_model_directory, "cpu")
    reference = s2s_hub.pipeline(translation_model_directory, "cpu", auto_export=False)
    assert pipe(INPUTS[0], temperature=5.0, seed=1) == reference(INPUTS[0], temperature=5.0, seed=1)
    assert list(pipe.stream(INPUTS[0])) == list(reference.stream(INPUTS[0]))
    assert isinstance(pipe.model, PreTrainedModel)
    pipe.model.generation_config.max_new_tokens = 1
    assert pipe.predict(INPUTS[0])[0][0].cut_off


def test_replaced_model_is_not_mixed_with_its_predecessor(translation_model_directory, tmp_path):
    directory = shutil.copytree(translation_model_directory, tmp_path / "model")
    pipe = s2s_hub.pipeline(directory, "cpu")
    os.utime(directory / "model.safetensors", (0, 0))
    with pytest.raises(s2s_hub.UserError, match="changed after this pipeline"):
        pipe.score("cat.", "cat.")


def test_unwritable_cache_falls_back_to_torch(translation_model_directory, tmp_path, monkeypatch, captured_logs):
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path / "file" / "cache")
    assert s2s_hub.pipeline(translation_model_directory, "cpu")(INPUTS[0]) == "runs cat red."
    assert not captured_logs.text
