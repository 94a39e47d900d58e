import numpy as np
import pytest
import torch
from PIL import Image

from s2s_hub.exporters.model_graphs import build_attention_graph
from s2s_hub.exporters.web_graphs import build_resize_graph
from support.models import SOURCES, create_terminating_model

onnxruntime = pytest.importorskip("onnxruntime", reason="It has no build for this Python.")


def run_graph(graph, **inputs):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, inputs)[0]


@pytest.mark.parametrize("shape", ["copying", "tracking", "bahdanau", "transducer"])
def test_attention_graph_matches_teacher_forcing(shape):
    model = create_terminating_model(shape, 203)
    graph = build_attention_graph(model, int8=False)
    for targets in ([0], [0, *range(3, 20)]):
        inputs = {"input_ids": SOURCES[:1], "decoder_input_ids": torch.tensor([targets])}
        expected = torch.cat(model(**inputs, output_attentions=True).cross_attentions, 1).mean(1).detach()
        actual = run_graph(graph, **{name: tensor.numpy() for name, tensor in inputs.items()})
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("height", "width"), [(375, 500), (20, 90), (1, 1), (32, 32)])
def test_resize_graph_matches_pillow(height, width):
    rgba = np.random.default_rng(0).integers(0, 256, (height, width, 4), np.uint8)
    expected = Image.fromarray(rgba[..., :3]).resize((32, 32), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(run_graph(build_resize_graph(32), rgba=rgba[None])[0].astype(int), expected, atol=1)
