"""Log-probabilities of target texts under teacher forcing."""

from collections.abc import Sequence

import torch

from s2s_hub.data.batching import create_length_batches
from s2s_hub.models import IGNORE_INDEX, PairTokenizer, RecurrentSeq2SeqModel
from s2s_hub.models.encoder import EncoderOutput
from s2s_hub.models.modeling_encoder_decoder import EncoderDecoderBase
from s2s_hub.tokenization.encoding import encode_bounded, pad_to_tensor

_MAX_SOURCE_TOKENS = 16_000
_MAX_BATCH_TOKENS = 2000


@torch.inference_mode()
def score_pairs(
    model: RecurrentSeq2SeqModel, tokenizer: PairTokenizer, sources: Sequence[str], targets: Sequence[str]
) -> list[float]:
    """Return the log-probability of each target, end token included, given its source."""
    source_ids, target_ids = encode_bounded(tokenizer.source, sources), encode_bounded(tokenizer, targets)
    scores = torch.zeros(len(sources))
    for batch in create_length_batches(
        list(map(max, map(len, source_ids), map(len, target_ids), strict=True)), _MAX_BATCH_TOKENS
    ):
        input_ids = pad_to_tensor([source_ids[index] for index in batch], tokenizer.pad_token_id).to(model.device)
        labels = pad_to_tensor([target_ids[index] for index in batch], IGNORE_INDEX).to(model.device)
        scores[batch] = model.compute_log_probs(model.encoder(input_ids), labels).cpu()
    return scores.tolist()


@torch.inference_mode()
def encode_source(model: RecurrentSeq2SeqModel, tokenizer: PairTokenizer, text: str) -> EncoderOutput:
    """Return the encoder's output for one text, as `score_targets` takes it."""
    return model.encoder(torch.tensor(encode_bounded(tokenizer.source, [text]), device=model.device))


@torch.inference_mode()
def score_targets(model: EncoderDecoderBase, source: EncoderOutput, targets: Sequence[Sequence[int]]) -> torch.Tensor:
    """Return the log-probability of each target given one encoded source."""
    scores = torch.zeros(len(targets))
    for batch in create_length_batches(
        list(map(len, targets)), _MAX_BATCH_TOKENS, max(1, _MAX_SOURCE_TOKENS // source.mask.shape[1])
    ):
        labels = pad_to_tensor([targets[index] for index in batch], IGNORE_INDEX).to(model.device)
        scores[batch] = model.compute_log_probs(source.select_rows(labels.new_zeros(len(batch))), labels).cpu()
    return scores
