"""Self-critical sequence training (Rennie et al., 2017): REINFORCE on sampled captions, with CIDEr as the reward."""

from collections.abc import Sequence
from itertools import batched

import regex
import torch
from torch import Tensor
from transformers import TokenizersBackend

from s2s_captioning.metrics import CiderScorer
from s2s_hub.models import IGNORE_INDEX, CaptionerModel, EncoderOutput
from s2s_hub.toolkit import UNSPACED_SCRIPT_PATTERN

_SAMPLES_PER_IMAGE = 5
_TEMPERATURE = 0.7  # At 1 most samples are ungrammatical, and their advantages are mostly noise.
_MAX_IDF_IMAGES = 5000  # Bounds the memory of the document frequencies.
_REWARD_TOKEN = regex.compile(rf"{UNSPACED_SCRIPT_PATTERN}|[\w'-]+|\S")


class SelfCriticalLoss:
    """The baseline of each sample is the mean reward of the image's samples (Luo, 2020)."""

    def __init__(self, model: CaptionerModel, tokenizer: TokenizersBackend, references: Sequence[list[str]]) -> None:
        self.model, self.tokenizer = model, tokenizer
        stride = 1 + len(references) // _MAX_IDF_IMAGES
        self.scorer = CiderScorer([list(map(_tokenize_for_reward, captions)) for captions in references[::stride]])

    def __call__(self, inputs: dict[str, Tensor], references: Sequence[list[str]], max_length: int) -> Tensor:
        image_indices = torch.arange(len(references), device=self.model.device).repeat_interleave(_SAMPLES_PER_IMAGE)
        source = self.model.encoder(**inputs).select_rows(image_indices)
        labels = self._sample_captions(source, max_length)
        token_ids = labels.masked_fill(labels == IGNORE_INDEX, self.tokenizer.pad_token_id).tolist()
        samples = map(_tokenize_for_reward, self.tokenizer.backend_tokenizer.decode_batch(token_ids))
        rewards = torch.tensor(
            [
                self.scorer.score_outputs(outputs, map(_tokenize_for_reward, captions))
                for outputs, captions in zip(batched(samples, _SAMPLES_PER_IMAGE, strict=True), references, strict=True)
            ],
            device=labels.device,
        )
        advantages = (rewards - rewards.mean(1, keepdim=True)).flatten()
        surrogate = -(advantages * self.model.compute_log_probs(source, labels)).mean()
        return surrogate - surrogate.detach() - rewards.mean()  # The surrogate's gradient, and the negative reward.

    @torch.no_grad()
    def _sample_captions(self, source: EncoderOutput, max_length: int) -> Tensor:
        """Inverse transform sampling needs one random number for a token; `generate()` draws V of them."""
        tokens = source.mask.new_full((len(source.mask), 1), self.model.config.decoder_start_token_id, dtype=torch.long)
        is_finished, cache, columns = torch.zeros_like(tokens, dtype=torch.bool), None, []
        for _ in range(max_length):
            output = self.model.decode(source, tokens, cache=cache, use_cache=True)
            cdf, cache = output.logits[:, 0].float().div(_TEMPERATURE).softmax(-1).cumsum(-1), output.cache
            tokens = torch.searchsorted(cdf, torch.rand_like(cdf[:, -1:]) * cdf[:, -1:])
            columns.append(tokens.masked_fill(is_finished, IGNORE_INDEX))
            is_finished |= tokens == self.model.config.eos_token_id
            if is_finished.all():
                break
        return torch.cat(columns, 1)


def _tokenize_for_reward(caption: str) -> list[str]:
    """Keep case, punctuation and the end. With CIDEr's own tokens, a model learns to stop at "a man in a"."""
    return [*_REWARD_TOKEN.findall(caption.removesuffix(".")), "<stop>" if caption.endswith(".") else "<end>"]
