"""The captioner: the recurrent decoder, attending over a CNN's grid of features (Xu et al., 2015)."""

import math
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoModel, Cache

from .configuration_recurrent import CaptionerConfig
from .encoder import EncoderOutput
from .layers import SequenceDropout, normalize_rms
from .modeling_encoder_decoder import EncoderDecoderBase


class GridEncoder(nn.Module):
    """The source's S positions are the cells of the grid, row by row. C is the CNN's number of channels."""

    main_input_name = "pixel_values"
    backbone_batch_size = 8  # The activations of a larger batch do not fit in a CPU's cache.

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__()
        self.grid_size = config.grid_size
        self.backbone = AutoModel.from_config(config.vision_config, trust_remote_code=False)
        self.dropout = SequenceDropout(config.feature_dropout)
        self.projection = nn.Linear(config.feature_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()  # Also when it is fine-tuned: the batches are too small for batch normalization.
        return self

    def extract(self, pixel_values: Tensor) -> Tensor:
        """Return the CNN's features, [B, S, C]. While the CNN is frozen, they can be cached for `forward`."""
        pixels = pixel_values.to(self.backbone.dtype, memory_format=torch.channels_last)
        maps = self.backbone(pixels).last_hidden_state  # [B, C, height, width]
        rows, columns = (maps.new_tensor(_create_pooling_matrix(int(size), self.grid_size)) for size in maps.shape[2:])
        return (rows @ maps @ columns.transpose(0, 1)).flatten(2).transpose(1, 2)

    def forward(
        self,
        pixel_values: Tensor | None = None,
        features: Tensor | None = None,
        output_attentions: bool | None = False,
        **unused: Any,
    ) -> EncoderOutput:
        if features is None:
            if pixel_values is None:
                raise ValueError("Pass `pixel_values`, as returned by the processor.")
            chunks = [pixel_values] if torch.is_grad_enabled() else pixel_values.split(self.backbone_batch_size)
            features = torch.cat([self.extract(chunk) for chunk in chunks])
        features = features.to(self.projection.weight.dtype)
        # One scale for the whole image preserves the relative magnitudes of its cells.
        features = normalize_rms(features, (1, 2))
        cells = self.projection(self.dropout(features)).to(features.dtype)
        states = self.norm(cells)
        return EncoderOutput(
            last_hidden_state=states,
            attentions=() if output_attentions else None,
            embeddings=states,
            mask=states.new_ones(states.shape[:2], dtype=torch.bool),
            summary=self.norm(cells.mean(1)),
        )


class CaptionerModel(EncoderDecoderBase):
    """A pretrained CNN and the recurrent decoder."""

    config: CaptionerConfig
    encoder: GridEncoder
    main_input_name = "pixel_values"
    input_modalities = ("image",)

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__(config, GridEncoder(config))
        self.post_init()

    def forward(
        self,
        pixel_values: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: EncoderOutput | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        image_index: Tensor | None = None,
        **options: Any,
    ) -> Any:
        """`image_index` gives the image of each row of `labels`, if an image has several captions.

        `options` are those of `decode`, and `features` instead of `pixel_values`.
        """
        if encoder_outputs is None:
            encoder_outputs = self.encoder(pixel_values, **options)
        source = encoder_outputs if image_index is None else encoder_outputs.select_rows(image_index)
        return self.decode(source, decoder_input_ids, decoder_attention_mask, cache, labels, **options)


def _create_pooling_matrix(input_size: int, max_output_size: int) -> list[list[float]]:
    """Return adaptive average pooling along one axis as a matrix, since ONNX has no such operator."""
    size = min(input_size, max_output_size)
    spans = (range(cell * input_size // size, math.ceil((cell + 1) * input_size / size)) for cell in range(size))
    return [[(index in span) / len(span) for index in range(input_size)] for span in spans]
