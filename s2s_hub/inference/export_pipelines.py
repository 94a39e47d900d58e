"""Pipelines that run an ONNX graph, and use the PyTorch model only for what the graph does not support."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from s2s_hub.backends.base import Backend
from s2s_hub.errors import UnsupportedByExportError
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.tasks.types import Prediction, Processor

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class ExportPipeline(Pipeline):
    """`model` is the export's backend. `load_original` loads the model that it was exported from, if that is known."""

    exported = True

    def __init__(self, export: LoadedModel[Backend], load_original: Callable[[], Pipeline] | None = None) -> None:
        super().__init__(export.task, export.model, export.processor)
        self._backend, self._load_original = export.model, load_original and cache(load_original)

    def _run(self, inputs: list[Any], n_best: int, options: dict[str, Any]) -> list[list[Prediction]]:
        graph_options = {name: value for name, value in options.items() if name != "seed"}  # The graph never samples.
        try:
            return self.task.predict(self._backend, self._processor, inputs, n_best, **graph_options)
        except UnsupportedByExportError:
            # Only the backend sees the final options, since a task consumes some and adds others. It raises before
            # it decodes anything.
            if self._load_original is None:
                raise
        return super()._run(inputs, n_best, options)

    def _get_torch_model(self, feature: str) -> tuple[PreTrainedModel, Processor]:
        if self._load_original is None:
            raise UnsupportedByExportError(feature)
        return self._load_original()._get_torch_model(feature)


class CachedExportPipeline(ExportPipeline):
    """A trained model that runs on its cached fp32 export, which gives the same outputs sooner.

    `model` and `processor` are the transformers objects. The caller may modify them, so reading either one moves all
    later calls to PyTorch.
    """

    exported = False
    _uses_graph = True

    @property
    def model(self) -> PreTrainedModel:
        self._uses_graph = False
        return self._get_torch_model("model")[0]

    @property
    def processor(self) -> Processor:
        self._uses_graph = False
        return self._get_torch_model("processor")[1]

    def _run(self, inputs: list[Any], n_best: int, options: dict[str, Any]) -> list[list[Prediction]]:
        return (ExportPipeline if self._uses_graph else Pipeline)._run(self, inputs, n_best, options)
