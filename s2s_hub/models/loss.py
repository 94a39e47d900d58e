"""The output projection and the cross-entropy as one operation, for callers that do not need the logits."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

IGNORE_INDEX = -100
_ROW_MULTIPLE, _BLOCK_ELEMENTS = 64, 200_000


def projected_cross_entropy(
    states: Tensor, head: nn.Linear, labels: Tensor, smoothing: float, sample_count: int = 0
) -> Tensor:
    """Return `cross_entropy(head(states), labels)` by position, [B, T]. `IGNORE_INDEX` positions are skipped, as 0.

    With `sample_count`, it is a sampled softmax over the tokens in `labels` and about that many others.
    """
    label_indices = (labels.flatten() != IGNORE_INDEX).nonzero()[:, 0]
    states = states.flatten(0, 1).index_select(0, label_indices)
    device = states.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else states.dtype
    # oneDNN compiles and keeps a kernel for each shape, so the number of rows is rounded up.
    states = functional.pad(states.to(dtype), (0, 0, 0, -len(label_indices) % _ROW_MULTIPLE))
    with torch.autocast(device, enabled=False):
        weight, bias, targets, smoothing_probs = _sample_classes(head, labels.flatten()[label_indices], sample_count)
        losses = _ProjectedCrossEntropy.apply(states, weight.to(dtype), bias, targets, smoothing, smoothing_probs)
    return losses.new_zeros(labels.numel()).index_copy(0, label_indices, losses).view(labels.shape)


def _sample_classes(head: nn.Linear, labels: Tensor, sample_count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the sampled tokens' weights and biases, the labels' indices among them, and the smoothing distribution.

    This is priority sampling (Duffield et al., 2007), by the square root of the frequency that the bias encodes.
    Importance weights correct for the tokens that are not sampled.
    """
    bias = head.bias.float()
    size = sample_count and math.ceil((len(labels.unique()) + sample_count) / (2 * _ROW_MULTIPLE)) * 2 * _ROW_MULTIPLE
    if not 0 < size <= len(bias) / 2:
        return head.weight, bias, labels, torch.full_like(bias, 1 / len(bias))
    sampling_weights = (bias.detach() / 2).softmax(0).index_fill(0, labels, torch.inf)
    priorities, token_ids = (sampling_weights / torch.rand_like(sampling_weights)).topk(size + 1)
    token_ids = token_ids[:-1].sort().values
    importance_weights = (priorities[-1] / sampling_weights[token_ids]).clamp(min=1)
    weight, bias = head.weight.index_select(0, token_ids), bias[token_ids] + importance_weights.log()
    return weight, bias, torch.searchsorted(token_ids, labels), importance_weights / importance_weights.sum()


class _ProjectedCrossEntropy(torch.autograd.Function):
    """Overwrites the logits with their own gradient, a block at a time while the block is in the CPU's cache."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        smoothing_probs: Tensor,
    ) -> Tensor:
        logits = states @ weight.T  # [N, V]. Adding the bias here would be one more pass through memory.
        logits[len(labels) :] = 0
        block_rows = max(_ROW_MULTIPLE, _BLOCK_ELEMENTS // len(weight)) if states.is_cpu else max(1, len(labels))
        losses = []
        for block, targets in zip(
            logits[: len(labels)].split(block_rows), labels[:, None].split(block_rows), strict=True
        ):
            scores = block.float().add_(bias)
            probs = scores.softmax(-1)
            target_probs = probs.gather(1, targets)
            margin = scores.gather(1, targets) - scores @ smoothing_probs[:, None] if smoothing else 0
            losses.append(smoothing * margin - target_probs.clamp(min=torch.finfo(target_probs.dtype).tiny).log())
            block.copy_(
                probs.scatter_(1, targets, target_probs - (1 - smoothing)).sub_(smoothing_probs, alpha=smoothing)
            )
        ctx.save_for_backward(states, weight, logits)
        return torch.cat(losses).flatten()

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, gradient = ctx.saved_tensors
        scale = functional.pad(output_gradient, (0, len(states) - len(output_gradient))).to(states.dtype)[:, None]
        return (gradient @ weight) * scale, gradient.T @ (states * scale), (scale.T @ gradient)[0], None, None, None
