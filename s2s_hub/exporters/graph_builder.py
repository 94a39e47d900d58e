"""Builds one ONNX graph from traced PyTorch functions, with `Loop` and `If` nodes around them."""

import hashlib
import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from s2s_hub.exporters.weights import MIN_SHARED_SIZE

_OPSET = 18
_IR_VERSION = 9
_MODEL_VERSION = 2  # Before it, greedy search gave scores of 0.

type Transform = Callable[[onnx.ModelProto], onnx.ModelProto]


@dataclass(frozen=True)
class Value:
    """A tensor in the graph. `example` is the input with which its consumers are traced."""

    name: str
    example: Tensor

    def to_value_info(self, shape: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
        dtype = helper.np_dtype_to_tensor_dtype(self.example.numpy().dtype)
        return helper.make_tensor_value_info(self.name, dtype, [None] * self.example.ndim if shape is None else shape)


class GraphBuilder:
    """Arguments and results are nested tuples of `Value`s. `model` owns the weights that the functions use."""

    def __init__(self, model: nn.Module) -> None:
        self.model, self._ids = model, count()
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._input_defaults: list[onnx.TensorProto] = []
        self._constants_by_digest: dict[bytes, onnx.TensorProto] = {}

    def add_input(self, name: str, example: Tensor, shape: Sequence[int | str]) -> Value:
        self._inputs.append(Value(name, example).to_value_info(shape))
        return Value(name, example)

    def add_optional_scalar(self, name: str, default: float, example: float) -> Value:
        self._input_defaults.append(numpy_helper.from_array(torch.tensor(default).numpy(), name))
        return self.add_input(name, torch.tensor(example), [])

    def add_call(self, function: Callable[..., Any], *arguments: Any, transform: Transform | None = None) -> Any:
        """Trace `function`, apply `transform` to its graph, and inline the nodes."""
        inputs = _flatten_values(arguments)
        with torch.no_grad():
            examples = tree_map_only(Value, lambda value: value.example, arguments)
            results = tree_map_only(Tensor, self._create_value, function(*examples))
        outputs = _flatten_values(results)
        traced = _FunctionModule(self.model, function, arguments).export(inputs, len(outputs))
        graph = (transform(traced) if transform else traced).graph
        names = {f"in{index}": value.name for index, value in enumerate(inputs)} | {"": ""}
        names |= {f"out{index}": value.name for index, value in enumerate(outputs)}
        for tensor in graph.initializer:
            names[tensor.name] = self._intern_constant(tensor)
        prefix = f"{next(self._ids)}:"
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                constant = self._intern_constant(node.attribute[0].t)
                if node.output[0] not in names:
                    names[node.output[0]] = constant
                    continue
            for node_names in (node.input, node.output):
                node_names[:] = [names.setdefault(name, prefix + name) for name in node_names]
            node.name = node.output[0]
            self._nodes.append(node)
        return results

    def add_loop(
        self, step: Callable[[Any], Any], state: Any, condition: Callable[..., Tensor], *operands: Value
    ) -> Any:
        """Add a do-while loop: apply `step` to `state`, and repeat while `condition(result, *operands)` is true."""
        input_state = tree_map_only(Value, lambda value: self._create_value(value.example), state)
        counters = [self._create_value(torch.tensor(0)), self._create_value(torch.tensor(True))]
        with self._capture_nodes() as nodes:
            output_state = step(input_state)
            outputs = [self.add_call(condition, output_state, *operands), *_flatten_values(output_state)]
        inputs = [*counters, *_flatten_values(input_state)]

        # Nodes that read weights stay in the body too: ONNX Runtime prepacks a weight only if it is folded there.
        shared_names = {tensor.name for tensor in self._constants_by_digest.values() if _is_shared(tensor)}
        variant_names, body = {value.name for value in inputs} | shared_names, []
        output_names = {value.name for value in outputs}
        for node in nodes:  # Hoist loop-invariant nodes.
            if node.op_type == "Loop" or variant_names & set(node.input) or output_names & set(node.output):
                variant_names.update(node.output)
                body.append(node)
            else:
                self._nodes.append(node)
        initial_condition = self._intern_constant(numpy_helper.from_array(torch.tensor(True).numpy()))
        input_names = ["", initial_condition, *(value.name for value in _flatten_values(state))]
        return self._add_node("Loop", input_names, output_state, body=self._create_subgraph(body, inputs, outputs))

    def add_branch(self, condition: Value, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        branches = {}
        for name, build_branch in (("then_branch", if_true), ("else_branch", if_false)):
            with self._capture_nodes() as nodes:
                results = build_branch()
            branches[name] = self._create_subgraph(nodes, [], _flatten_values(results))
        return self._add_node("If", [condition.name], results, **branches)

    def build_model(self, **outputs: Value) -> onnx.ModelProto:
        self._nodes += [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
        output_infos = [Value(name, value.example).to_value_info() for name, value in outputs.items()]
        used_names = set(_iter_input_names(self._nodes))
        constants = [tensor for tensor in self._constants_by_digest.values() if tensor.name in used_names]
        graph = helper.make_graph(self._nodes, "search", self._inputs, output_infos, self._input_defaults + constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, model_version=_MODEL_VERSION, producer_name="s2s-hub"
        )

    def _create_value(self, example: Tensor) -> Value:
        return Value(f"value{next(self._ids)}", example.clone())

    def _intern_constant(self, tensor: onnx.TensorProto) -> str:
        """Return the name of the one initializer with the content of `tensor`."""
        constant = numpy_helper.from_array(numpy_helper.to_array(tensor))
        digest = hashlib.sha256(constant.SerializeToString()).digest()
        constant.name = f"constant{len(self._constants_by_digest)}"
        return self._constants_by_digest.setdefault(digest, constant).name

    def _add_node(self, op_type: str, input_names: list[str], result_template: Any, **attributes: Any) -> Any:
        results = tree_map_only(Value, lambda value: self._create_value(value.example), result_template)
        output_names = [value.name for value in _flatten_values(results)]
        self._nodes.append(helper.make_node(op_type, input_names, output_names, **attributes))
        return results

    def _create_subgraph(
        self, nodes: list[onnx.NodeProto], inputs: list[Value], outputs: list[Value]
    ) -> onnx.GraphProto:
        """Copy the small constants into the subgraph, where shape inference can read their values."""
        graph_name, initializers = f"part{next(self._ids)}", {}
        constants = {tensor.name: tensor for tensor in self._constants_by_digest.values() if not _is_shared(tensor)}
        for node in nodes:
            for index, name in enumerate(node.input):
                if name in constants:
                    node.input[index] = local_name = f"{graph_name}:{name}"
                    initializers[name] = numpy_helper.from_array(numpy_helper.to_array(constants[name]), local_name)
        input_infos, output_infos = ([value.to_value_info() for value in values] for values in (inputs, outputs))
        return helper.make_graph(nodes, graph_name, input_infos, output_infos, list(initializers.values()))

    @contextmanager
    def _capture_nodes(self) -> Iterator[list[onnx.NodeProto]]:
        outer_nodes, self._nodes = self._nodes, []
        yield self._nodes
        self._nodes = outer_nodes


class _FunctionModule(nn.Module):
    """Adapts a function of nested tuples to the flat tensors that `torch.onnx.export` takes."""

    def __init__(self, model: nn.Module, function: Callable[..., Any], arguments: Any) -> None:
        super().__init__()
        self.model, self.function, self.arguments = model, function, arguments

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        remaining = iter(tensors)
        results = self.function(*tree_map_only(Value, lambda _: next(remaining), self.arguments))
        return tuple(leaf.clone() for leaf in tree_leaves(results) if isinstance(leaf, Tensor))

    def export(self, inputs: list[Value], output_count: int) -> onnx.ModelProto:
        examples = {f"in{index}": value.example for index, value in enumerate(inputs)}
        axes = {name: {axis: f"{name}_{axis}" for axis in range(tensor.ndim)} for name, tensor in examples.items()}
        buffer: Any = io.BytesIO()
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                self.eval(),
                tuple(examples.values()),
                buffer,
                dynamo=False,  # The TorchScript exporter keeps an RNN over any length as one node.
                dynamic_axes=axes,
                opset_version=_OPSET,
                input_names=list(examples),
                output_names=[f"out{index}" for index in range(output_count)],
            )
        return onnx.load_from_string(buffer.getvalue())


def _is_shared(tensor: onnx.TensorProto) -> bool:
    return math.prod(tensor.dims) >= MIN_SHARED_SIZE


def _iter_input_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _iter_input_names(attribute.g.node)


def _flatten_values(tree: Any) -> list[Value]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Value)]
