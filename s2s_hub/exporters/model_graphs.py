"""Writes the ONNX graph of each model class."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

from s2s_hub.backends.onnx_runtime import GRAPH_NAME
from s2s_hub.errors import UserError
from s2s_hub.exporters.graph_builder import GraphBuilder, Value
from s2s_hub.exporters.quantization import quantize_convolutions
from s2s_hub.exporters.search_graph import build_search_graph, create_model_calls
from s2s_hub.exporters.weights import WeightRewriter
from s2s_hub.models import CaptionerModel, CaptionProcessor, RecurrentForSequenceClassification, RecurrentSeq2SeqModel
from s2s_hub.models.decoder import LayerCache, RecurrentCache
from s2s_hub.models.encoder import EncoderOutput
from s2s_hub.models.modeling_encoder_decoder import EncoderDecoderBase

_CALIBRATION_IMAGE_COUNT = 8


def export_text_search(model: RecurrentSeq2SeqModel, directory: Path, int8: bool) -> None:
    """The graph's input is `input_ids` [B, S]."""
    builder = _create_search_builder(model)
    graph = build_search_graph(builder, model, model.encoder, _add_input_ids(builder), int8)
    onnx.save(graph, directory / GRAPH_NAME)


def export_image_search(model: CaptionerModel, processor: CaptionProcessor, directory: Path, int8: bool) -> None:
    """The graph's input is `pixels` [B, image_size, image_size, 3], of type uint8."""
    builder = _create_search_builder(model)
    features = _add_image_features(builder, model, processor, int8)
    graph = build_search_graph(builder, model, lambda features: model.encoder(features=features), features, int8)
    onnx.save(graph, directory / GRAPH_NAME)


def export_image_features(model: CaptionerModel, processor: CaptionProcessor, directory: Path) -> None:
    """Write the int8 CNN alone. Its input is that of `export_image_search`, and its output `features` [B, S, C]."""
    builder = GraphBuilder(model)
    features = _add_image_features(builder, model, processor, int8=True)
    onnx.save(builder.build_model(features=features), directory / GRAPH_NAME)


def export_classifier(model: RecurrentForSequenceClassification, directory: Path, int8: bool) -> None:
    """The graph's input is `input_ids` [B, S], and its output `logits` [B, labels]."""
    builder, transform = GraphBuilder(model), WeightRewriter(int8)
    logits = builder.add_call(lambda input_ids: model(input_ids).logits, _add_input_ids(builder), transform=transform)
    onnx.save(builder.build_model(logits=logits), directory / GRAPH_NAME)


def build_attention_graph(model: RecurrentSeq2SeqModel, int8: bool) -> onnx.ModelProto:
    """Map `input_ids` [B, S] and `decoder_input_ids` [B, T] to `attention` [B, T, S], the mean of layers and heads.

    It decodes one token at a time, as the search does: some decoders loop over T in Python, which a trace would fix.
    """

    def encode(input_ids: Tensor) -> tuple[Any, ...]:
        source = model.encoder(input_ids)
        states, memories = zip(*model.decoder.create_cache(source).entries, strict=True)
        return dict(source), memories, (states, torch.zeros_like(source.mask[:, None], dtype=torch.float))

    def decode_step(fields: dict[str, Tensor], memories: Any, token_ids: Tensor, loop_state: Any) -> Any:
        states, rows = loop_state  # `rows` starts with a placeholder.
        cache = RecurrentCache(list(map(LayerCache, states, memories, strict=True)), 0)
        decoded = model.decoder(token_ids[:, rows.shape[1] - 1, None], EncoderOutput(**fields), cache)
        rows = torch.cat([rows, torch.cat(decoded.attentions, 1).mean(1)], 1)
        return tuple(entry.state for entry in decoded.cache.entries), rows

    builder = GraphBuilder(model)
    add_model_call, add_step_call = create_model_calls(builder, model, int8)
    fields, memories, initial_state = add_model_call(encode, _add_input_ids(builder))
    token_ids = builder.add_input("decoder_input_ids", torch.tensor([[0, 4, 5]] * 2), ["batch", "target"])
    _, rows = builder.add_loop(
        partial(add_step_call, decode_step, fields, memories, token_ids),
        initial_state,
        lambda loop_state, token_ids: torch.as_tensor(loop_state[1].shape[1]) <= token_ids.shape[1],
        token_ids,
    )
    return builder.build_model(attention=builder.add_call(lambda rows: rows[:, 1:], rows))


def _add_image_features(builder: GraphBuilder, model: CaptionerModel, processor: CaptionProcessor, int8: bool) -> Value:
    size, normalize = processor.image_size, _create_pixel_normalizer(processor)
    pixels = builder.add_input("pixels", torch.zeros(2, size, size, 3, dtype=torch.uint8), ["batch", size, size, 3])
    calibration_inputs = map(normalize, _generate_calibration_images(size))
    transform = partial(quantize_convolutions, calibration_inputs=calibration_inputs) if int8 else None
    return builder.add_call(model.encoder.extract, builder.add_call(normalize, pixels), transform=transform)


def _add_input_ids(builder: GraphBuilder) -> Value:
    return builder.add_input("input_ids", torch.tensor([[3, 4, 5, 2], [3, 2, 1, 1]]), ["batch", "source"])


def _create_search_builder(model: EncoderDecoderBase) -> GraphBuilder:
    if not model.supports_fast_search:
        raise UserError(f"A {type(model).__name__} cannot be exported, because it has a decoding step of its own.")
    return GraphBuilder(model)


def _create_pixel_normalizer(processor: CaptionProcessor) -> Callable[[Tensor], Tensor]:
    """The processor's map from RGB is affine, so its outputs for black and the primary colours determine it."""
    probes = [Image.new("RGB", (2, 2), color) for color in ("#000", "#f00", "#0f0", "#00f")]
    outputs = torch.from_numpy(np.asarray(processor(probes)["pixel_values"])[:, :, 0, 0]).float()
    weight, bias = (outputs[1:] - outputs[0]) / 255, outputs[0]
    return lambda pixels: (pixels.float() @ weight + bias).permute(0, 3, 1, 2)


def _generate_calibration_images(size: int) -> Iterator[Tensor]:
    """Sample the dead leaves model (Lee et al., 2001), which has the statistics of photos and uses no user data."""
    rng = np.random.default_rng(0)
    for _ in range(_CALIBRATION_IMAGE_COUNT):
        image = Image.new("RGB", (size, size), "grey")
        draw = ImageDraw.Draw(image)
        for radius in sorted(size / 100 / rng.uniform(0.001, 1, 1000) ** 0.6, reverse=True):
            color = (rng.uniform(0, 255) + rng.normal(0, 35, 3)).clip(0, 255)
            draw.circle(tuple(rng.uniform(0, size, 2)), radius, tuple(color.astype(int)))
        yield torch.tensor(np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1)))))[None]
