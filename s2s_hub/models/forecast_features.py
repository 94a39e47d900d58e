"""Turns a window of a series into the network's inputs. Each origin is scaled by the values up to it.

Shapes: B batch, S steps, P origins, T horizon, C candidates, K covariates.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .configuration_forecaster import ForecasterConfig
from .forecast_candidates import OFFSETS_PER_PROFILE, PROFILES_PER_PERIOD, Candidates, get_profile_periods
from .forecast_statistics import (
    compute_fourier_features,
    compute_trailing_means,
    fill_forward,
    get_fourier_frequencies,
    pad_steps,
    replace_nan,
)

PRIOR_SHARPNESS = 4.0
"""Before training, a candidate's weight is proportional to its expected error to the power of minus this."""
_EPSILON = 1e-6
_COVARIATE_SPANS = (4, 16, 64, 256)
_COVARIATE_DECAYS = (0.0, 0.6, 0.88, 0.96, 0.99)
_PARTIAL_FUTURE_PROBABILITY = 0.25
_COVARIATE_DROPOUT = 0.4


class Features(NamedTuple):
    encoder_inputs: Tensor  # [B, context, features]
    decoder_inputs: Tensor  # [B, P, T, features]
    covariate_changes: Tensor  # [B, P, T, features]: of their exponential means, since the origin
    origins: Tensor  # [P]: indices into the context
    candidates: Tensor  # [B, P, T, C]
    log_errors: Tensor  # [B, P, T, C]: relative to the best candidate's
    expected_error: Tensor  # [B, P, T]: that of the candidates under their prior weights
    variation: Tensor  # [B, P]: the mean absolute change in the whole history
    baselines: Tensor  # [B, P, T, 3]
    baseline_errors: Tensor  # [B, P, 3]: as multiples of `expected_error`


def get_feature_sizes(config: ForecasterConfig) -> tuple[int, int, int, int]:
    """Return the last axis of `encoder_inputs`, `decoder_inputs`, `covariate_changes` and `candidates`."""
    profile_count = PROFILES_PER_PERIOD * len(get_profile_periods(config))
    fourier_size, covariate_count = 2 * len(get_fourier_frequencies(config.periods or ())), len(config.covariates or ())
    encoder_size = 2 + 2 * profile_count + fourier_size + (2 + len(_COVARIATE_SPANS)) * covariate_count
    decoder_size = 3 + 2 * profile_count + fourier_size + 2 * covariate_count
    return encoder_size, decoder_size, len(_COVARIATE_DECAYS) * covariate_count, OFFSETS_PER_PROFILE * profile_count


