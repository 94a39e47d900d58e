"""The training hooks of the captioning task."""

import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch
from accelerate.utils import send_to_device
from datasets import Dataset

from s2s_captioning.backbone import load_backbone, load_image_processor
from s2s_captioning.features import FeatureCache, ImageVariant, QuantizedFeatureCache, load_pixel_values, stack_features
from s2s_captioning.images import ImageFeatures
from s2s_captioning.recipe import CaptionRecipe
from s2s_captioning.self_critical import SelfCriticalLoss
from s2s_hub import Budget, Corpus, FinalPhase, Split, UserError
from s2s_hub.models import IGNORE_INDEX, CaptionerConfig, CaptionerModel, CaptionProcessor
from s2s_hub.toolkit import (
    create_dataset,
    encode_texts,
    initialize_decoder,
    logger,
    pad_to_tensor,
    select_split_rows,
    train_target_tokenizer,
)

_MIN_TOKENS_PER_IMAGE = 64  # Limits the images in a batch, and so the CNN's memory, when captions are short.
_MAX_COUNTED_CAPTIONS = 5
_MIN_INT8_IMAGES = 300  # For fewer, quantizing the CNN takes longer than it saves.
_DECODER_FLOPS_FRACTION = 0.6  # Feature extraction takes the rest.
_LEFT_OR_RIGHT = re.compile(
    r"\b(?:left|right|links|rechts|gauche|droite|izquierd|derech|sinistr|destr|esquerd|direit)|[左右]", re.I
)


def add_mirrored_images(corpus: Corpus, recipe: CaptionRecipe, seed: int) -> Corpus:
    """Return the shuffled rows, followed by a mirrored copy of each row whose captions mention no left or right."""
    table = corpus.rows.with_format("arrow")[:]
    order = random.Random(seed).sample(range(len(table)), len(table))
    mentions_side = [bool(_LEFT_OR_RIGHT.search(" ".join(captions))) for captions in corpus.references]
    should_mirror = sum(mentions_side) < len(mentions_side) / 10 if recipe.mirror is None else recipe.mirror
    mirrored_indices = [index for index in order if should_mirror and not mentions_side[index]]
    flags = pa.array([False] * len(order) + [True] * len(mirrored_indices))
    return replace(corpus, rows=create_dataset(table.take(order + mirrored_indices).append_column("mirrored", flags)))


def build_processor(corpus: Corpus, recipe: CaptionRecipe) -> CaptionProcessor:
    image_processor, image_size = load_image_processor(recipe.backbone)
    captions_by_image = dict(zip(corpus.rows["source"][:], corpus.references, strict=True))
    texts = [caption for captions in captions_by_image.values() for caption in captions]
    tokenizer = train_target_tokenizer(texts, recipe.target_units, recipe.vocab_size)
    logger.info(f"Vocabulary: {len(tokenizer):,} tokens.")
    return CaptionProcessor(image_processor, tokenizer, recipe.image_size or image_size)


def encode_captions(corpus: Corpus, processor: CaptionProcessor) -> Dataset:
    references = corpus.references
    token_ids = iter(encode_texts(processor.tokenizer, [caption for captions in references for caption in captions]))
    labels = [list(islice(token_ids, len(captions))) for captions in references]
    lengths = [min(len(captions), _MAX_COUNTED_CAPTIONS) * max(map(len, captions)) for captions in labels]
    table = corpus.rows.with_format("arrow")[:]
    return create_dataset(
        {
            **{column: table[column] for column in ("source", "digest", "references")},
            "mirrored": table["mirrored"] if "mirrored" in table.column_names else [False] * len(table),
            "labels": labels,
            "length": [max(_MIN_TOKENS_PER_IMAGE, length) for length in lengths],
            "weight": [sum(map(len, captions)) for captions in labels],
        }
    )


def build_model(
    encoded: Dataset,
    processor: CaptionProcessor,
    recipe: CaptionRecipe,
    budget: Budget,
    base_model: CaptionerModel | None,
) -> tuple[CaptionerModel, CaptionRecipe]:
    if base_model is None:
        backbone, channel_count = load_backbone(recipe.backbone, processor.image_size)
        task_options = {"backbone_id": recipe.backbone}
        if Path(recipe.backbone).is_dir():  # A shared model must hold no local path.
            recipe, task_options = recipe.model_copy(update={"backbone": Path(recipe.backbone).resolve().name}), {}
    else:
        backbone, channel_count = base_model.encoder.backbone, base_model.config.feature_size
        task_options = dict(base_model.config.task_options or {})
        recipe = recipe.inherit_from(base_model.config).model_copy(update={"backbone": backbone.config.model_type})
    table, vocab_size = encoded.with_format("arrow")[:], len(processor.tokenizer)
    token_count = pc.sum(table.filter(pc.invert(table["mirrored"]))["length"]).as_py()
    first_phase_budget = replace(budget, flops=budget.flops * _DECODER_FLOPS_FRACTION * (1 - recipe.self_critical))
    recipe = recipe.with_defaults(learning_rate=0.002).resolve_defaults(token_count, vocab_size, first_phase_budget)
    config = CaptionerConfig(
        vision_config=backbone.config,
        vocab_size=vocab_size,
        feature_size=channel_count,
        task_options=task_options,
        **recipe.get_config_values(CaptionerConfig),
    )
    model = CaptionerModel(config)
    model.encoder.backbone.load_state_dict(backbone.state_dict())
    model.encoder.backbone.requires_grad_(recipe.train_backbone)
    initialize_decoder(model, processor.tokenizer, pc.list_flatten(table["labels"]), recipe, base_model)
    return model, recipe


