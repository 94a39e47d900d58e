"""Adapts `Pipeline` to `transformers.pipeline("s2s-hub", model=...)`. Importing this module registers it."""

from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForImageTextToText, AutoModelForSeq2SeqLM, PreTrainedModel, pipelines

from s2s_hub.errors import UserError
from s2s_hub.tasks import registry
from s2s_hub.tasks.types import Prediction, StrPath
from s2s_hub.utils.lazy_imports import lazy_import

# This module is imported by a hook on `transformers.pipelines`, possibly while these two are being imported.
_pipelines = lazy_import("s2s_hub.inference.pipelines")
_loading = lazy_import("s2s_hub.persistence.loading")

_OUTPUT_KEYS = {"translation": "translation_text", "summarization": "summary_text", "text-classification": "label"}


class TransformersPipeline(pipelines.Pipeline):
    """Returns the format of the translation, summarization and image-to-text pipelines of transformers 4."""

    _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, model: PreTrainedModel, **options: Any) -> None:
        super().__init__(model, **options)
        if not getattr(model.config, "task", None):
            raise UserError(f"{model.name_or_path} was not trained by s2s-hub: its config names no task.")
        if (processor := self.processor or self.tokenizer) is None:
            raise UserError("The model's tokenizer or processor could not be loaded. Pass it to `pipeline()`.")
        task = registry.load_task(model.config.task, model.config.task_distribution)
        self.inner = _pipelines.Pipeline(task, model, processor)

    def __call__(self, inputs: Any, **options: Any) -> list[Any]:
        # All inputs are passed as a single item, so that the inner pipeline can batch them by length.
        is_one_input = self.inner.task.is_one_input(inputs)
        options = {"batch_size": self._batch_size, **self._forward_params, **options}
        results: list[Any] = self.run_single([inputs] if is_one_input else inputs, {}, options, {})
        is_flat = self.inner.task.hub_tag != "image-to-text" and options.get("num_return_sequences", 1) == 1
        return results[0] if is_one_input else [records[0] for records in results] if is_flat else results

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], ...]:
        return {}, options, {}

    def preprocess(self, input_: Any) -> list[Any]:
        return list(input_)

    def _forward(self, inputs: list[Any], generate_kwargs: Any = None, **options: Any) -> list[list[Prediction]]:
        options |= generate_kwargs or {}
        return list(self.inner.predict(inputs, options.pop("num_return_sequences", 1), **options))

    def postprocess(self, predictions: Sequence[Sequence[Prediction]]) -> list[list[dict[str, Any]]]:
        key = _OUTPUT_KEYS.get(self.inner.task.hub_tag, "generated_text")
        return [[{key: prediction.output} for prediction in n_best_list] for n_best_list in predictions]

    def save_pretrained(self, save_directory: StrPath, **options: Any) -> None:
        # The inherited method would record this class as remote code, and loading would need trust_remote_code.
        _loading.save_model(self.model, self.inner.processor, save_directory, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        self.model.push_to_hub(repo_id, **options)
        return self.inner.processor.push_to_hub(repo_id, **options)


pipelines.PIPELINE_REGISTRY.register_pipeline(
    "s2s-hub", TransformersPipeline, (AutoModelForSeq2SeqLM, AutoModelForImageTextToText), type="multimodal"
)
