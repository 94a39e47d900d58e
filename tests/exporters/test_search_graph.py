import pytest
import torch

from s2s_hub.backends.onnx_runtime import OnnxBackend
from s2s_hub.exporters.model_graphs import export_text_search
from s2s_hub.tokenization.encoding import pad_to_array
from support.models import EOS, PAD, create_terminating_model

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")


@pytest.mark.parametrize(
    "shape",
    ["default", "copying", "tracking", "bahdanau", "context-only", "plain-rnn", "one-way-gru", "copying-transducer"],
)
def test_graph_matches_generate_for_each_architecture(shape, tmp_path, monkeypatch):
    model = create_terminating_model(shape, 203)
    monkeypatch.setattr(model.generation_config, "no_repeat_phrase_size", 2 * (shape == "copying"), raising=False)
    for config in (model.config, model.generation_config):
        config.save_pretrained(tmp_path)
    export_text_search(model, tmp_path, int8=False)
    backend = OnnxBackend(tmp_path)
    for rows in ([[EOS]], [[5, EOS], [*range(3, 14), EOS], [9, 9, 4, EOS], [7] * 30 + [EOS], [6, 8, EOS]]):
        for options in ({}, {"num_beams": 2, "max_new_tokens": 20}, {"num_beams": 5, "num_return_sequences": 4}):
            sources = pad_to_array(rows, PAD)
            token_ids, scores = backend.generate({"input_ids": sources}, **options)
            expected, expected_scores = model.generate(torch.tensor(sources), **options, with_scores=True)
            actual = torch.tensor(token_ids)
            assert actual[:, : expected.shape[1]].tolist() == expected.tolist()
            assert (actual[:, expected.shape[1] :] == PAD).all()
            assert scores == pytest.approx(expected_scores.tolist(), abs=1e-3)
