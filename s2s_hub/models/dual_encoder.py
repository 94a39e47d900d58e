"""A dual encoder (Henderson et al., 2017): source and target vectors that are similar for matching pairs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoder import EncoderOutput

_LOGIT_SCALE = 12.0  # The inverse temperature that converts a cosine similarity into a logit.


class DualEncoder(nn.Module):
    """Pools the shared encoder's states by attention, and adds a residual projection for each side.

    Because of the residual connection, texts that share words are similar from the first step.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.weighting = nn.Linear(hidden_size, 1, bias=False)
        self.sides = nn.ModuleDict({side: nn.Linear(hidden_size, hidden_size) for side in ("source", "target")})

    def forward(self, encoded: EncoderOutput, side: str) -> Tensor:
        """Return unit vectors, [B, H]. `side` is `source` or `target`."""
        states = encoded.last_hidden_state + encoded.embeddings
        weights = self.weighting(states).float().masked_fill(~encoded.mask[..., None], -torch.inf).softmax(1)
        pooled = (weights * states).sum(1)
        return functional.normalize(pooled + self.sides[side](pooled), dim=-1)

    def loss(self, sources: EncoderOutput, targets: EncoderOutput) -> Tensor:
        """Return the symmetric contrastive loss with in-batch negatives. Rows with an empty source are excluded."""
        non_empty = sources.mask.sum(1) > 1
        logits = _LOGIT_SCALE * (self(sources, "source")[non_empty] @ self(targets, "target")[non_empty].T).float()
        return -(logits.log_softmax(0) + logits.log_softmax(1)).trace() / (2 * max(len(logits), 1))
