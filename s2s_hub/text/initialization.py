"""Initializes a decoder's output bias and generation config from the training targets."""

import pyarrow as pa
import pyarrow.compute as pc
import regex
import torch
from transformers import TokenizersBackend

from s2s_hub.data.arrow import release_pages
from s2s_hub.models import RecurrentLMForCausalLM
from s2s_hub.models.modeling_encoder_decoder import EncoderDecoderBase
from s2s_hub.text.recipe import DecoderRecipe

_DIGIT_OR_BYTE = regex.compile(r" ?\p{N}|<0x[0-9A-F]{2}>")


@torch.no_grad()
def initialize_decoder(
    model: EncoderDecoderBase,
    tokenizer: TokenizersBackend,
    labels: pa.ChunkedArray,
    recipe: DecoderRecipe,
    base_model: EncoderDecoderBase | None = None,
) -> None:
    """`labels` holds the token ids of each target. The weights are copied from `base_model`, if it is given."""
    if base_model is None:
        initialize_output_bias(model, labels, recipe.label_smoothing or 0)
    else:
        model.load_state_dict(base_model.state_dict())

    max_label_length = pc.max(pc.list_value_length(labels)).as_py()
    model.generation_config.update(
        max_length=max(
            2 * max_label_length + 10, 128 if base_model is None else base_model.generation_config.max_length or 0
        ),
        num_beams=recipe.num_beams,
        length_penalty=recipe.length_penalty if recipe.length_penalty != 1 and recipe.num_beams > 1 else None,
    )
    if recipe.no_repeat_phrase_size:
        model.generation_config._from_model_config = False  # Otherwise loading drops the custom keys.
        model.generation_config.no_repeat_phrase_size = recipe.no_repeat_phrase_size
        model.generation_config.repeatable_token_ids = sorted(
            index for token, index in tokenizer.get_vocab().items() if _DIGIT_OR_BYTE.fullmatch(token)
        )


@torch.no_grad()
def initialize_output_bias(
    model: EncoderDecoderBase | RecurrentLMForCausalLM, labels: pa.ChunkedArray, smoothing: float = 0
) -> None:
    """Set the output bias to the log frequencies of `labels`, so that no training steps are spent on them."""
    counts = torch.full_like(model.lm_head.bias, 0.01)
    for chunk in labels.chunks:
        counts += torch.tensor(chunk.flatten().to_numpy()).bincount(minlength=len(counts))
        release_pages()
    logits = ((1 - smoothing) * counts / counts.sum() + smoothing / len(counts)).log()
    model.lm_head.bias.copy_(logits - logits.mean())
