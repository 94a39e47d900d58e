import json
import shutil

import pytest

import s2s_hub
from s2s_hub import UserError
from s2s_hub.backends.onnx_runtime import find_unsupported_option
from support.paths import SAVED_DIRECTORY

SAVED_OPTIONS = {"num_beams": 3, "no_repeat_phrase_size": 3, "eos_token_id": 2, "transformers_version": "5.27.1"}


@pytest.mark.parametrize(
    ("saved", "options", "expected"),
    [
        ({}, {"max_new_tokens": 5, "repetition_penalty": 1.0, "no_repeat_phrase_size": 3, "streamer": None}, None),
        ({"do_sample": True, "top_k": 5}, {"do_sample": False}, None),
        ({"do_sample": True}, {}, "do_sample"),
        ({"repetition_penalty": 1.3}, {}, "repetition_penalty"),
        ({}, {"no_repeat_phrase_size": 0}, "no_repeat_phrase_size"),
        ({}, {"eos_token_id": 7}, "eos_token_id"),
    ],
)
def test_unsupported_option_is_found_in_the_call_or_the_saved_config(saved, options, expected):
    assert find_unsupported_option(SAVED_OPTIONS | saved, options) == expected


def update_generation_config(directory, **options):
    path = directory / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | options))


def test_export_honours_or_refuses_saved_generation_options(tmp_path):
    model_directory = shutil.copytree(SAVED_DIRECTORY / "seq2seq-1", tmp_path / "model")
    update_generation_config(model_directory, max_new_tokens=2)
    export_directory = s2s_hub.export(model_directory, tmp_path / "export")
    model = s2s_hub.pipeline(model_directory)
    input_ids = model.processor(["shimalo"], return_tensors="pt").input_ids
    expected = model.processor.decode(model.model.generate(input_ids)[0], skip_special_tokens=True)
    ((prediction,),) = s2s_hub.pipeline(export_directory).predict("shimalo")
    assert (prediction.output, prediction.cut_off) == (expected, True)

    update_generation_config(export_directory, repetition_penalty=2.0)
    with pytest.raises(UserError, match="does not support the option repetition_penalty"):
        s2s_hub.pipeline(export_directory)("shimalo")
    update_generation_config(model_directory, repetition_penalty=2.0)
    assert not s2s_hub.pipeline(model_directory, int8=True).exported
