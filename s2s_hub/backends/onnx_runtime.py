"""The ONNX Runtime backend, which runs an export without torch or transformers."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2s_hub.backends.base import Backend, GeneratedSequences
from s2s_hub.errors import UnsupportedByExportError, UserError
from s2s_hub.utils.hardware import get_cpu_count

GRAPH_NAME = "model.onnx"
_MAX_HYPOTHESES = 96  # A larger batch does not fit in one core's cache.
_OPTION_DTYPES = {
    "num_beams": np.int64,
    "num_return_sequences": np.int64,
    "max_length": np.int64,
    "length_penalty": np.float32,
}
_COMPILED_OPTIONS = frozenset(
    {
        "bos_token_id",
        "decoder_start_token_id",
        "eos_token_id",
        "no_repeat_phrase_size",
        "pad_token_id",
        "repeatable_token_ids",
    }
)
"""The saved values of these options are constants in the graph."""
_INERT_OPTIONS = frozenset({"_from_model_config", "temperature", "top_k", "top_p", "transformers_version", "use_cache"})
"""These have no effect on the output of greedy or beam search."""
_NEUTRAL_VALUES = {"min_length": 0, "min_new_tokens": 0, "no_repeat_ngram_size": 0, "repetition_penalty": 1.0}


def find_unsupported_option(saved_options: Mapping[str, Any], options: Mapping[str, Any]) -> str | None:
    """Return an option of the saved generation config or of the call that a graph cannot apply, if there is one."""
    return min(_resolve_options(saved_options, options).keys() - _OPTION_DTYPES.keys(), default=None)


def _resolve_options(saved_options: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the options as `generate()` does, and drop those that the graph needs no input for."""

    def has_effect(name: str, value: Any) -> bool:
        if name in _COMPILED_OPTIONS:
            return (value or None) != (saved_options.get(name) or None)
        return not (value is None or value is False or name in _INERT_OPTIONS or value == _NEUTRAL_VALUES.get(name))

    resolved = {name: value for name, value in {**saved_options, **options}.items() if has_effect(name, value)}
    if "max_new_tokens" in resolved:
        resolved["max_length"] = resolved.pop("max_new_tokens") + 1
    return resolved


def import_onnxruntime() -> ModuleType:
    try:
        return import_module("onnxruntime")
    except ImportError:
        raise UserError(
            "Exports and --int8 need onnxruntime, which has no build after Python 3.14. Use 3.14."
        ) from None


class OnnxBackend(Backend):
    """Each call uses one core, and `map_batches` runs one call on each core."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.worker_count = directory, get_cpu_count()
        self.config = self._read_config("config.json")
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # Shapes differ between decoding steps.
        self.session = onnxruntime.InferenceSession(directory / GRAPH_NAME, options, ["CPUExecutionProvider"])
        # A graph without a version, which ONNX Runtime reports as the largest integer, gives greedy search 0.
        self._scores_greedy_search = 2 <= self.session.get_modelmeta().version < 2**63 - 1
        if self.session.get_outputs()[0].name == "sequences":
            self.generation_config = self._read_config("generation_config.json", do_sample=False, num_beams=1)

    def forward(self, **inputs: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.session.run(None, inputs)[0])

    def generate(self, inputs: Mapping[str, Any], **options: Any) -> GeneratedSequences:
        if name := self.find_unsupported_option(options):
            raise UnsupportedByExportError(f"the option {name}")
        resolved = _resolve_options(vars(self.generation_config), options)
        graph_options = {name: np.array(value, _OPTION_DTYPES[name]) for name, value in resolved.items()}
        sequences, scores = self.session.run(None, {**inputs, **graph_options})
        has_scores = self._scores_greedy_search or resolved["num_beams"] > 1
        token_ids = sequences.reshape(-1, sequences.shape[2]).tolist()
        return GeneratedSequences(token_ids, scores.reshape(-1).tolist() if has_scores else None)

    def get_max_batch_size(self, input_count: int, beam_width: int) -> int:
        return min(math.ceil(_MAX_HYPOTHESES / beam_width), math.ceil(input_count / self.worker_count))

    def map_batches[T, R](self, function: Callable[[T], R], batches: Sequence[T]) -> list[R]:
        if len(batches) < 2:
            return super().map_batches(function, batches)
        with ThreadPoolExecutor(self.worker_count) as pool:
            return list(pool.map(function, batches, buffersize=2 * self.worker_count))

    def find_unsupported_option(self, options: Mapping[str, Any]) -> str | None:
        return find_unsupported_option(vars(self.generation_config), options)

    def _read_config(self, file_name: str, **defaults: Any) -> SimpleNamespace:
        return SimpleNamespace(**defaults | json.loads((self.directory / file_name).read_bytes()))
