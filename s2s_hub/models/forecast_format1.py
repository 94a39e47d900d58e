"""The forecaster of format 1, which scales values by constants of its one training series."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_forecaster import ForecasterConfig
from .forecast_statistics import (
    compute_fourier_features,
    compute_pinball_loss,
    fill_forward,
    get_fourier_frequencies,
    pad_steps,
)
from .layers import SequenceDropout, create_rnn


class Format1Member(nn.Module):
    def __init__(self, config: ForecasterConfig) -> None:
        super().__init__()
        fourier_size = 2 * len(get_fourier_frequencies(config.periods or ()))
        self.recurrence = create_rnn(config.cell, 2 + fourier_size, config.hidden_size)
        self.dropout = SequenceDropout(config.dropout)
        self.head = nn.Linear(config.hidden_size + 1, 3 * config.horizon)
        self.seasonal = nn.Linear(fourier_size + 1, 3)  # Seasonal interval widths, and a gain on the residual.

    def forward(self, inputs: Tensor, future_features: Tensor) -> Tensor:
        """Return the quantiles [B, P, T, 3] from the last P positions, given the Fourier features of each horizon."""
        states = torch.cat([self.dropout(self.recurrence.run(inputs)[0]), inputs[..., :1]], -1)
        outputs = self.head(states[:, -future_features.shape[1] :])
        below, median, above = outputs.unflatten(-1, (-1, 3)).float().unbind(-1)
        lower, gain, upper = self.seasonal(future_features).float().unbind(-1)
        below, median, above = below + lower, median * gain.sigmoid(), above + upper
        return torch.stack([median - functional.softplus(below), median, median + functional.softplus(above)], -1)


def forecast_format1(
    members: nn.ModuleList, config: ForecasterConfig, values: Tensor, last_step: Tensor, targets: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """Return the quantiles [B, T, 3] in the units of `values` [B, S], and the loss on `targets` [B, T]."""
    length, levels = values.shape[1], compute_levels(config, values)
    steps = last_step[:, None] + torch.arange(1 - length, config.horizon + 1, device=last_step.device)
    profile = values.new_tensor(config.profile or [0.0])
    seasonal_values = profile[steps % len(profile)]
    scaled = ((values - levels - seasonal_values[:, :length]) / config.scale).float()[..., None]
    fourier_features = compute_fourier_features(steps, config.periods or ())
    inputs = torch.cat([scaled.nan_to_num(), scaled.isnan(), fourier_features[:, :length]], -1)

    origin_count = max(1, length // 2) if members.training else 1
    first_target = length - origin_count + 1
    future_features = functional.pad(fourier_features, (0, 1), value=1.0)[:, first_target:]
    future_features = future_features.unfold(1, config.horizon, 1).mT
    ensemble = torch.stack([member(inputs, future_features) for member in members])  # [members, B, P, T, 3]
    offsets = levels[:, -1:] + seasonal_values[:, length:]
    quantiles = ensemble.mean(0)[:, -1].double() * config.scale + offsets[..., None]
    if targets is None:
        return quantiles, None
    residuals = (torch.cat([values, targets], 1) - seasonal_values)[:, first_target:].unfold(1, config.horizon, 1)
    residuals = ((residuals - levels[:, -origin_count:, None]) / config.scale).float()
    return quantiles, compute_pinball_loss(ensemble if members.training else ensemble.mean(0, keepdim=True), residuals)


def compute_levels(config: ForecasterConfig, values: Tensor) -> Tensor:
    """Return the level that is subtracted from each step, [B, S]. It depends on no later step."""
    if not config.level_span:
        return torch.full_like(values, config.centre)
    return pad_steps(fill_forward(values), config.level_span - 1).unfold(1, config.level_span, 1).nanmean(-1)
