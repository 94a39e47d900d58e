"""Static int8 quantization of a CNN, with ONNX Runtime's quantizer."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

import onnx
from torch import Tensor

from s2s_hub.exporters.weights import inline_weight_aliases
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from onnxruntime import quantization
else:
    quantization = lazy_import("onnxruntime.quantization")


def quantize_convolutions(model: onnx.ModelProto, calibration_inputs: Iterator[Tensor]) -> onnx.ModelProto:
    """Activation scales are fixed from `calibration_inputs`. With dynamic scales, a CNN is no faster than in fp32."""
    inline_weight_aliases(model.graph)
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    # Most of the error arises in the first layers, so the first tenth of the convolutions stay in fp32.
    convolution_indices = [index for index, node in enumerate(model.graph.node) if node.op_type == "Conv"] or [0]
    float_nodes = [node.name for node in model.graph.node[: convolution_indices[len(convolution_indices) // 10]]]
    feeds = ({model.graph.input[0].name: tensor.numpy()} for tensor in calibration_inputs)
    logging.disable(logging.WARNING)  # The quantizer logs recommendations to the root logger.
    try:
        with tempfile.TemporaryDirectory() as directory:
            quantization.quantize_static(
                model,
                path := Path(directory, "quantized.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                quant_format=quantization.QuantFormat.QOperator,
                activation_type=quantization.QuantType.QUInt8,
                op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool"],
                nodes_to_exclude=float_nodes,
                per_channel=True,
                reduce_range=True,  # 8-bit weights saturate on a processor without VNNI.
            )
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
