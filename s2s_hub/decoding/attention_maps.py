"""A decoder's attention weights, aggregated from tokens to readable pieces of text."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedModel, TokenizersBackend

from s2s_hub.models import PairTokenizer
from s2s_hub.tasks.types import Alignment

Span = tuple[int, int]


def align_texts(model: PreTrainedModel, tokenizer: PairTokenizer, source: str, output: str) -> Alignment:
    token_ids, spans = _encode_with_spans(tokenizer.source, source)
    pieces, membership = _merge_spans(source, spans)
    input_ids = torch.tensor([token_ids], device=model.device)
    outputs, weights = compute_attention_weights(model, tokenizer, output, input_ids=input_ids)
    return Alignment(outputs, (weights[:, : len(spans)] @ membership.T).tolist(), pieces)


@torch.inference_mode()
def compute_attention_weights(
    model: PreTrainedModel, tokenizer: TokenizersBackend, output: str, whole_words: bool = False, **inputs: Any
) -> tuple[list[str], torch.Tensor]:
    """Return the pieces of `output` and their attention [pieces, S], averaged over layers and heads."""
    token_ids, spans = _encode_with_spans(tokenizer, output)
    decoded = model(**inputs, labels=torch.tensor([token_ids], device=model.device), output_attentions=True)
    weights = torch.cat(decoded.cross_attentions, 1).mean(1)[0, : len(spans)].float().cpu()
    pieces, membership = _merge_spans(output, spans, whole_words)
    return pieces, membership @ weights / membership.sum(1, keepdim=True)


def _encode_with_spans(tokenizer: TokenizersBackend, text: str) -> tuple[list[int], list[Span]]:
    """Return the token ids, and the character span of each except the end token."""
    encoding = tokenizer.backend_tokenizer.encode(text)
    return encoding.ids, encoding.offsets[:-1]


def _merge_spans(text: str, spans: Sequence[Span], whole_words: bool = False) -> tuple[list[str], torch.Tensor]:
    """Return the pieces and a 0/1 matrix [pieces, tokens]. The byte tokens of one character form one piece."""
    merged: list[Span] = []
    membership = torch.zeros(len(spans), len(spans))
    for token_index, (start, end) in enumerate(spans):
        same_word = whole_words and start > 0 and re.match(r"[^\W\u3040-\u9fff]{2}", text[start - 1 : start + 1])
        if merged and (start < merged[-1][1] or same_word or not text[slice(*merged[-1])].strip()):
            start, previous_end = merged.pop()
            end = max(previous_end, end)
        merged.append((start, end))
        membership[len(merged) - 1, token_index] = 1
    return [text[start:end].strip() for start, end in merged], membership[: len(merged)]