def compute_features(
    config: ForecasterConfig, values: Tensor, last_step: Tensor, covariates: Tensor, ages: Tensor, training: bool
) -> Features:
    """`values` [B, S] are of the order of 1, and S is at least twice the context. `covariates` are [B, S + T, K].

    An origin lies `ages` [P] steps before the last of `values`.
    """
    assert config.context
    context, length, device = config.context, values.shape[1], values.device
    positions, origins = torch.arange(length - context, length, device=device), context - 1 - ages
    steps_ahead = torch.arange(1, config.horizon + 1, device=device)
    future_indices = origins[:, None] + steps_ahead  # [P, T]

    def compute_expanding_mean(sequence: Tensor) -> Tensor:
        return compute_trailing_means(sequence, positions - length + sequence.shape[1], [length])[:, :, 0]

    changes = torch.stack([values - pad_steps(values, lag)[:, :length] for lag in (1, (config.horizon + 1) // 2)], -1)
    variation = compute_expanding_mean(changes.abs()).nanmean(-1).nan_to_num() + _EPSILON  # [B, context]
    mean, mean_square = compute_expanding_mean(torch.stack([values, values.square()], -1).double()).unbind(-1)
    level = ((values[:, -context:] - mean) / ((mean_square - mean.square()).clamp(min=0).sqrt() + _EPSILON)).float()

    pool = Candidates(config, values, 2 * context)
    residuals = pool.residuals[:, -context:]
    relative_residuals = residuals / (compute_expanding_mean(pool.residuals.abs()) + _EPSILON)
    past_features = torch.cat([level[..., None], residuals / variation[..., None], relative_residuals], -1)

    variation = variation[:, origins]
    candidates = pool.get_forecasts(origins[:, None] + context, steps_ahead).nan_to_num()
    errors = replace_nan(pool.compute_expected_errors(origins + context), variation[..., None, None]) + _EPSILON
    log_errors = (errors / errors.amin(-1, keepdim=True)).log()
    weights = (-PRIOR_SHARPNESS * log_errors).softmax(-1)
    prior, expected_error = (weights * candidates).sum(-1, keepdim=True), (weights * errors).sum(-1, keepdim=True)
    future_features = [
        (steps_ahead / config.horizon)[:, None].expand_as(prior),
        (1 / steps_ahead)[:, None].expand_as(prior),
        (expected_error / variation[..., None, None]).log().clamp(-4, 4) / 2,
        _compress((candidates[..., ::OFFSETS_PER_PROFILE] - prior) / expected_error) / 2,
        log_errors.unflatten(-1, (-1, OFFSETS_PER_PROFILE)).amin(-1).tanh(),
    ]

    steps = last_step[:, None] + torch.arange(1 - context, config.horizon + 1, device=device)
    fourier_features = compute_fourier_features(steps, config.periods or ())
    covariates, covariate_means = _standardize_covariates(covariates, positions)
    first_index = covariates.shape[1] - config.horizon - context
    past_covariates = torch.cat([_mask_missing(covariates[:, first_index:][:, :context]), covariate_means], -1)
    future_covariates = covariates[:, first_index + future_indices]
    if training:
        future_covariates = _hide_future_covariates(future_covariates)
        # The past of the covariates identifies a window, so without dropout the model memorizes its future.
        past_covariates = past_covariates * functional.dropout(
            torch.ones_like(past_covariates[:, :1]), _COVARIATE_DROPOUT
        )
    encoder_inputs = [
        _compress(past_features.nan_to_num()),
        level.isnan()[..., None],
        fourier_features[:, :context],
        past_covariates,
    ]
    decoder_inputs = [*future_features, fourier_features[:, future_indices], _mask_missing(future_covariates)]
    return Features(
        torch.cat(encoder_inputs, -1),
        torch.cat(decoder_inputs, -1),
        _compute_covariate_changes(covariates, first_index + origins, future_covariates),
        origins,
        candidates,
        log_errors,
        expected_error[..., 0],
        variation,
        pool.get_baselines(candidates),
        pool.get_baselines(errors).mean(2) / expected_error.mean(2),
    )


def _standardize_covariates(covariates: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the latest covariates, scaled by their past, and their trailing means at `positions`."""
    first, stop = int(positions[0]), int(positions[-1]) + 1
    mean = covariates[:, :stop].nanmean(1, keepdim=True)
    deviation = (covariates[:, :stop] - mean).square().nanmean(1, keepdim=True).sqrt()
    # A covariate that has been constant has no scale, so any later change counts as a large one.
    deviation = deviation.clamp(min=1e-12 * mean.abs() + 1e-30)
    start = max(0, first - max(_COVARIATE_SPANS))
    scaled = ((covariates[:, start:] - mean) / deviation).clamp(-20, 20).float()
    means = compute_trailing_means(scaled, positions - start, _COVARIATE_SPANS)
    gains = scaled.new_tensor(_COVARIATE_SPANS)[:, None] ** 0.25  # A longer mean varies less.
    return _compress(scaled), _compress((means * gains).flatten(2).nan_to_num())


def _compute_covariate_changes(covariates: Tensor, origins: Tensor, future: Tensor) -> Tensor:
    """Return how exponential means of `covariates` [B, S, K] change from `origins` through `future` [B, P, T, K].

    A linear function of them is an impulse response. An unknown future value counts as the covariate's mean.
    """
    decays = future.new_tensor(_COVARIATE_DECAYS)[:, None, None]

    def compute_kernels(lags: Tensor) -> Tensor:
        return (1 - decays) * decays ** lags.clamp(min=0) * (lags >= 0)

    positions, steps = (torch.arange(size, device=future.device) for size in (covariates.shape[1], future.shape[2]))
    past = fill_forward(covariates).nan_to_num()
    means = torch.einsum("dps,bsk->bpdk", compute_kernels(origins[:, None] - positions), past)
    inflows = torch.einsum("dts,bpsk->bptdk", compute_kernels(steps[:, None] - steps), future.nan_to_num())
    return (inflows + (decays[:, 0] ** (steps[:, None, None] + 1) - 1) * means[:, :, None]).flatten(-2)


def _hide_future_covariates(covariates: Tensor) -> Tensor:
    """Teach the model to forecast when the future of `covariates` [B, P, T, K] is unknown, or known only in part."""
    batch_size, origin_count, horizon, _ = covariates.shape
    is_partial, length, extent = torch.rand(3, batch_size, origin_count, 1, 1, device=covariates.device)
    is_late = torch.arange(horizon, device=covariates.device)[:, None] >= (2 * length - 1) * horizon
    is_selected = torch.rand_like(covariates[:, :, :1]) < 3 * extent
    return covariates.masked_fill((is_partial < _PARTIAL_FUTURE_PROBABILITY) & is_late & is_selected, torch.nan)


def _mask_missing(features: Tensor) -> Tensor:
    return torch.cat([features.nan_to_num(), features.isnan()], -1)


def _compress(features: Tensor) -> Tensor:
    """Leave values near 0 as they are, and reduce outliers to their logarithm."""
    return 3 * (features / 3).asinh()
