"""Continues prompts, in memory that grows only by the generated text."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import batched
from typing import Any

import torch
from transformers import TokenizersBackend

from s2s_generation.scoring import compute_mean_log_prob, encode_prompts
from s2s_hub import Prediction, UserError, toolkit
from s2s_hub.models import RecurrentLMForCausalLM

_DEFAULT_BATCH_SIZE = 128
_MAX_BATCH_TOKENS = 100 * _DEFAULT_BATCH_SIZE
_SCORED_PROMPT_TOKENS = 256
_BYTE_OR_SPECIAL_TOKEN = re.compile(r"<[^<>]+>")
_STREAM_INTERVAL_SECONDS = 0.03  # Each partial output is a copy of the whole text.


def sample_texts(
    model: RecurrentLMForCausalLM,
    tokenizer: TokenizersBackend,
    inputs: Sequence[str],
    sample_count: int,
    batch_size: int | None = None,
    **options: Any,
) -> list[list[Prediction]]:
    if not 1 <= sample_count <= toolkit.MAX_NUM_BEAMS:
        raise UserError(f"n_best={sample_count} must be from 1 to {toolkit.MAX_NUM_BEAMS}.")
    sampler = _Sampler(model, tokenizer, **options)
    texts = sampler.create_texts([prompt for prompt in inputs for _ in range(sample_count)])
    lengths = [len(text.prompt_ids) for text in texts]
    for indices in toolkit.create_length_batches(lengths, _MAX_BATCH_TOKENS, batch_size or _DEFAULT_BATCH_SIZE):
        for _ in sampler.extend_texts([texts[index] for index in indices]):
            pass
    return list(map(list, batched(map(sampler.create_prediction, texts), sample_count, strict=True)))


def stream_text(
    model: RecurrentLMForCausalLM, tokenizer: TokenizersBackend, prompt: str, **options: Any
) -> Iterator[str | Prediction]:
    options.pop("batch_size", None)
    sampler, last_yield_time = _Sampler(model, tokenizer, **options), -math.inf
    (text,) = sampler.create_texts([prompt])
    for _ in sampler.extend_texts([text]):
        if time.monotonic() > last_yield_time + _STREAM_INTERVAL_SECONDS:
            yield text.decode(tokenizer)
            last_yield_time = time.monotonic()
    yield sampler.create_prediction(text)


class _Text:
    """A prompt and the part of its continuation that has been generated."""

    def __init__(self, prompt: str, prompt_ids: list[int]) -> None:
        self.prompt_ids, self.decoded = prompt_ids, prompt
        self.pending_ids: list[int] = []
        self.log_prob, self.token_count = 0.0, 0

    def decode(self, tokenizer: TokenizersBackend) -> str:
        """Return the text so far. Byte tokens at its end stay pending, since their character may be incomplete."""
        backend, end = tokenizer.backend_tokenizer, len(self.pending_ids)
        while end and _BYTE_OR_SPECIAL_TOKEN.fullmatch(backend.id_to_token(self.pending_ids[end - 1])):
            end -= 1
        self.decoded += backend.decode(self.pending_ids[:end])
        del self.pending_ids[:end]
        return self.decoded + backend.decode(self.pending_ids).rstrip("\ufffd")


class _Sampler:
    """The options and the random state of one call."""

    def __init__(
        self, model: RecurrentLMForCausalLM, tokenizer: TokenizersBackend, seed: int | None = None, **options: Any
    ) -> None:
        toolkit.check_generation_options(options)
        if not 1 <= (num_beams := options.get("num_beams") or 1) <= toolkit.MAX_NUM_BEAMS:
            raise UserError(f"num_beams={num_beams} must be from 1 to {toolkit.MAX_NUM_BEAMS}.")
        self.model, self.tokenizer = model, tokenizer
        self.options = options | {"num_return_sequences": 1, "return_dict_in_generate": False}
        self.generator = None if seed is None else torch.Generator(model.device).manual_seed(seed)
        self.seeded_sampling = nullcontext() if seed is None else toolkit.SeededSampling(seed)
        self.score_prompt = cache(lambda ids: compute_mean_log_prob(model, [model.config.bos_token_id], ids))

    def create_texts(self, prompts: Sequence[str]) -> list[_Text]:
        return list(map(_Text, prompts, encode_prompts(self.model, self.tokenizer, prompts), strict=True))

    def extend_texts(self, texts: Sequence[_Text]) -> Iterator[None]:
        """Append one token to each of `texts`, and yield, until the length limit."""
        with toolkit.wrap_errors("The generation options are not valid", ValueError):
            for tokens, log_probs in self._generate_steps([text.prompt_ids for text in texts]):
                for text, token, log_prob in zip(texts, tokens, log_probs, strict=True):
                    text.pending_ids.append(token)
                    text.log_prob += log_prob
                    text.token_count += 1
                yield

    def create_prediction(self, text: _Text) -> Prediction:
        """The confidence is the geometric mean token probability of the continuation or, if lower, of the prompt."""
        score = lowest = text.log_prob / max(text.token_count, 1)
        if text.prompt_ids != [self.model.config.bos_token_id]:
            lowest = min(score, self.score_prompt(tuple(text.prompt_ids[-_SCORED_PROMPT_TOKENS:])))
        return Prediction(text.decode(self.tokenizer), score, confidence=math.exp(lowest))

    def _generate_steps(self, prompt_ids: list[list[int]]) -> Iterator[tuple[list[int], list[float]]]:
        """Yield the new token of each row, and its log-probability under the model."""
        pad_token_id = self.tokenizer.pad_token_id
        input_ids = toolkit.pad_to_tensor([ids[::-1] for ids in prompt_ids], pad_token_id).flip(1).to(self.model.device)
        options = {"attention_mask": input_ids != pad_token_id, **self.options}
        if (steps := self.model.stream_tokens(input_ids, self.generator, **options)) is not None:
            for tokens, logits in steps:
                yield tokens.tolist(), logits.log_softmax(-1).gather(1, tokens[:, None]).view(-1).tolist()
            return
        with self.seeded_sampling:
            new_ids = self.model.generate(input_ids, **options)[:, input_ids.shape[1] :].tolist()
        mean_log_probs = [compute_mean_log_prob(self.model, *pair) for pair in zip(prompt_ids, new_ids, strict=True)]
        yield from ((list(tokens), mean_log_probs) for tokens in zip(*new_ids, strict=True))
