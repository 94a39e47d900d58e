"""Simple forecasts that need no training, and their recent errors. The forecaster learns to weight them.

A profile predicts a step from the steps whole periods before it: by the latest of them, by the mean of the latest
few, or by their median. A period of 1 gives the profiles without a season. A candidate is a profile plus an offset:
none, the profile's last residual, or the mean of its recent residuals.

Shapes: B batch, S steps, P origins, T horizon, Q profiles, C candidates.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor

from .configuration_forecaster import ForecasterConfig
from .forecast_statistics import compute_median, compute_trailing_means, fill_forward, pad_steps, replace_nan

PROFILES_PER_PERIOD = 3
OFFSETS_PER_PROFILE = 3
_RECENT_CYCLES = 4
_MAX_CYCLES = 48
_BACKTEST_HORIZON_FRACTIONS = (0, 0.25, 0.55, 0.85)


def get_profile_periods(config: ForecasterConfig) -> list[float]:
    return [1, *(period for period in config.periods or () if period <= (config.history or 0) / 2)]


class Candidates:
    """Covers the last `span` steps of `values` [B, S]. An origin is an index into those, and reads no later step."""

    def __init__(self, config: ForecasterConfig, values: Tensor, span: int) -> None:
        periods = get_profile_periods(config)
        self.horizon, self.values = config.horizon, values[:, -span:]
        self.periods = values.new_tensor(periods).round().long().repeat_interleave(PROFILES_PER_PERIOD)  # [Q]
        profiles = torch.cat([_compute_profiles(values, period, span, config.horizon) for period in periods], -1)
        self.residuals = self.values[..., None] - profiles[:, :span]  # [B, span, Q]
        # A phase that was never observed takes the last value. `get_forecasts` fills it in, since it knows the origin.
        self.profiles, self.last_values = profiles, fill_forward(values)[:, -span:]
        positions = torch.arange(span, device=values.device)
        smoothing_span = max(_RECENT_CYCLES, config.shortest_period)
        last = fill_forward(self.residuals).nan_to_num()
        mean = replace_nan(compute_trailing_means(self.residuals, positions, [smoothing_span])[:, :, 0], last)
        self.offsets = torch.stack([torch.zeros_like(last), last, mean], -1)  # [B, span, Q, 3]

    def get_forecasts(self, origins: Tensor, steps_ahead: Tensor) -> Tensor:
        """Return the candidates [B, P, T, C] for `origins` [P, 1 or T] and `steps_ahead` [T]."""
        profile_indices = torch.arange(len(self.periods), device=origins.device)
        cycles, phases = (steps_ahead[:, None] - 1) // self.periods, (steps_ahead[:, None] - 1) % self.periods
        profiles = self.profiles[:, origins[..., None] + 1 + phases, profile_indices]  # [B, P, T, Q]
        profiles = replace_nan(profiles, self.last_values[:, origins, None])
        # The residual from the latest cycle is the growth over one period, so it accrues with each further cycle.
        gains = torch.where(profile_indices % PROFILES_PER_PERIOD == 0, cycles + 1, 1).to(profiles.dtype)
        return torch.addcmul(profiles[..., None], gains[..., None], self.offsets[:, origins]).flatten(-2)

    def get_baselines(self, forecasts: Tensor) -> Tensor:
        """Select the last value, and the seasonal naive and median of the shortest season, from the last axis."""
        seasonal = min(PROFILES_PER_PERIOD, len(self.periods) - PROFILES_PER_PERIOD)
        return forecasts[..., [OFFSETS_PER_PROFILE * profile for profile in (0, seasonal, seasonal + 2)]]

    def compute_expected_errors(self, origins: Tensor) -> Tensor:
        """Return each candidate's mean absolute error [B, P, T, C] in a backtest up to each of `origins` [P].

        It is measured at a few horizons and interpolated between them. It is NaN if there is too little history.
        """
        span, device = self.values.shape[1], origins.device
        horizons = sorted({max(1, round(fraction * self.horizon)) for fraction in _BACKTEST_HORIZON_FRACTIONS})
        positions, steps_ahead = torch.arange(span, device=device), origins.new_tensor(horizons)
        past_origins = positions[:, None] - steps_ahead  # [span, horizons]
        errors = (self.get_forecasts(past_origins.clamp(min=0), steps_ahead) - self.values[..., None, None]).abs()
        is_valid = (past_origins >= 0) & ~errors[..., 0].isnan()  # [B, span, horizons]
        ages = origins[:, None] - positions
        weights = (-2 * ages / span).exp() * (ages >= 0)  # [P, span]
        totals = weights @ (errors.nan_to_num() * is_valid[..., None]).flatten(2)
        means = totals.unflatten(2, errors.shape[2:]) / (weights @ is_valid.float())[..., None]
        # A horizon that is longer than the history takes the errors of the shortest, as for a random walk.
        means = replace_nan(means, means[:, :, :1] * steps_ahead[:, None].sqrt())
        return _compute_interpolation_weights(horizons, self.horizon).to(device) @ means


def _compute_profiles(values: Tensor, period: float, span: int, horizon: int) -> Tensor:
    """Return the profiles [B, span + T, 3] for the last `span` steps and the `horizon` steps after them."""
    length = values.shape[1]
    cycle_count = min(_MAX_CYCLES, math.ceil((length + horizon) / period))
    lags = (torch.arange(1, cycle_count + 1, device=values.device) * period).round().long()
    positions = torch.arange(length - span, length + horizon, device=values.device)
    cycles = pad_steps(values, 1, horizon)[:, (positions[:, None] - lags + 1).clamp(min=0)]  # [B, span + T, cycles]
    latest = cycles.gather(-1, cycles.isnan().byte().argmin(-1, keepdim=True))[..., 0]
    return torch.stack(
        [latest, replace_nan(cycles[..., :_RECENT_CYCLES].nanmean(-1), latest), compute_median(cycles)], -1
    )


def _compute_interpolation_weights(knots: list[int], horizon: int) -> Tensor:
    """Return the weights [T, knots] of a linear interpolation that is constant after the last knot."""
    steps_ahead = torch.arange(1, horizon + 1)
    ramps = [((steps_ahead - left) / (right - left)).clamp(0, 1) for left, right in pairwise(knots)]
    return -torch.stack([torch.ones(horizon), *ramps, torch.zeros(horizon)], -1).diff()
