"""Functions of a batch of series [B, S, ...] in which NaN is a missing value."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

QUANTILES = (0.1, 0.5, 0.9)
_HARMONICS = 3


def apply_signed_root(values: Tensor) -> Tensor:
    return values.sign() * values.abs().sqrt()


def replace_nan(values: Tensor, default: Tensor) -> Tensor:
    return torch.where(values.isnan(), default, values)


def pad_steps(values: Tensor, left: int, right: int = 0) -> Tensor:
    """Add missing values to axis 1. A negative count removes steps."""
    return functional.pad(values, (0, 0) * (values.ndim - 2) + (left, right), value=math.nan)


def fill_forward(values: Tensor) -> Tensor:
    """Replace each missing value by the last observed one before it."""
    positions = torch.arange(values.shape[1], device=values.device).view(-1, *[1] * (values.ndim - 2))
    return values.gather(1, (positions * ~values.isnan()).cummax(1).values)


def compute_trailing_means(values: Tensor, positions: Tensor, spans: Sequence[int]) -> Tensor:
    """Return the mean of the `span` steps up to each of `positions` [P], for each of `spans`: [B, P, spans, ...]."""
    stops = positions[:, None] + 1
    starts = (stops - positions.new_tensor(spans)).clamp(min=0)
    values = pad_steps(values, 1)
    sums, counts = values.nan_to_num().cumsum(1), (values == values).cumsum(1, dtype=values.dtype)
    return (sums[:, stops] - sums[:, starts]) / (counts[:, stops] - counts[:, starts])


def compute_median(values: Tensor) -> Tensor:
    """Reduce the last axis. `nanmedian` alone gives the lower of two middle values."""
    return (values.nanmedian(-1).values - (-values).nanmedian(-1).values) / 2


def get_fourier_frequencies(periods: Sequence[float]) -> list[float]:
    return [harmonic / period for period in periods for harmonic in range(1, _HARMONICS + 1) if 2 * harmonic <= period]


def compute_fourier_features(steps: Tensor, periods: Sequence[float]) -> Tensor:
    """Return the sine and cosine of each harmonic of `periods`, on a new last axis."""
    frequencies = steps.new_tensor(get_fourier_frequencies(periods), dtype=torch.double)
    angles = (steps[..., None] * frequencies % 1 * math.tau).float()
    return torch.cat([angles.sin(), angles.cos()], -1)


def compute_pinball_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the members of `quantiles` [members, ..., 3] and over the observed `targets` [...]."""
    is_observed = ~targets.isnan()
    errors, levels = targets.nan_to_num()[..., None] - quantiles, quantiles.new_tensor(QUANTILES)
    losses = torch.maximum(levels * errors, (levels - 1) * errors).mean((0, -1))
    return (losses * is_observed).sum() / is_observed.sum().clamp(min=1)
