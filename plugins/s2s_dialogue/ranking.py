"""Scores candidate replies for a conversation."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
from s2s_hub.toolkit import create_length_batches, encode_bounded, encode_source, pad_to_tensor, score_targets

_PRIOR_WEIGHT = 0.98  # The distance from 1 is a length bias. At 0.9, a quarter of the correct selections are lost.
_MEMORIZED_PRIOR_WEIGHT = 0.9  # A memorizing model's scores for unseen replies are noise, and must stay low.
_SIMILARITY_WEIGHT = 20.0
_SHORTLIST_SIZE = 100
_BATCH_TOKENS = 2000


class ResponseRanker:
    """Scores a reply by its pointwise mutual information with the conversation (Li et al., 2016).

    Log-probability alone favours short and frequent replies. If the model has a dual encoder, its cosine similarity
    is added, and the decoder scores only the `_SHORTLIST_SIZE` most similar candidates.
    """

    @torch.inference_mode()
    def __init__(
        self, model: RecurrentSeq2SeqModel, tokenizer: PairTokenizer, candidates: Sequence[str], empty_text: str
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.targets = encode_bounded(tokenizer, candidates)
        self.empty_source = encode_source(model, tokenizer, empty_text)
        is_memorized = (model.config.task_options or {}).get("remembers")
        self.prior_weight = _MEMORIZED_PRIOR_WEIGHT if is_memorized else _PRIOR_WEIGHT
        self.log_priors = torch.full((len(candidates),), torch.nan)
        self.vectors = torch.zeros(len(candidates), model.config.hidden_size)
        if model.matcher:
            for batch in create_length_batches(list(map(len, self.targets)), _BATCH_TOKENS):
                input_ids = pad_to_tensor([self.targets[index] for index in batch], tokenizer.pad_token_id)
                self.vectors[batch] = model.matcher(model.encoder(input_ids.to(model.device)), "target").cpu()

    @torch.inference_mode()
    def __call__(self, text: str) -> list[float]:
        source = encode_source(self.model, self.tokenizer, text)
        if not self.model.matcher:
            return self._compute_pmi(source, torch.arange(len(self.targets))).tolist()
        similarities = _SIMILARITY_WEIGHT * self.vectors @ self.model.matcher(source, "source")[0].cpu()
        shortlist = similarities.topk(min(_SHORTLIST_SIZE, len(similarities))).indices
        pmi = self._compute_pmi(source, shortlist)
        # The other candidates get the shortlist's minimum, which ranks them last, in order of similarity.
        return (similarities + torch.full_like(similarities, pmi.min().item()).index_copy(0, shortlist, pmi)).tolist()

    def _compute_pmi(self, source: BaseModelOutput, indices: Tensor) -> Tensor:
        uncached = indices[self.log_priors[indices].isnan()]
        self.log_priors[uncached] = self._compute_log_probs(self.empty_source, uncached)
        return self._compute_log_probs(source, indices) - self.prior_weight * self.log_priors[indices]

    def _compute_log_probs(self, source: BaseModelOutput, indices: Tensor) -> Tensor:
        return score_targets(self.model, source, [self.targets[index] for index in indices.tolist()])
