import json
import math
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText, AutoProcessor, ViTConfig, ViTImageProcessorPil, ViTModel

import s2s_hub
from s2s_captioning.features import FeatureCache, ImageVariant, QuantizedFeatureCache
from s2s_captioning.self_critical import SelfCriticalLoss
from s2s_hub import UserError
from s2s_hub.cli.main import main
from s2s_hub.models.layers import SequenceDropout
from s2s_hub.models.modeling_captioner import GridEncoder
from s2s_hub.persistence.loading import load_model
from support.images import draw_photos, save_cnn, write_captions

TINY = {"hidden_size": 32, "learning_rate": 0.01, "feature_dropout": 0, "dropout": 0}


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dataset")
    write_captions(directory / "captions.txt", draw_photos(directory / "Images", 300, seed=0))
    return directory


@pytest.fixture(scope="module")
def cnn_directory(tmp_path_factory):
    return save_cnn(tmp_path_factory.mktemp("cnn"))


@pytest.fixture(scope="module")
def expected_captions(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unseen")
    images = draw_photos(directory, 20, seed=1)
    write_captions(directory / "captions.txt", images)
    return {str(directory / name): f"A {color} ball lies on {background}." for name, color, background in images}


@pytest.fixture(scope="module")
def model_directory(dataset_directory, tmp_path_factory):
    """The backbone's directory is deleted, so the saved model must be self-contained."""
    directory = tmp_path_factory.mktemp("captioner")
    settings = [f"--set={key}={value}" for key, value in {**TINY, "backbone": save_cnn(directory / "cnn")}.items()]
    command = [
        "train",
        "captioning",
        "--train",
        dataset_directory,
        "--output",
        directory / "m",
        "--max-steps",
        400,
        *settings,
    ]
    assert main(list(map(str, command))) == 0
    shutil.rmtree(directory / "cnn")
    return directory / "m"


@pytest.fixture
def train(dataset_directory, cnn_directory, tmp_path):
    def run(name="m", settings=(), data=dataset_directory, **arguments):
        fixed = {"backbone": str(cnn_directory), "hidden_size": 32} if "from_model" not in arguments else {}
        arguments = {"max_steps": 2, "settings": fixed | dict(settings)} | arguments
        return s2s_hub.train("captioning", data, output=tmp_path / name, **arguments).output

    return run


def test_model_learns_to_caption_unseen_images(cli, model_directory, expected_captions):
    status, out, _ = cli("predict", model_directory, *expected_captions)
    assert (status, out.splitlines()) == (0, list(expected_captions.values()))
    scores = json.loads(
        cli("evaluate", model_directory, "--test", Path(next(iter(expected_captions))).parent, "--json")[1]
    )
    assert scores["bleu"] == pytest.approx(100)
    assert scores["cider"] > 500
    assert str(model_directory.parent).encode() not in b"".join(map(Path.read_bytes, model_directory.glob("*.json")))


def test_auto_classes_support_beams_prompts_and_attention(model_directory, expected_captions):
    model, processor = (
        AutoModelForImageTextToText.from_pretrained(model_directory),
        AutoProcessor.from_pretrained(model_directory),
    )
    images = list(map(Image.open, expected_captions))
    inputs = processor(images=images, return_tensors="pt")
    for options in ({}, {"num_beams": 4, "use_cache": False}, {"num_beams": 1}):
        ids = model.generate(pixel_values=inputs["pixel_values"], **options)
        assert processor.batch_decode(ids, skip_special_tokens=True) == list(expected_captions.values())
    output = model.generate(**inputs, num_beams=1, output_attentions=True, return_dict_in_generate=True)
    assert output.cross_attentions[0][-1].shape == (20, 4, 1, 16)

    prompted = model.generate(**processor(images[:2], ["A ball", "A"], return_tensors="pt"))
    first, second = processor.batch_decode(prompted, skip_special_tokens=True)
    assert (first[:6], second) == ("A ball", list(expected_captions.values())[1])
    batch = processor(images[0], text_target=second, return_tensors="pt")
    score = s2s_hub.pipeline(model_directory).score(images[0], second)
    assert model(**batch).loss.item() == pytest.approx(-score / batch["labels"].shape[1], abs=1e-4)


def test_format_1_model_gives_released_outputs(captioner_directory, expected_captions):
    pipe, images = s2s_hub.pipeline(captioner_directory), list(expected_captions)[:2]
    assert pipe(images) == ["A green ball lies on black.", "A yellow ball lies on white."]
    captions = ["A red ball lies on white.", "A green ball lies on black."]
    assert pipe.score(images[0], captions) == pytest.approx([-29.257, -0.407], abs=1e-2)


def test_pipeline_accepts_every_image_type_and_names_invalid_files(model_directory, expected_captions, tmp_path):
    pipe, (path, caption) = s2s_hub.pipeline(model_directory), next(iter(expected_captions.items()))
    image_forms = [Path(path), Path(path).read_bytes(), Image.open(path), np.asarray(Image.open(path))]
    assert list(map(pipe, image_forms)) == [caption] * 4
    assert pipe([*image_forms, ""], batch_size=3) == [caption] * 4 + [""]
    assert pipe(path, candidates=sorted(set(expected_captions.values()))) == caption
    (tmp_path / "cut.png").write_bytes(image_forms[1][:120])
    (tmp_path / "text.jpg").write_text("not a picture")
    for name in ("cut.png", "text.jpg", "absent.jpg"):
        with pytest.raises(UserError, match=name):
            pipe([path, tmp_path / name])


def test_classic_recipe_learns_without_attention(train, expected_captions):
    pipe = s2s_hub.pipeline(train(settings=TINY | {"self_critical": 0}, recipe="classic", max_steps=250))
    assert not [name for name, _ in pipe.model.named_parameters() if "attention" in name]
    assert sum(map(str.__eq__, pipe(list(expected_captions)), expected_captions.values(), strict=True)) >= 18


def test_features_are_cached_by_content_and_backbone(train, dataset_directory, tmp_path, captured_logs):
    def count_extracted_images(name, **arguments):
        captured_logs.clear()
        train(name, settings={"mirror": False, "backbone": str(backbone)}, data=copy, **arguments)
        return sum(map(int, re.findall(r"features of (\d+) image", captured_logs.text)))

    backbone, copy = save_cnn(tmp_path / "cnn", seed=5), shutil.copytree(dataset_directory, tmp_path / "dataset")
    distinct_count = len(set(map(Path.read_bytes, (copy / "Images").iterdir())))
    assert count_extracted_images("first") == distinct_count
    assert count_extracted_images("again") == 0
    assert (tmp_path / "first/model.safetensors").read_bytes() == (tmp_path / "again/model.safetensors").read_bytes()
    image_path = copy / "Images" / "0-7.png"
    times = image_path.stat()
    Image.new("RGB", (48, 40), "purple").save(image_path)
    os.utime(image_path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert count_extracted_images("changed") == 1
    save_cnn(backbone, seed=6)
    assert count_extracted_images("other") >= distinct_count


def test_max_minutes_limits_feature_extraction(train, tmp_path, captured_logs):
    train(settings={"backbone": str(save_cnn(tmp_path / "cnn", seed=7))}, max_steps=None, max_minutes=1, started=-1e9)
    assert "There was time for" in captured_logs.text


@pytest.mark.parametrize("train_backbone", [False, True])
def test_backbone_weights_change_only_with_train_backbone(train, cnn_directory, train_backbone):
    saved = load_file(train(settings={"train_backbone": train_backbone}, max_steps=4) / "model.safetensors")
    original = load_file(cnn_directory / "model.safetensors")
    changed = {
        name.rpartition(".")[2] for name in original if not original[name].equal(saved[f"encoder.backbone.{name}"])
    }
    assert changed == ({"weight", "bias"} if train_backbone else set())


def test_fine_tuning_starts_from_base_model(train, model_directory, expected_captions):
    assert s2s_hub.pipeline(train(from_model=model_directory))(list(expected_captions)) == list(
        expected_captions.values()
    )


def test_self_critical_loss_raises_reference_probability(model_directory, expected_captions):
    pipe, path = s2s_hub.pipeline(model_directory), next(iter(expected_captions))
    reference = expected_captions[path].replace("lies", "is")
    criterion = SelfCriticalLoss(
        pipe.model, pipe.processor.tokenizer, [[caption] for caption in expected_captions.values()]
    )
    optimizer, original = torch.optim.Adam(pipe.model.decoder.parameters(), 0.003), pipe.score(path, reference)
    torch.manual_seed(0)
    for _ in range(15):
        optimizer.zero_grad()
        criterion(dict(pipe.processor([path] * 4, return_tensors="pt")), [[reference]] * 4, 10).backward()
        optimizer.step()
    assert pipe.score(path, reference) > original + 0.5
    assert pipe(path) == reference


def test_non_cnn_backbone_is_refused(train, tmp_path):
    config = ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    ViTModel(config).save_pretrained(tmp_path / "vit")
    ViTImageProcessorPil().save_pretrained(tmp_path / "vit")
    for name, message in ((tmp_path / "vit", "gives no grid"), ("nobody/nothing", "cannot be loaded")):
        with pytest.raises(UserError, match=message):
            train(settings={"backbone": str(name)})


def test_final_phase_keeps_recurrent_layers_in_training_mode_without_dropout(train):
    """cuDNN cannot differentiate a recurrent layer in evaluation mode."""

    def record_modes(module, inputs):
        if torch.is_grad_enabled() and isinstance(module, torch.nn.RNNBase | SequenceDropout):
            modes.append((isinstance(module, torch.nn.RNNBase), module.training))

    class ClearAfterFirstPhase(s2s_hub.TrainerCallback):
        def on_step_end(self, state):
            if not state.previous_snapshots:
                modes.clear()

    modes = []
    with torch.nn.modules.module.register_module_forward_pre_hook(record_modes):
        train(callbacks=[ClearAfterFirstPhase()])
    assert set(modes) == {(True, True), (False, False)}


def test_divergence_in_final_phase_preserves_existing_model(train):
    weights_path = train() / "model.safetensors"
    original = weights_path.read_bytes()
    with pytest.raises(UserError, match="is unchanged"):
        train(overwrite=True, max_steps=6, settings={"self_critical_rate": 1e30})
    assert weights_path.read_bytes() == original


def test_cnn_runs_once_for_each_image_in_evaluate_and_for_prepared_input(captioner_directory, tmp_path, monkeypatch):
    def extract_and_count(encoder, pixel_values, extract=GridEncoder.extract):
        image_counts.append(len(pixel_values))
        return extract(encoder, pixel_values)

    image_counts, images = [], draw_photos(tmp_path, 3, seed=99)
    monkeypatch.setattr(GridEncoder, "extract", extract_and_count)
    assert "loss" in s2s_hub.evaluate(captioner_directory, write_captions(tmp_path / "captions.txt", images))
    assert sum(image_counts) == 3

    task, model, processor, _ = load_model(captioner_directory)
    prepared = task.prepare_input(model, processor, tmp_path / images[0][0])
    [[prediction]] = task.predict(model, processor, [prepared])
    assert task.align(model, processor, prepared, prediction)
    assert sum(image_counts) == 4
    assert prediction.output == s2s_hub.pipeline(captioner_directory)(tmp_path / images[0][0])


def test_int8_features_match_original_features_and_are_cached_separately(captioner_directory, expected_captions):
    _, model, processor, _ = load_model(captioner_directory)
    variants = [ImageVariant(path, Path(path).stem, index % 2 == 1) for index, path in enumerate(expected_captions)]
    original, quantized = FeatureCache(model, processor, "fp32"), QuantizedFeatureCache(model, processor)
    assert quantized.is_accurate(variants)
    assert quantized.extract_missing(variants, math.inf) == list(range(len(variants)))
    assert original.find_missing(variants) == variants
    actual, expected = (
        np.stack([np.load(quantized.get_path(variant)) for variant in variants]),
        original.extract(variants),
    )
    assert np.abs(actual - expected).mean() < 0.05 * np.abs(expected).mean()


def test_export_gives_same_confidence(captioner_directory, expected_captions, tmp_path):
    directories = (captioner_directory, s2s_hub.export(captioner_directory, tmp_path))
    expected, actual = (
        [n_best[0].confidence for n_best in s2s_hub.pipeline(directory).predict(list(expected_captions)[:3])]
        for directory in directories
    )
    assert all(0.5 < confidence <= 1 for confidence in expected)
    assert actual == pytest.approx(expected, abs=1e-3)
