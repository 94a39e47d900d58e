"""The graphs that a browser runs. They hold no weights of their own, but refer to byte ranges of model.onnx."""

from pathlib import Path

import onnx
from onnx import external_data_helper, numpy_helper

from s2s_hub.backends.onnx_runtime import GRAPH_NAME
from s2s_hub.exporters.model_graphs import build_attention_graph
from s2s_hub.models import RecurrentSeq2SeqModel
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.tasks.types import Kind
from s2s_hub.utils.filesystem import write_json

_MIN_EXTERNAL_BYTES = 1024
_RESIZE_GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
resize (uint8[1, height, width, 4] rgba) => (uint8[1, SIZE, SIZE, 3] pixels)
<int64[4] sizes = {1, SIZE, SIZE, 4}, int64[3] channels = {0, 1, 2}>
{
    resized = Resize <mode = "cubic", cubic_coeff_a = -0.5, antialias = 1, exclude_outside = 1> (rgba, , , sizes)
    pixels = Gather <axis = 3> (resized, channels)
}
"""


def write_web_graphs(loaded: LoadedModel, directory: Path, int8: bool) -> None:
    """Write predict.onnx and defaults.json; and attention.onnx or resize.onnx, for a model that uses them."""
    content = (directory / GRAPH_NAME).read_bytes()
    model = onnx.load_from_string(content)
    # onnxruntime-web cannot feed an input that has an initializer, so those inputs become required.
    input_names = {value.name for value in model.graph.input}
    defaults = [tensor for tensor in model.graph.initializer if tensor.name in input_names]
    write_json(directory / "defaults.json", {tensor.name: numpy_helper.to_array(tensor).item() for tensor in defaults})
    for tensor in defaults:
        model.graph.initializer.remove(tensor)
    if loaded.task.input_kind == Kind.IMAGE:
        size = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
        onnx.save(build_resize_graph(size), directory / "resize.onnx")
    _save_with_shared_weights(model, content, directory / "predict.onnx")
    if isinstance(loaded.model, RecurrentSeq2SeqModel) and loaded.model.config.attention != "none":
        _save_with_shared_weights(build_attention_graph(loaded.model, int8), content, directory / "attention.onnx")


def build_resize_graph(size: int) -> onnx.ModelProto:
    """Pillow's bicubic resize, with which the model was trained. A canvas resamples differently in each browser."""
    return onnx.parser.parse_model(_RESIZE_GRAPH.replace("SIZE", str(size)))


def _save_with_shared_weights(model: onnx.ModelProto, shared_content: bytes, path: Path) -> None:
    for tensor in model.graph.initializer:
        data = tensor.raw_data
        if len(data) >= _MIN_EXTERNAL_BYTES and (offset := shared_content.find(data)) >= 0:
            external_data_helper.set_external_data(tensor, GRAPH_NAME, offset, len(data))
            tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
