"""The captioner's processor."""

from typing import Any

from transformers import BatchFeature, ProcessorMixin

from .hub_mixin import PrivateByDefault
from .image_utils import read_image
from .loss import IGNORE_INDEX


class CaptionProcessor(PrivateByDefault, ProcessorMixin):
    """`image_processor` is the CNN's own, and only normalizes."""

    max_batch_size = 64  # For prediction.

    def __init__(self, image_processor: Any, tokenizer: Any, image_size: int = 224, **kwargs: Any) -> None:
        super().__init__(image_processor, tokenizer, **kwargs)
        self.image_size = image_size

    def __call__(
        self, images: Any = None, text: Any = None, text_target: Any = None, return_tensors: str | None = None
    ) -> BatchFeature:
        """`text` is the prefix of each caption, for `generate()`. `text_target` gives `labels`, for training."""
        data = {}
        if images is not None:
            is_batch = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4
            resized = [read_image(image, self.image_size) for image in (images if is_batch else [images])]
            data["pixel_values"] = self.image_processor(resized, return_tensors=return_tensors)["pixel_values"]
        if text is not None:
            rows = self.tokenizer([text] if isinstance(text, str) else text, add_special_tokens=False)["input_ids"]
            prompts = {"input_ids": [[self.tokenizer.bos_token_id, *row] for row in rows]}
            padded = self.tokenizer.pad(prompts, padding_side="left")
            data |= {"decoder_input_ids": padded["input_ids"], "decoder_attention_mask": padded["attention_mask"]}
        if text_target is not None:
            rows = self.tokenizer([text_target] if isinstance(text_target, str) else text_target)["input_ids"]
            data["labels"] = [row + [IGNORE_INDEX] * (max(map(len, rows)) - len(row)) for row in rows]
        return BatchFeature(data, tensor_type=return_tensors)