def precompute_features(
    train: Split,
    valid: Split,
    model: CaptionerModel,
    processor: CaptionProcessor,
    recipe: CaptionRecipe,
    budget: Budget,
) -> tuple[Split, Split]:
    """Extraction is limited to fractions of the remaining time. Images that it does not reach are not used."""
    cache, start_time = FeatureCache(model, processor, "bf16" if budget.bf16 else "fp32"), time.monotonic()
    seconds_left = math.inf if budget.deadline is None else budget.deadline - start_time
    valid = attach_features(valid, cache, start_time + 0.1 * seconds_left)  # Never int8: these rows give the scores.
    originals = [variant for variant in _get_variants(train) if not variant.is_mirrored]
    if recipe.int8_features and model.device.type == "cpu" and len(originals) >= _MIN_INT8_IMAGES:
        quantized_cache = QuantizedFeatureCache(model, processor)
        if not quantized_cache.find_missing(originals) or quantized_cache.is_accurate(originals[:4]):
            cache = quantized_cache
    if (count := len(cache.extract_missing(originals, start_time + 0.6 * seconds_left))) < len(originals):
        logger.warning(f"There was time for {count:,} of {len(originals):,} images. A further run would add to them.")
    return attach_features(train, cache, start_time + 0.3 * seconds_left), valid


def precompute_test_features(split: Split, model: CaptionerModel, processor: CaptionProcessor) -> Split:
    try:
        return attach_features(split, FeatureCache(model, processor, "fp32"), math.inf)
    except UserError, OSError:  # Without a writable cache, the CNN runs for the outputs and again for the loss.
        return split


def attach_features(split: Split, cache: FeatureCache, deadline: float) -> Split:
    """Return the rows of `split` whose features are cached by `deadline`, with those features as their inputs."""
    variants = _get_variants(split)
    indices = cache.extract_missing(variants, deadline)
    paths, split = [str(cache.get_path(variants[index])) for index in indices], select_split_rows(split, indices)
    return Split(split.corpus, split.encoded.add_column("features", paths), list(map(ImageFeatures, paths)))


def collate_batch(batch: Mapping[str, list[Any]], processor: CaptionProcessor) -> dict[str, Any]:
    image_index = torch.tensor([index for index, captions in enumerate(batch["labels"]) for _ in captions])
    labels = pad_to_tensor([caption for captions in batch["labels"] for caption in captions], IGNORE_INDEX)
    return _load_encoder_inputs(batch, processor) | {"image_index": image_index, "labels": labels, "loss_only": True}


def create_self_critical_phase(
    train: Split, model: CaptionerModel, processor: CaptionProcessor, recipe: CaptionRecipe
) -> FinalPhase:
    captions_by_image = dict(zip(train.encoded["source"][:], train.encoded["references"][:], strict=True))
    criterion = SelfCriticalLoss(model, processor.tokenizer, list(captions_by_image.values()))

    def compute_loss(batch: Mapping[str, list[Any]]) -> torch.Tensor:
        model.eval()  # With dropout, the sampling pass and the gradient pass would use different networks.
        for module in model.modules():
            if isinstance(module, torch.nn.RNNBase):
                module.train()  # cuDNN has no backward pass in evaluation mode. These layers have no dropout.
        max_length = max(len(caption) for captions in batch["labels"] for caption in captions) + 2
        inputs = send_to_device(_load_encoder_inputs(batch, processor), model.device)
        return criterion(inputs, batch["references"], max_length)

    name = "self-critical training, whose loss is the negative CIDEr of sampled captions"
    return FinalPhase(name, recipe.self_critical, recipe.self_critical_rate, compute_loss)


def _get_variants(split: Split) -> list[ImageVariant]:
    return list(map(ImageVariant, *(split.encoded[name][:] for name in ("source", "digest", "mirrored")), strict=True))


def _load_encoder_inputs(batch: Mapping[str, list[Any]], processor: CaptionProcessor) -> dict[str, Any]:
    if "features" in batch:
        return {"features": stack_features(map(ImageFeatures, batch["features"]))}
    return {"pixel_values": load_pixel_values(processor, batch["source"], batch["mirrored"])}
