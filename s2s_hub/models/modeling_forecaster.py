"""The forecaster. Shapes: B batch, S steps of history, P origins, T horizon, C candidates, K covariates."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init
from transformers.utils import ModelOutput

from .configuration_forecaster import ForecasterConfig
from .forecast_features import PRIOR_SHARPNESS, Features, compute_features, get_feature_sizes
from .forecast_format1 import Format1Member, compute_levels, forecast_format1
from .forecast_statistics import (
    QUANTILES,
    apply_signed_root,
    compute_pinball_loss,
    fill_forward,
    pad_steps,
    replace_nan,
)
from .layers import SequenceDropout, create_rnn
from .modeling_base import RecurrentModel

_MAX_TRAINING_ORIGINS = 8
_MAX_DECODER_STEPS = 256  # For one window. A long horizon gets fewer origins.
_BACKTEST_ORIGINS = 4
_MIN_BACKTEST_HISTORY = 8
_PRIOR_HORIZONS = 2
_MAX_BACKTEST_WIDENING = 5
_RESPONSE_GAIN = 4
_MAX_FALLBACK_ERROR_RATIO = 2.5
_INTERVAL_TO_MAE_RATIO = 1.6  # Of a normal distribution, from its median to its 90% quantile.


@dataclass
class ForecastOutput(ModelOutput):
    loss: Tensor | None = None
    quantiles: Tensor | None = None  # [B, T, 3]: the 10%, 50% and 90% quantiles
    fallbacks: Tensor | None = None  # [B, T, 3]: the median at `fallback_weight=1`, for each of `baseline_names`


class _Head(nn.Linear):
    """Starts at zero, so that the untrained model weights the candidates by their errors alone."""


class _Member(nn.Module):
    """An encoder-decoder that weights the candidates for each step ahead, and corrects their weighted mean."""

    def __init__(self, config: ForecasterConfig) -> None:
        super().__init__()
        encoder_size, decoder_size, change_size, candidate_count = get_feature_sizes(config)
        self.encoder = create_rnn(config.cell, encoder_size, config.hidden_size)
        self.decoder = create_rnn(config.cell, config.hidden_size + decoder_size, config.hidden_size)
        self.dropout = SequenceDropout(config.dropout)
        self.head = _Head(config.hidden_size, 6 + candidate_count)
        self.response = _Head(change_size, 1, bias=False) if change_size else None

    def forward(self, features: Features) -> Tensor:
        """Return the quantiles [B, P, T, 3]."""
        inputs = features.decoder_inputs
        summaries = self.dropout(self.encoder.run(features.encoder_inputs)[0])[:, features.origins, None]
        inputs = torch.cat([summaries.expand(-1, -1, inputs.shape[2], -1), inputs], -1)
        states = self.dropout(self.decoder.run(inputs.flatten(0, 1))[0])
        outputs = self.head(states).unflatten(0, inputs.shape[:2]).float()
        below, correction, above, sharpness, effect, increment = outputs[..., :6].unbind(-1)
        sharpness = PRIOR_SHARPNESS * 2 * sharpness.sigmoid()
        weights = (outputs[..., 6:] - sharpness[..., None] * features.log_errors).softmax(-1)
        median = (weights * features.candidates).sum(-1) + correction * features.expected_error
        if self.response:  # The covariates' effect does not depend on the recent errors.
            effect = (
                effect + increment.cumsum(-1) / 4 + _RESPONSE_GAIN * self.response(features.covariate_changes)[..., 0]
            )
            median = median + effect * features.variation[..., None]
        width = _INTERVAL_TO_MAE_RATIO * features.expected_error / functional.softplus(outputs.new_zeros(()))
        low, high = median - width * functional.softplus(below), median + width * functional.softplus(above)
        return torch.stack([low, median, high], -1)


class RecurrentForecaster(RecurrentModel):
    """An ensemble of small recurrent encoder-decoders. Its forecast is the mean of theirs."""

    config: ForecasterConfig
    main_input_name = "past_values"

    def __init__(self, config: ForecasterConfig) -> None:
        super().__init__(config)
        member_class = _Member if config.history else Format1Member
        self.members = nn.ModuleList(member_class(config) for _ in range(config.members))
        self.post_init()

    def forward(
        self,
        past_values: Tensor,
        last_step: Tensor,
        future_values: Tensor | None = None,
        past_covariates: Tensor | None = None,
        future_covariates: Tensor | None = None,
    ) -> ForecastOutput:
        """Inputs are in their own units, with NaN where a value is missing or unknown.

        `last_step` [B] is the step number of the last of `past_values` [B, S], counted from 1970-01-01.
        `past_covariates` are [B, S, K], and `future_covariates` [B, T, K].
        """
        config, fallbacks = self.config, None
        values = self._transform(past_values)
        targets = None if future_values is None else self._transform(future_values)
        if config.history:
            covariates = self._join_covariates(values, past_covariates, future_covariates)
            quantiles, fallbacks, loss = self._forecast(values, last_step, covariates, targets)
            fallbacks = self._invert_transform(fallbacks)
        else:
            quantiles, loss = forecast_format1(self.members, config, values, last_step, targets)
            quantiles = _scale_interval(quantiles, config.widening)
        quantiles = self._invert_transform(quantiles)
        if config.floor:
            quantiles = quantiles.where((past_values < 0).any(1)[:, None, None], quantiles.clamp(min=0))
        return ForecastOutput(loss=loss, quantiles=quantiles, fallbacks=fallbacks)

    def compute_level_residuals(self, values: Tensor) -> Tensor:
        """For format 1, return the transformed `values` [B, S] less their level."""
        values = self._transform(values)
        return values - compute_levels(self.config, values)

    def _forecast(
        self, values: Tensor, last_step: Tensor, covariates: Tensor, targets: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        config = self.config
        assert config.context and config.history
        excess = max(0, values.shape[1] - config.history)
        padding = max(0, 2 * config.context - values.shape[1] + excess)
        values, covariates = pad_steps(values[:, excess:], padding), pad_steps(covariates[:, excess:], padding)
        # The features do not depend on this shift and scale, which only bring the values into the range of float32.
        shift = fill_forward(values)[:, -1:]
        scale = (values - shift).abs().nanmean(1, keepdim=True).clamp(min=1e-6 * shift.abs()).clamp(min=1e-30)
        values, ages = ((values - shift) / scale).float(), self._get_origin_ages()
        with torch.autocast(values.device.type, enabled=False):
            features = compute_features(config, values, last_step, covariates, ages, self.training)
        ensemble = torch.stack([member(features) for member in self.members])  # [members, B, P, T, 3]
        quantiles = ensemble.mean(0)
        # Validation chose the fallback on other values. It is withheld where that baseline has lately done badly.
        gates = (_MAX_FALLBACK_ERROR_RATIO - features.baseline_errors).clamp(0, 1)
        fallbacks = quantiles[..., 1:2].lerp(features.baselines, gates[:, :, None])
        fallback = fallbacks[..., config.baseline_names.index(config.fallback), None]
        quantiles = _scale_interval(quantiles, config.widening)
        quantiles = quantiles + config.fallback_weight * (fallback - quantiles[..., 1:2])
        quantiles = quantiles[:, 0] if self.training else _widen_by_backtest(quantiles, values, ages)
        quantiles, fallbacks = (
            scaled.double() * scale[..., None] + shift[..., None] for scaled in (quantiles, fallbacks[:, 0])
        )
        if targets is None:
            return quantiles, fallbacks, None
        if not self.training:  # Weights are selected by the median alone, since the interval is calibrated afterwards.
            ensemble, ages = ensemble.mean(0, keepdim=True)[:, :, :1, :, [1, 1, 1]], ages[:1]
        return quantiles, fallbacks, self._compute_loss(ensemble, values, ((targets - shift) / scale).float(), ages)

    def _compute_loss(self, ensemble: Tensor, values: Tensor, future_values: Tensor, ages: Tensor) -> Tensor:
        """Divide each window's loss by its seasonal naive error, as MASE does, so that all series weigh alike."""
        origins, series = values.shape[1] - 1 - ages, torch.cat([values, future_values], 1)
        targets = _get_targets(series, origins, self.config.horizon)
        observed_counts = (~values.isnan()).cumsum(1)[:, origins, None]
        targets = targets.masked_fill(observed_counts < 2, torch.nan)
        seasonal_error, step_error = (
            (series - pad_steps(series, lag, 0)[:, :-lag]).abs().nanmean(1) for lag in (self.config.shortest_period, 1)
        )
        scale = replace_nan(seasonal_error, step_error).nan_to_num(1).clamp(min=1e-3)[:, None, None]
        return compute_pinball_loss(ensemble / scale[..., None], targets / scale)

    def _get_origin_ages(self) -> Tensor:
        """Return how many steps each origin lies before the window's end. The first is 0."""
        assert self.config.context
        if not self.training:
            return torch.linspace(0, 0.75 * self.config.context, 1 + _BACKTEST_ORIGINS).long().to(self.device)
        earlier_count = min(_MAX_TRAINING_ORIGINS - 1, _MAX_DECODER_STEPS // self.config.horizon)
        return functional.pad(torch.randperm(self.config.context // 2)[:earlier_count] + 1, (1, 0)).to(self.device)

    def _join_covariates(self, values: Tensor, past: Tensor | None, future: Tensor | None) -> Tensor:
        """Return the covariates [B, S + T, K], with NaN for those that are not given."""
        (batch_size, length), count = values.shape, len(self.config.covariates or ())
        parts = []
        for name, part, step_count in (("past", past, length), ("future", future, self.config.horizon)):
            shape = (batch_size, step_count, count)
            if part is not None and part.shape != shape:
                raise ValueError(f"{name}_covariates must have the shape {shape}, not {tuple(part.shape)}.")
            parts.append(values.new_full(shape, torch.nan) if part is None else part.double())
        return torch.cat(parts, 1)

    def _transform(self, values: Tensor) -> Tensor:
        return apply_signed_root(values.double()) if self.config.roots else values.double()

    def _invert_transform(self, values: Tensor) -> Tensor:
        return values * values.abs() if self.config.roots else values

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, _Head):
            init.zeros_(module.weight)


def _get_targets(values: Tensor, origins: Tensor, horizon: int) -> Tensor:
    return values[:, origins[:, None] + 1 + torch.arange(horizon, device=origins.device)]


def _scale_interval(quantiles: Tensor, factor: Tensor | float) -> Tensor:
    return quantiles[..., 1:2] + factor * (quantiles - quantiles[..., 1:2])


def _widen_by_backtest(quantiles: Tensor, values: Tensor, ages: Tensor) -> Tensor:
    """Return the first origin of `quantiles` [B, P, T, 3], widened if the earlier ones missed too many of `values`."""
    horizon, origins = quantiles.shape[2], values.shape[1] - 1 - ages
    low, median, high = quantiles.unbind(-1)
    errors = _get_targets(pad_steps(values, 0, horizon), origins, horizon) - median
    errors = errors.masked_fill((~values.isnan()).cumsum(1)[:, origins, None] < _MIN_BACKTEST_HISTORY, torch.nan)
    ratios = (errors / (torch.where(errors > 0, high, low) - median)).abs().clamp(max=_MAX_BACKTEST_WIDENING).flatten(1)
    factor = ratios.nanquantile(QUANTILES[-1] - QUANTILES[0], 1).nan_to_num(1).clamp(min=1)
    # Few independent forecasts are weak evidence, so the factor stays nearer to 1.
    horizon_count = (~ratios.isnan()).sum(1).clamp(max=ages[-1]) / horizon
    factor = factor ** (horizon_count / (horizon_count + _PRIOR_HORIZONS))
    return _scale_interval(quantiles[:, 0], factor[:, None, None])
