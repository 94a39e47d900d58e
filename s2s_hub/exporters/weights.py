"""Rewrites how a traced graph stores and multiplies its weights.

Each weight matrix is stored as [outputs, inputs], so that all of its uses, such as a tied embedding and output layer,
refer to equal tensors. ONNX Runtime folds the nodes that derive other layouts when it loads the graph.
"""

from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

MIN_SHARED_SIZE = 256
"""The number of elements from which a constant is stored once, instead of in each subgraph that reads it."""
_STORAGE_LIMIT = 127
_MATMUL_LIMIT = 63  # 7 bits, because 8-bit products saturate on a processor without VNNI.
_MAX_TABLE_MAGNITUDE = 100  # Larger entries are masks, whose scale would round the rest of their row to 0.
_MAX_STANDARD_SCORE = 8  # A normalized feature is clipped beyond it.
_INTEGER_MATMUL = "MatMulIntegerToFloat"

type Operand = str | NDArray[Any]


class WeightRewriter:
    """A `Transform` of `GraphBuilder.add_call`.

    `is_tied` says that an embedding table is also the output layer, and `is_single_step` that each RNN runs one step.
    """

    def __init__(self, int8: bool, is_tied: bool = False, is_single_step: bool = False) -> None:
        self._table_limit = _MATMUL_LIMIT if is_tied else _STORAGE_LIMIT
        self.int8, self.is_single_step, self._ids = int8, is_single_step, count()

    def __call__(self, model: onnx.ModelProto) -> onnx.ModelProto:
        self._graph = model.graph
        inline_weight_aliases(model.graph)
        self._weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._bounds: dict[str, float] = {}
        nodes = list(onnx.GraphProto(node=model.graph.node).node)
        del model.graph.node[:]
        for node in nodes:
            self._propagate_bound(node)
            self._rewrite_node(node, list(map(self._get_large_weight, node.input)))
        return model

    def _get_large_weight(self, name: str) -> NDArray[Any] | None:
        weight = self._weights.get(name)
        return weight if weight is not None and weight.dtype == np.float32 and weight.size >= MIN_SHARED_SIZE else None

    def _propagate_bound(self, node: onnx.NodeProto) -> None:
        """Layer normalization has scaled each row already, so its output is quantized with a constant scale."""
        if node.op_type == "LayerNormalization" and all(name in self._weights for name in node.input[1:]):
            gain, *bias = (np.abs(self._weights[name]) for name in node.input[1:])
            self._bounds[node.output[0]] = float((_MAX_STANDARD_SCORE * gain + sum(bias)).max())
        elif node.op_type in ("Identity", "Reshape", "Transpose") and node.input[0] in self._bounds:
            self._bounds[node.output[0]] = self._bounds[node.input[0]]

    def _rewrite_node(self, node: onnx.NodeProto, weights: list[NDArray[Any] | None]) -> None:
        match node.op_type, weights:
            case "MatMul", [None, np.ndarray(ndim=2) as weight]:
                self._add_linear(node.input[0], weight.T, node.output[0])
                return
            case "Add", _ if self._fuse_bias(node):
                return
            case "LSTM", [_, np.ndarray() as first, np.ndarray() as second, *_] if self.int8 and self.is_single_step:
                self._add_lstm_cell(node, first[0], second[0])
                return
            case "LSTM" | "GRU" | "RNN", _:
                for index in (1, 2):  # The input and recurrent weights, each [1, outputs, inputs]
                    if (matrix := weights[index]) is not None and len(matrix) == 1:
                        node.input[index] = self._add("Reshape", self._store(matrix[0]), np.array(matrix.shape))
            case "Gather", [np.ndarray(ndim=2) as table, _] if np.abs(table).max() < _MAX_TABLE_MAGNITUDE:
                node.input[0] = self._store(table, self._table_limit)
        self._graph.node.append(node)

    def _store(self, weight: NDArray[Any], limit: int = _STORAGE_LIMIT) -> str:
        """Return the name of `weight` in fp32. With `int8`, only the file holds it in 8 bits."""
        if not self.int8:
            return self._add_constant(weight)
        quantized, scales = _quantize_rows(weight, limit)
        return self._add("Mul", self._add("Cast", quantized, to=TensorProto.FLOAT), scales[:, None])

    def _add_linear(self, inputs: str, weight: NDArray[Any], output: str | None = None) -> str:
        """With `int8`, no scale is shared between input rows, so that a row does not depend on its batch."""
        if not self.int8:
            return self._add("MatMul", inputs, self._add("Transpose", weight), output=output)
        if inputs in self._bounds:
            return self._add_integer_matmul(inputs, self._bounds[inputs], weight, output)
        row_scales = self._add("ReduceMax", self._add("Abs", inputs), np.array([-1]))
        # An all-zero row is quantized from NaN, to finite integers that its scale of 0 cancels.
        products = self._add_integer_matmul(self._add("Div", inputs, row_scales), 1, weight)
        return self._add("Mul", products, row_scales, output=output)

    def _add_integer_matmul(self, inputs: str, bound: float, weight: NDArray[Any], output: str | None = None) -> str:
        quantized_weight, weight_scales = _quantize_rows(weight, _MATMUL_LIMIT)
        scale, zero_point = np.array(bound / 127, np.float32), np.array(128, np.uint8)
        factors = self._add("QuantizeLinear", inputs, scale, zero_point), self._add("Transpose", quantized_weight)
        return self._add(
            _INTEGER_MATMUL, *factors, scale, weight_scales, zero_point, output=output, domain="com.microsoft"
        )

    def _fuse_bias(self, node: onnx.NodeProto) -> bool:
        """Merge the `Add` of a `Linear` layer, which torch emits as bias + product, into the preceding product."""
        previous, (bias, product) = self._graph.node[-1] if self._graph.node else node, node.input
        is_bias = bias in self._weights and self._weights[bias].ndim == 1 and self._weights[bias].size > 1
        if not (
            is_bias
            and previous.op_type == _INTEGER_MATMUL
            and previous.output[0] == product
            and len(previous.input) == 5
        ):
            return False
        previous.input.extend(["", bias])
        previous.output[0] = node.output[0]
        return True

    def _add_lstm_cell(self, node: onnx.NodeProto, input_weight: NDArray[Any], hidden_weight: NDArray[Any]) -> None:
        """Expand an `LSTM` node, because ONNX Runtime's quantized LSTM has one scale for the whole batch."""
        inputs, _, _, biases, _, hidden, cell = node.input
        sizes = np.array([3, 1]) * hidden_weight.shape[1]
        bias = self._add("ReduceSum", self._add("Reshape", biases, np.array([2, -1])), np.array([0]), keepdims=0)
        hidden_term = self._add_integer_matmul(hidden, 1, hidden_weight)  # The output of a tanh is within 1.
        self._graph.node[-1].input.extend(["", bias])
        gates, candidate = self._add_split(self._add("Add", self._add_linear(inputs, input_weight), hidden_term), sizes)
        input_gate, output_gate, forget_gate = self._add_split(self._add("Sigmoid", gates), sizes[[1, 1, 1]])
        update = self._add("Mul", input_gate, self._add("Tanh", candidate))
        cell = self._add("Add", self._add("Mul", forget_gate, cell), update, output=node.output[2])
        hidden = self._add("Mul", output_gate, self._add("Tanh", cell), output=node.output[1])
        self._add("Unsqueeze", hidden, np.array([0]), output=node.output[0])

    def _add_split(self, name: str, sizes: NDArray[Any]) -> list[str]:
        outputs = [self._create_name() for _ in sizes]
        self._graph.node.append(helper.make_node("Split", [name, self._add_constant(sizes)], outputs, axis=-1))
        return outputs

    def _add(self, op_type: str, *operands: Operand, output: str | None = None, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands]
        self._graph.node.append(helper.make_node(op_type, names, [output or self._create_name()], **attributes))
        return self._graph.node[-1].output[0]

    def _add_constant(self, array: NDArray[Any]) -> str:
        self._graph.initializer.append(numpy_helper.from_array(array, self._create_name()))
        return self._graph.initializer[-1].name

    def _create_name(self) -> str:
        return f"rewritten{next(self._ids)}"


def inline_weight_aliases(graph: onnx.GraphProto) -> None:
    """Replace the `Identity` nodes with which torch deduplicates equal weights by copies of those weights."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in weights]:
        graph.initializer.append(weights[node.input[0]])
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)


def _quantize_rows(weight: NDArray[Any], limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = (np.abs(weight).max(1).clip(min=1e-30) / limit).astype(np.float32)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales
