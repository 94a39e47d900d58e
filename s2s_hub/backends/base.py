"""The interface between tasks and the two engines that run a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_pytorch = lazy_import("s2s_hub.backends.pytorch")


class GeneratedSequences(NamedTuple):
    token_ids: list[list[int]]
    """`num_return_sequences` consecutive rows for each input."""
    scores: list[float] | None


class Backend(ABC):
    """Runs one model on NumPy arrays."""

    config: Any
    generation_config: Any

    @abstractmethod
    def forward(self, **inputs: NDArray[Any]) -> NDArray[Any]:
        """Return the logits of a model that does not generate."""

    @abstractmethod
    def generate(self, inputs: Mapping[str, Any], **options: Any) -> GeneratedSequences:
        """`inputs` are the encoder's arguments, and `options` are those of transformers' `generate()`."""

    @abstractmethod
    def get_max_batch_size(self, input_count: int, beam_width: int) -> int:
        """Return the most efficient number of inputs for one call of `generate`."""

    def map_batches[T, R](self, function: Callable[[T], R], batches: Sequence[T]) -> list[R]:
        """Apply `function` to each batch, concurrently if one call does not use every core."""
        return list(map(function, batches))

    def find_unsupported_option(self, options: Mapping[str, Any]) -> str | None:
        """Return the name of an option that `generate` cannot apply, if there is one."""
        return None


def get_backend(model: PreTrainedModel | Backend) -> Backend:
    """Return the backend of the `model` argument of `Task.predict`."""
    return model if isinstance(model, Backend) else _pytorch.TorchBackend(model)
