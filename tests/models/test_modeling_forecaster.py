import numpy as np
import pytest
import torch

from s2s_forecasting.baselines import compute_baselines
from s2s_hub.models import ForecasterConfig, RecurrentForecaster
from s2s_hub.models.forecast_features import compute_features

HORIZON = 10
CONFIG = {"horizon": HORIZON, "periods": [4.0, 12.0], "covariates": ["rain"], "context": 16, "history": 200}


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = RecurrentForecaster(ForecasterConfig(**CONFIG, hidden_size=8, members=2)).eval().requires_grad_(False)
    for member in model.members:
        member.head.weight.normal_()
    return model


@pytest.fixture
def inputs():
    generator = torch.Generator().manual_seed(0)
    values = torch.randn(2, 40, generator=generator, dtype=torch.double).cumsum(1)
    values[:, [5, 20, 38]] = torch.nan
    past, future = torch.rand(2, 40 + HORIZON, 1, generator=generator).split(40, 1)
    return {
        "past_values": values,
        "last_step": torch.tensor([7, 8]),
        "past_covariates": past,
        "future_covariates": future,
    }


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e7)])
def test_forecast_follows_the_scale_and_level_of_its_window(model, inputs, scale, shift):
    moved = {key: inputs[key].double() * scale + shift for key in inputs.keys() - {"last_step"}}
    actual = (model(**inputs | moved).quantiles - shift) / scale
    torch.testing.assert_close(actual, model(**inputs).quantiles, atol=1e-3, rtol=0)


def test_left_padding_does_not_change_a_forecast(model, inputs):
    padded = {key: torch.cat([inputs[key] * torch.nan, inputs[key]], 1) for key in ("past_values", "past_covariates")}
    torch.testing.assert_close(model(**inputs | padded).quantiles, model(**inputs).quantiles, atol=1e-4, rtol=0)


def test_future_values_do_not_change_a_forecast(model, inputs):
    assert model(**inputs, future_values=torch.full((2, HORIZON), 1e3)).quantiles.equal(model(**inputs).quantiles)


def test_future_covariate_affects_only_its_own_and_later_steps(model, inputs):
    changed = inputs["future_covariates"].clone()
    changed[:, 4] += 1
    differs = model(**inputs | {"future_covariates": changed}).quantiles != model(**inputs).quantiles
    assert differs.any((0, 2)).tolist() == [False] * 4 + [True] * 6


def test_training_origin_reads_no_later_value(model, inputs):
    values, covariates = (
        inputs["past_values"].float(),
        torch.cat([inputs["past_covariates"], inputs["future_covariates"]], 1),
    )
    changed = torch.cat([values[:, :-5], values[:, -5:] + 9], 1)
    first, second = (
        compute_features(model.config, series, inputs["last_step"], covariates, torch.tensor([5, 4]), training=False)
        for series in (values, changed)
    )
    differs = (model.members[0](first) != model.members[0](second)).any((0, 2, 3))
    assert differs.tolist() == [False, True]


@pytest.mark.parametrize("name", ["last_value", "seasonal_naive", "seasonal_median"])
def test_full_fallback_gives_the_baseline_of_evaluation(model, name):
    values = np.random.default_rng(0).normal(size=100)
    values[[5, 96, 99]] = np.nan
    model.config.update({"fallback": name, "fallback_weight": 1.0})
    model.config.context = 50
    actual = model(torch.tensor(values)[None], torch.tensor([0])).quantiles[0, :, 1]
    np.testing.assert_allclose(actual, compute_baselines(values, np.array([99]), 4, HORIZON)[name][0], atol=1e-4)


def test_fallback_is_withheld_where_its_baseline_fails(model):
    trend = {"past_values": torch.arange(100.0)[None], "last_step": torch.tensor([0])}
    expected = model(**trend).quantiles
    model.config.update({"fallback": "seasonal_median", "fallback_weight": 1.0})
    torch.testing.assert_close(model(**trend).quantiles, expected)


def test_interval_widens_only_when_its_backtest_misses_too_many_values(model):
    model.config.context = 64
    for member in model.members:
        member.head.weight.zero_()
    noise = {
        "past_values": torch.randn(8, 200, generator=torch.Generator().manual_seed(0)),
        "last_step": torch.zeros(8),
    }

    def measure_width(widening):
        model.config.widening = widening
        return model(**noise).quantiles.diff().sum(-1).mean().item()

    assert measure_width(6.0) == pytest.approx(2 * measure_width(3.0))
    assert 2 < measure_width(0.25) / (measure_width(3.0) / 12) < 4  # The right width is about 4 times as large.


@pytest.mark.parametrize("values", [[0.0] * 30, [7.0] * 30, [3.0], [0.0] * 29 + [5.0], [2.0] + [np.nan] * 50])
def test_degenerate_window_gives_ordered_quantiles_and_finite_gradients(model, values):
    model.train().requires_grad_(True)
    output = model(torch.tensor([values]), torch.tensor([0]), future_values=torch.ones(1, HORIZON))
    output.loss.backward()
    assert (output.quantiles.diff() >= 0).all()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
