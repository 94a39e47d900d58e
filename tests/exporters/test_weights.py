import numpy as np
import onnx
import pytest
import torch

from s2s_hub.backends.onnx_runtime import OnnxBackend
from s2s_hub.exporters.model_graphs import export_text_search
from s2s_hub.models import RecurrentSeq2SeqConfig, RecurrentSeq2SeqModel
from s2s_hub.tokenization.encoding import pad_to_array
from support.models import EOS, PAD

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")


@pytest.fixture(scope="module")
def model():
    """Its source embeddings, target embeddings and output layer are tied."""
    torch.manual_seed(0)
    model = RecurrentSeq2SeqModel(RecurrentSeq2SeqConfig(vocab_size=600, hidden_size=64)).eval()
    model.generation_config.max_length = 8
    return model


@pytest.fixture(scope="module", params=[False, True], ids=["fp32", "int8"])
def export(request, model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    for config in (model.config, model.generation_config):
        config.save_pretrained(directory)
    export_text_search(model, directory, int8=request.param)
    return directory, request.param


def count_initializer_bytes(graph):
    subgraphs = (attribute.g for node in graph.node for attribute in node.attribute)
    return sum(len(tensor.raw_data) for tensor in graph.initializer) + sum(map(count_initializer_bytes, subgraphs))


def test_each_weight_is_stored_once(model, export):
    directory, int8 = export
    bytes_per_parameter = count_initializer_bytes(onnx.load(directory / "model.onnx").graph) / model.num_parameters()
    assert 0.9 < bytes_per_parameter < 1.3 if int8 else 3.8 < bytes_per_parameter < 4.1


def test_scores_do_not_depend_on_the_batch(export):
    backend, rng = OnnxBackend(export[0]), np.random.default_rng(0)
    rows = [[*rng.integers(3, 600, length).tolist(), EOS] for length in range(1, 13)]
    batched = backend.generate({"input_ids": pad_to_array(rows, PAD)}, num_beams=2)
    alone = [backend.generate({"input_ids": np.array([row])}, num_beams=2) for row in rows]
    assert batched.scores == pytest.approx([result.scores[0] for result in alone], abs=1e-5)
