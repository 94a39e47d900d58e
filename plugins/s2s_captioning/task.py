"""The captioning task. A row is an image with all of its captions."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from s2s_captioning.images import ImageFeatures, open_image
from s2s_hub import Alignment, Budget, Corpus, DataSource, FinalPhase, Kind, Prediction, Split, Task, toolkit
from s2s_hub.toolkit import (
    Backend,
    ExportedTokenizer,
    OnnxBackend,
    SequenceGenerator,
    check_tokenizer_matches,
    deferred,
    lazy_import,
)

if TYPE_CHECKING:
    from datasets import Dataset
    from torch import Tensor
    from transformers import TokenizersBackend

    from s2s_captioning import data, features, training
    from s2s_captioning.recipe import CaptionRecipe
    from s2s_hub import models
    from s2s_hub.models import CaptionerModel, CaptionProcessor
else:
    data = lazy_import("s2s_captioning.data")
    features = lazy_import("s2s_captioning.features")
    training = lazy_import("s2s_captioning.training")
    models = lazy_import("s2s_hub.models")


class ExportedCaptionProcessor:
    """The subset of `CaptionProcessor` that inference uses. The graph normalizes the pixels itself."""

    max_batch_size = 4  # The graph runs the CNN on the whole batch, whose activations must fit in one core's cache.

    def __init__(self, export_directory: Path, image_size: int) -> None:
        self.tokenizer, self.image_size = ExportedTokenizer(export_directory), image_size

    def __call__(self, images: Sequence[Image.Image], return_tensors: str) -> dict[str, NDArray[np.uint8]]:
        return {"pixels": np.stack([np.asarray(image) for image in images])}


class Captioning(Task["CaptionerModel", "CaptionProcessor", "CaptionRecipe"]):
    input_kind, output_kind = Kind.IMAGE, Kind.TEXT
    metrics = ("cider", "caption_bleu")
    recipe_class = deferred("s2s_captioning.recipe:CaptionRecipe")
    hub_tag = "image-to-text"
    description = "a photo to its caption"

    def read(self, source: DataSource) -> Corpus:
        return data.read_captions(source)

    def hold_out(self, corpus: Corpus, recipe: CaptionRecipe, seed: int) -> tuple[Corpus, Corpus]:
        return toolkit.hold_out_by_source(corpus, recipe.valid_rows, seed, column="digest")

    def augment(self, corpus: Corpus, recipe: CaptionRecipe, seed: int) -> Corpus:
        return training.add_mirrored_images(corpus, recipe, seed)

    def build_processor(self, corpus: Corpus, recipe: CaptionRecipe) -> CaptionProcessor:
        return training.build_processor(corpus, recipe)

    def encode(self, corpus: Corpus, processor: CaptionProcessor) -> Dataset:
        return training.encode_captions(corpus, processor)

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: CaptionProcessor,
        recipe: CaptionRecipe,
        budget: Budget,
        base_model: CaptionerModel | None = None,
    ) -> tuple[CaptionerModel, CaptionRecipe]:
        return training.build_model(encoded, processor, recipe, budget, base_model)

    def precompute(
        self,
        train: Split,
        valid: Split,
        model: CaptionerModel,
        processor: CaptionProcessor,
        recipe: CaptionRecipe,
        budget: Budget,
    ) -> tuple[Split, Split]:
        if recipe.train_backbone:
            return train, valid
        return training.precompute_features(train, valid, model, processor, recipe, budget)

    def collate(self, batch: Mapping[str, list[Any]], processor: CaptionProcessor) -> dict[str, Any]:
        return training.collate_batch(batch, processor)

    def final_phase(
        self, train: Split, model: CaptionerModel, processor: CaptionProcessor, recipe: CaptionRecipe
    ) -> FinalPhase | None:
        return training.create_self_critical_phase(train, model, processor, recipe) if recipe.self_critical else None

    def is_one_input(self, value: Any) -> bool:
        return super().is_one_input(value) or isinstance(value, Image.Image) or getattr(value, "ndim", 0) in (2, 3)

    def load(self, model_directory: Path) -> tuple[CaptionerModel, CaptionProcessor]:
        model = models.CaptionerModel.from_pretrained(model_directory)
        processor = models.CaptionProcessor.from_pretrained(model_directory, trust_remote_code=False)
        check_tokenizer_matches(model.config.vocab_size, len(processor.tokenizer), model_directory)
        return model, processor

    def prepare_input(self, model: CaptionerModel, processor: CaptionProcessor, model_input: Any) -> ImageFeatures:
        return features.extract_features(model, processor, model_input)

    def predict(
        self,
        model: CaptionerModel | Backend,
        processor: CaptionProcessor,
        inputs: Sequence[Any],
        n_best: int = 1,
        batch_size: int | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        generator = SequenceGenerator(model, processor.tokenizer, n_best, **options)
        images = {index: image for index, image in enumerate(inputs) if not isinstance(image, str) or image.strip()}

        def caption_batch(batch: Sequence[Any]) -> list[list[Prediction]]:
            if isinstance(batch[0], ImageFeatures):
                return generator(
                    encoder_outputs=features.encode_images(cast("CaptionerModel", model), processor, batch)
                )
            opened = [open_image(image, processor.image_size) for image in batch]
            return generator(**processor(opened, return_tensors="np"))

        backend = generator.backend
        max_batch_size = min(processor.max_batch_size, backend.get_max_batch_size(len(inputs), generator.beam_width))
        batches = list(batched(images.values(), batch_size or max_batch_size or 1, strict=False))
        predictions = dict(zip(images, chain.from_iterable(backend.map_batches(caption_batch, batches)), strict=True))
        return [predictions.get(index, [Prediction("")]) for index in range(len(inputs))]

    def score(
        self, model: CaptionerModel, processor: CaptionProcessor, inputs: Sequence[Any], outputs: Sequence[str]
    ) -> list[float]:
        pairs = zip(inputs, outputs, strict=True)
        return [self.ranker(model, processor, [caption])(image)[0] for image, caption in pairs]

    def ranker(
        self, model: CaptionerModel, processor: CaptionProcessor, candidates: Sequence[str]
    ) -> Callable[[Any], list[float]]:
        targets = toolkit.encode_bounded(processor.tokenizer, candidates)

        def score_candidates(image: Any) -> list[float]:
            return toolkit.score_targets(model, features.encode_images(model, processor, [image]), targets).tolist()

        return score_candidates

    def align(
        self, model: CaptionerModel, processor: CaptionProcessor, model_input: Any, prediction: Prediction
    ) -> list[Alignment]:
        if model.config.attention == "none" or not prediction.output.strip():
            return []
        source = features.encode_images(model, processor, [model_input])
        words, weights = toolkit.compute_attention_weights(
            model, processor.tokenizer, prediction.output, whole_words=True, encoder_outputs=source
        )
        return [Alignment(words, weights.tolist())]

    def prepare_split(self, split: Split, model: CaptionerModel, processor: CaptionProcessor) -> Split:
        return training.precompute_test_features(split, model, processor)

    def export(self, model: CaptionerModel, processor: CaptionProcessor, export_directory: Path, int8: bool) -> None:
        toolkit.export_image_search(model, processor, export_directory, int8)

    def load_exported(self, export_directory: Path) -> tuple[OnnxBackend, ExportedCaptionProcessor]:
        backend = OnnxBackend(export_directory)
        processor = ExportedCaptionProcessor(export_directory, image_size=backend.session.get_inputs()[0].shape[1])
        check_tokenizer_matches(backend.config.vocab_size, len(processor.tokenizer), export_directory)
        return backend, processor

    def embeddings(
        self, model: CaptionerModel, processor: CaptionProcessor
    ) -> dict[str, tuple[Tensor, TokenizersBackend]]:
        return {"target": (model.decoder.embedding.weight, processor.tokenizer)}

    def describe(self, model: CaptionerModel) -> str:
        return f"A pretrained CNN ({model.encoder.backbone.config.model_type}) and {model.config.describe_decoder()}"

    def get_card_metadata(self, model: CaptionerModel) -> dict[str, Any]:
        backbone_id = (model.config.task_options or {}).get("backbone_id")
        return {"base_model": backbone_id} if backbone_id else {}

    def requirements(self, model: CaptionerModel) -> list[str]:
        return ["pillow", "timm"] if model.encoder.backbone.config.model_type == "timm_wrapper" else ["pillow"]
