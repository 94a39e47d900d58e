"""The base class of task plugins."""

from typing import TYPE_CHECKING, Any

from s2s_hub.tasks.hooks import EvaluationHooks, ExportHooks, InferenceHooks, ModelCardHooks, TrainingHooks

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from s2s_hub.tasks.recipe import Recipe


class Task[ModelT = PreTrainedModel, ProcessorT = Any, RecipeT = Recipe](
    TrainingHooks[ModelT, ProcessorT, RecipeT],
    InferenceHooks[ModelT, ProcessorT],
    EvaluationHooks[ModelT, ProcessorT],
    ExportHooks[ModelT, ProcessorT],
    ModelCardHooks[ModelT],
):
    """A problem that a model can be trained for. Text-to-text tasks subclass `TextTask` instead.

    A task is stateless: what it derives from a corpus belongs in the model's config or in the processor.
    """

    def __init__(self, name: str, distribution: str) -> None:
        self.name, self.distribution = name, distribution
