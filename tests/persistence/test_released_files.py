"""Models and checkpoints that released versions wrote. The files in `tests/saved` are never regenerated."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import s2s_hub

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
CHECKPOINT_NAMES = sorted(path.name for path in SAVED_DIRECTORY.glob("checkpoint-*"))
WEIGHT_TOLERANCE = 1e-3  # Allows for rounding differences between processors.

AUTO_CLASS_NAMES = {
    "seq2seq-1": ("AutoModelForSeq2SeqLM", "AutoTokenizer"),
    "seq2seq-3": ("AutoModelForSeq2SeqLM", "AutoTokenizer"),
    "seq2seq-2": ("AutoModelForSeq2SeqLM", "AutoTokenizer"),
    "lm-1": ("AutoModelForCausalLM", "AutoTokenizer"),
    "classifier-1": ("AutoModelForSequenceClassification", "AutoTokenizer"),
    "captioner-1": ("AutoModelForImageTextToText", "AutoProcessor"),
    "forecaster-1": ("AutoModel", None),
}

# Runs both in this process and in one without s2s_hub.
COMPUTE_OUTPUTS_CODE = """
import torch, transformers
from PIL import Image

def compute_outputs(model_directory, model_class_name, processor_class_name, **options):
    model = getattr(transformers, model_class_name).from_pretrained(model_directory, **options)
    if processor_class_name is None:
        inputs = {"past_values": torch.arange(48.0)[None] % 12, "last_step": torch.tensor([200])}
        return model(**inputs).quantiles.flatten().tolist()
    processor = getattr(transformers, processor_class_name).from_pretrained(model_directory, **options)
    model_input = Image.new("RGB", (48, 40), "red") if processor_class_name == "AutoProcessor" else "cisha"
    inputs = processor(model_input, return_tensors="pt")
    if model.can_generate():
        return model.generate(**inputs, do_sample=False, max_new_tokens=8).flatten().tolist()
    return model(**inputs).logits.flatten().tolist()
"""
REMOTE_CODE_MAIN = """
import importlib.util, json, sys
assert importlib.util.find_spec("s2s_hub") is None
outputs = {name: compute_outputs(name, *names, trust_remote_code=True) for name, names in json.load(sys.stdin).items()}
print(json.dumps(outputs))
"""


@pytest.fixture
def measure_resume_error(tmp_path, monkeypatch):
    """Return a function that resumes a checkpoint and returns the largest difference from the expected weights."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # precision="auto" selects fp32, as for those weights.

    def measure_error(name, zeroed_key=None):
        monkeypatch.chdir(shutil.copytree(SAVED_DIRECTORY / name, tmp_path / name))
        if zeroed_key:
            zero_state_tensors(Path("local/checkpoint/state.safetensors"), zeroed_key)
        arguments = json.loads(Path("arguments.json").read_text())
        result = s2s_hub.train(**arguments, output=".", resume=True)
        actual, expected = load_file(result.output / "model.safetensors"), load_file("finished.safetensors")
        return max((actual[key] - expected[key]).abs().max().item() for key in expected)

    return measure_error


def zero_state_tensors(state_path, state_key):
    """Zero each tensor under `state_key`. The JSON header refers to a tensor as `{"$": tensor_name}`."""
    with safe_open(state_path, "pt") as state_file:
        metadata = state_file.metadata()
    tensors = {name: tensor.clone() for name, tensor in load_file(state_path).items()}
    subtree = json.dumps(json.loads(metadata["state"])[state_key])
    json.loads(subtree, object_hook=lambda node: tensors[node["$"]].zero_() if "$" in node else node)
    save_file(tensors, state_path, metadata)


@pytest.mark.parametrize("name", CHECKPOINT_NAMES)
def test_released_checkpoint_resumes_to_expected_weights(measure_resume_error, name):
    assert measure_resume_error(name) < WEIGHT_TOLERANCE


@pytest.mark.parametrize(
    ("name", "state_key"),
    [
        ("checkpoint-1", "optimizer"),
        ("checkpoint-captioning-1", "optimizer"),
        ("checkpoint-dialogue-1", "optimizer"),
        ("checkpoint-generation-1", "optimizer"),
        ("checkpoint-generation-1", "carried"),
    ],
)
def test_lost_checkpoint_state_exceeds_tolerance(measure_resume_error, name, state_key):
    assert measure_resume_error(name, zeroed_key=state_key) > 10 * WEIGHT_TOLERANCE


def test_resaved_models_load_as_remote_code_without_this_package(bare_python, tmp_path):
    namespace, expected = {}, {}
    exec(COMPUTE_OUTPUTS_CODE, namespace)
    for name, class_names in AUTO_CLASS_NAMES.items():
        expected[name] = namespace["compute_outputs"](SAVED_DIRECTORY / name, *class_names)
        for class_name in filter(None, class_names):
            getattr(transformers, class_name).from_pretrained(SAVED_DIRECTORY / name).save_pretrained(tmp_path / name)

    process = subprocess.run(
        [*bare_python, "-c", COMPUTE_OUTPUTS_CODE + REMOTE_CODE_MAIN],
        input=json.dumps(AUTO_CLASS_NAMES),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == {name: pytest.approx(values, abs=1e-5) for name, values in expected.items()}


def test_every_saved_model_is_checked():
    assert {path.parent.name for path in SAVED_DIRECTORY.glob("*/model.safetensors")} == AUTO_CLASS_NAMES.keys()
