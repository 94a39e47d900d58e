"""The PyTorch backend."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.overrides import TorchFunctionMode
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel

from s2s_hub.backends.base import Backend, GeneratedSequences
from s2s_hub.errors import UserError, format_suggestion

_MAX_HYPOTHESES = 320
_MODEL_OPTIONS = ("decoder_attention_mask", "decoder_input_ids", "no_repeat_phrase_size", "tokenizer")
_RANDOM_FUNCTIONS = frozenset(
    {
        "bernoulli",
        "exponential_",
        "multinomial",
        "normal",
        "normal_",
        "rand",
        "rand_like",
        "randint",
        "randn",
        "randn_like",
        "randperm",
        "uniform_",
    }
)


class TorchBackend(Backend):
    def __init__(self, model: PreTrainedModel) -> None:
        self.model, self.config = model, model.config
        self.generation_config = getattr(model, "generation_config", None)

    @torch.inference_mode()
    def forward(self, **inputs: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.model(**self._to_tensors(inputs)).logits.float().cpu())

    def generate(self, inputs: Mapping[str, Any], **options: Any) -> GeneratedSequences:
        check_generation_options(options)
        sequences, scores = self.model.generate(**self._to_tensors(inputs), **options, with_scores=True)
        return GeneratedSequences(sequences.tolist(), None if scores is None else scores.tolist())

    def get_max_batch_size(self, input_count: int, beam_width: int) -> int:
        return _MAX_HYPOTHESES // beam_width

    def _to_tensors(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: torch.from_numpy(value).to(self.model.device) if isinstance(value, np.ndarray) else value
            for name, value in inputs.items()
        }


class SeededSampling(TorchFunctionMode):
    """A context in which this thread's random torch operations draw from private generators.

    Unlike `torch.manual_seed`, it is unaffected by other threads, and leaves the global state unchanged.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._get_generator = cache(lambda device: torch.Generator(device).manual_seed(seed))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.__name__ in _RANDOM_FUNCTIONS and kwargs.get("generator") is None:
            device = kwargs.get("device") or getattr(args[0] if args else None, "device", "cpu")
            kwargs = kwargs | {"generator": self._get_generator(torch.device(device))}
        return func(*args, **kwargs)


def check_generation_options(options: Iterable[str]) -> None:
    """Refuse a name that is not an option of `generate()`, which would ignore it."""
    known = _get_generation_option_names()
    for name in options:
        if name not in known:
            suggestion = format_suggestion(name, known, listing=False)
            raise UserError(f"This model has no option {name!r}. {suggestion}".rstrip())


@cache
def _get_generation_option_names() -> frozenset[str]:
    arguments = inspect.signature(GenerationMixin.generate).parameters.keys() - {"self", "inputs", "kwargs"}
    return frozenset({*vars(GenerationConfig()), *arguments, *_MODEL_OPTIONS})
