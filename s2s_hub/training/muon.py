"""Muon (Jordan et al., 2024) for the hidden matrices, and AdamW for the other weights.

`torch.optim.Muon` orthogonalizes in bf16, which is slow on most CPUs, and cannot share an optimizer with AdamW.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ_STEPS = 4
_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_UPDATE_RMS = 0.2  # About that of AdamW, so that both take the same learning rate (Liu et al., 2025).


class MuonAdamW(torch.optim.AdamW):
    def __init__(self, groups: list[dict[str, Any]], matrices: Iterable[Tensor], *args: Any, **kwargs: Any) -> None:
        """`matrices` are the weights of `groups` that Muon updates."""
        super().__init__(groups, *args, **kwargs)
        self.matrix_ids = set(map(id, matrices))

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            momentum, by_shape = group["betas"][0], defaultdict(list)
            for weight in group["params"]:
                if id(weight) in self.matrix_ids and weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                directions = []
                for weight in weights:
                    if not (state := self.state[weight]):
                        state["momentum"] = torch.zeros_like(weight)
                    directions.append(weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - momentum), momentum))
                    weight.grad = None  # AdamW skips a weight that has no gradient.
                step_size = group["lr"] * _UPDATE_RMS * max(shape) ** 0.5
                for weight, update in zip(weights, orthogonalize(torch.stack(directions)), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=step_size)
        super().step()


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move the singular values of each matrix in [N, rows, columns] close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    linear, cubic, quintic = _COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
