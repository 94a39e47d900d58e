"""Computes the likelihood of a text, in memory that does not grow with its length."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched

import torch
from transformers import TokenizersBackend

from s2s_hub import Corpus, toolkit
from s2s_hub.models import RecurrentLMForCausalLM

_CHUNK_TOKENS = 4096
_MAX_EXPONENT = 700  # `math.exp` overflows above 709.


def encode_prompts(
    model: RecurrentLMForCausalLM, tokenizer: TokenizersBackend, prompts: Sequence[str]
) -> list[list[int]]:
    toolkit.check_texts(prompts)
    return [ids or [model.config.bos_token_id] for ids in toolkit.encode_texts(tokenizer, prompts)]


def score_continuations(
    model: RecurrentLMForCausalLM, tokenizer: TokenizersBackend, prompts: Sequence[str], continuations: Sequence[str]
) -> list[float]:
    toolkit.check_texts(continuations)
    pairs = zip(encode_prompts(model, tokenizer, prompts), toolkit.encode_texts(tokenizer, continuations), strict=True)
    return [-compute_negative_log_likelihood(model, *pair)[0] for pair in pairs]


def compute_corpus_scores(model: RecurrentLMForCausalLM, corpus: Corpus, token_ids: Iterable[int]) -> dict[str, float]:
    nats, token_count = compute_negative_log_likelihood(model, [model.config.bos_token_id], token_ids)
    character_count = sum(len(text) for batch in toolkit.iter_batches(corpus.rows) for text in batch["target"])
    return {
        "bits_per_char": nats / character_count / math.log(2),
        "loss": nats / token_count,
        "perplexity": math.exp(min(nats / token_count, _MAX_EXPONENT)),
    }


def compute_mean_log_prob(model: RecurrentLMForCausalLM, prompt_ids: Sequence[int], token_ids: Iterable[int]) -> float:
    nats, token_count = compute_negative_log_likelihood(model, prompt_ids, token_ids)
    return -nats / max(token_count, 1)


@torch.inference_mode()
def compute_negative_log_likelihood(
    model: RecurrentLMForCausalLM, prompt_ids: Sequence[int], token_ids: Iterable[int]
) -> tuple[float, int]:
    """Return the total for `token_ids` after `prompt_ids` in nats, and the token count. The state is never reset."""
    cache, previous_id, nats, token_count = None, prompt_ids[-1], 0.0, 0
    for chunk in batched(prompt_ids[:-1], _CHUNK_TOKENS, strict=False):
        cache = model(torch.tensor([chunk], device=model.device), cache=cache, use_cache=True, logits_to_keep=1).cache
    for chunk in batched(token_ids, _CHUNK_TOKENS, strict=False):
        ids = torch.tensor([[previous_id, *chunk]], device=model.device)
        output = model(ids[:, :-1], cache=cache, next_ids=ids[:, 1:])
        cache, previous_id = output.cache, chunk[-1]
        nats += output.loss.item() * len(chunk)
        token_count += len(chunk)
    return nats, token_count
