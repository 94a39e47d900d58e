import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModel

import s2s_hub
from s2s_hub import UserError
from support.paths import SAVED_DIRECTORY
from support.series import SMALL, generate_seasonal_series

FORMAT_1_DIRECTORY = SAVED_DIRECTORY / "forecaster-1"
REVENUE_PATH = Path(__file__).with_name("cases") / "revenue.csv"


def train(directory, table, steps, settings=None, **arguments):
    return s2s_hub.train(
        "forecasting", table, output=directory, max_steps=steps, settings=SMALL | (settings or {}), **arguments
    ).output


def generate_shop(number, start, days, level):
    """Daily sales with a weekly season, which a promotion raises by half of `level`."""
    rng, dates = np.random.default_rng(number), pd.date_range(start, periods=days)
    promotion = rng.integers(2, size=days)
    sold = level * (1 + 0.3 * (dates.day_of_week >= 5) + 0.5 * promotion + rng.normal(0, 0.02, days))
    return pd.DataFrame({"shop": f"shop {number}", "day": dates, "sold": sold, "promotion": promotion})


def hide_last_values(table, count):
    return table.assign(sold=table.sold.mask(table.groupby("shop").cumcount(ascending=False) < count))


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return train(tmp_path_factory.mktemp("single"), generate_seasonal_series(300), 40, {"learning_rate": 0.03})


@pytest.fixture(scope="module")
def pipe(model_directory):
    return s2s_hub.pipeline(model_directory)


@pytest.fixture(scope="module")
def shops():
    return pd.concat([generate_shop(1, "2024-01-01", 150, 20), generate_shop(2, "2024-02-10", 90, 30_000)])


@pytest.fixture(scope="module")
def shops_directory(tmp_path_factory, shops):
    settings = {"covariates": "promotion", "horizon": 5, "learning_rate": 0.03, "dropout": 0}
    return train(tmp_path_factory.mktemp("shops"), shops.groupby("shop").head(-10), 80, settings)


@pytest.fixture(scope="module")
def shops_pipe(shops_directory):
    return s2s_hub.pipeline(shops_directory)


def test_forecast_follows_the_season_and_is_never_negative(pipe):
    table = generate_seasonal_series(312)
    forecast = pipe(table[:300])
    assert list(forecast.columns) == ["date", "forecast", "low", "high"]
    assert list(forecast.date) == list(table.date[300:])
    assert np.abs(forecast.forecast - table.level[300:].to_numpy()).mean() < 1.5
    assert (forecast.low <= forecast.forecast).all() and (forecast.forecast <= forecast.high).all()
    assert forecast.low.min() == 0


def test_cli_pipeline_and_auto_model_agree(cli, pipe, model_directory, tmp_path):
    (table := generate_seasonal_series(300)).to_csv(tmp_path / "series.csv", index=False)
    expected = pipe(table)
    printed = pd.read_csv(io.StringIO(cli("predict", model_directory, "--input", tmp_path / "series.csv")[1]))
    np.testing.assert_allclose(printed.forecast, expected.forecast, rtol=1e-6)
    record = json.loads(cli("predict", model_directory, tmp_path / "series.csv", "--json")[1])["output"][0]
    assert (record["date"], record["high"]) == ("2005-01-01", pytest.approx(expected.high[0]))
    assert pipe(table.set_index("date").level).equals(expected)
    inputs = {"past_values": torch.tensor(table.level.to_numpy())[None], "last_step": torch.tensor([34 * 12 + 11])}
    quantiles = AutoModel.from_pretrained(model_directory)(**inputs).quantiles
    np.testing.assert_allclose(quantiles[0, :, 1].detach(), expected.forecast, rtol=1e-6)


def test_gap_is_masked_and_not_zero(pipe):
    table = generate_seasonal_series(292)
    empty, zero = (table.assign(level=table.level.mask(table.index == 290, value)) for value in (np.nan, 0.0))
    assert pipe(empty).equals(pipe(table.drop(290)))
    assert not pipe(empty).equals(pipe(zero))


def test_unseen_series_with_another_level_and_a_trend_gets_a_sound_forecast(pipe):
    table = generate_seasonal_series(252, trend=1.0)
    table["level"] += 5000
    assert np.abs(pipe(table[:240]).forecast - table.level[240:].to_numpy()).mean() < 6  # Seasonal naive: 12.


def test_forecast_is_in_the_time_zone_of_its_input(pipe):
    table = generate_seasonal_series(72)
    table["date"] = table.date.dt.tz_localize("America/New_York")
    assert list(map(str, pipe(table[:60]).date)) == list(map(str, table.date[60:]))


def test_horizon_option_shortens_a_forecast_and_other_options_are_refused(pipe):
    table = generate_seasonal_series(60)
    assert pipe(table, horizon=3).equals(pipe(table)[:3])
    for options in ({"horizon": 60}, {"horizon": 0}, {"horizon": 2.5}, {"nonsense": 1}, {"n_best": 2}):
        with pytest.raises(UserError, match=next(iter(options))):
            pipe(table, **options)


def test_confidence_is_the_backtest_coverage_and_a_low_one_is_a_warning(pipe):
    table = generate_seasonal_series(32)  # Allows one backtest, from the 20th value.
    backtest, prediction = pipe(table[:20]), pipe.predict(table)[0][0]
    assert prediction.confidence == table.level[20:].reset_index(drop=True).between(backtest.low, backtest.high).mean()
    shifted = pipe.predict(table.assign(level=table.level + 500 * (table.index >= 20)))[0][0]
    assert shifted.confidence == 0 and "held only 0%" in shifted.warnings[0]
    short = pipe.predict(table[:5])[0][0]
    assert short.confidence is None and "fewer than 12 values" in short.warnings[0]


def test_forecast_below_min_confidence_is_printed_as_the_fallback(pipe):
    prediction = pipe.predict(generate_seasonal_series(200), min_confidence=1.0, fallback="unsure")[0][0]
    assert (pipe.task.show(prediction), pipe.task.plot(prediction)) == ("unsure", [])


def test_series_of_another_frequency_is_refused(pipe):
    with pytest.raises(UserError, match=r"every day.*every month"):
        pipe(pd.Series(1.0, pd.date_range("2001-01-01", periods=30)))


def test_evaluate_scores_unseen_origins_beside_updated_baselines(model_directory):
    table = generate_seasonal_series(420)
    scores, levels = s2s_hub.evaluate(model_directory, table), table.level.to_numpy()
    pairs = [(origin, index) for origin in range(299, 419) for index in range(origin + 1, min(origin + 13, 420))]
    errors = [
        np.abs(levels[index] - [levels[origin], levels[index - 12], np.median(levels[index % 12 : origin + 1 : 12])])
        for origin, index in pairs
    ]
    actual = [scores[f"mae_{name}"] for name in ("last_value", "seasonal_naive", "seasonal_median")]
    assert actual == pytest.approx(np.mean(errors, 0))
    assert scores["mase"] == pytest.approx(scores["mae"] / np.abs(levels[12:300] - levels[:288]).mean())
    assert scores["mae"] < 1.1 * scores["mae_seasonal_median"] and 70 <= scores["coverage"] <= 92


def test_fine_tuning_applies_dropout_and_moves_the_first_test_origin(model_directory, tmp_path):
    table, settings = generate_seasonal_series(362), {"dropout": 0.5}
    s2s_hub.train(
        "forecasting", table[:360], output=tmp_path, from_model=model_directory, max_steps=1, settings=settings
    )
    assert json.loads((tmp_path / "config.json").read_text())["dropout"] == 0.5
    expected = np.mean(
        [abs(table.level[last] - table.level[first]) for first, last in ((359, 360), (359, 361), (360, 361))]
    )
    assert s2s_hub.evaluate(tmp_path, table)["mae_last_value"] == pytest.approx(expected)


def test_weights_do_not_depend_on_validation_values(tmp_path):
    table, weights = generate_seasonal_series(200), []
    for factor in (1, 50):
        changed = table.assign(level=table.level.mask(table.index >= 170, factor * table.level))
        weights.append((train(tmp_path / str(factor), changed, steps=1) / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]


def test_validation_file_continues_the_training_series(tmp_path):
    table = generate_seasonal_series(102)
    scores = json.loads((train(tmp_path, table[:100], 1, valid=table[100:]) / "training.json").read_text())[
        "validation"
    ]
    errors = (table.level - table.level.shift(12)).abs()
    assert scores["mae_seasonal_naive"] == pytest.approx(errors[[100, 101, 101]].mean(), abs=1e-3)


def test_badly_trained_model_falls_back_to_the_baseline_that_validation_prefers(tmp_path):
    table = generate_seasonal_series(200).assign(level=np.random.default_rng(0).normal(size=200).cumsum())
    model_directory = train(tmp_path, table, 1, {"horizon": 1, "learning_rate": 30})
    config = json.loads((model_directory / "config.json").read_text())
    assert (config["fallback"], config["fallback_weight"]) == ("last_value", 1)
    assert s2s_hub.pipeline(model_directory)(table).forecast[0] == pytest.approx(table.level.iloc[-1])


def test_saved_files_hold_no_training_value(tmp_path):
    text = "".join(path.read_text() for path in train(tmp_path, REVENUE_PATH, 2).glob("*.json"))
    numbers = np.array(re.findall(r"\d+\.\d+", text), float)[:, None]
    revenues = pd.read_csv(REVENUE_PATH).revenue.to_numpy()
    assert min(np.abs(numbers - revenues).min(), np.abs(numbers**2 - revenues).min()) > 1


def test_known_future_covariates_drive_each_series_forecast(shops_pipe, shops):
    table = pd.concat([shops, generate_shop(3, "2030-05-01", 70, 0.4)])  # The model has not seen the third.
    prediction, expected = shops_pipe.predict(hide_last_values(table, 5))[0][0], table.groupby("shop").tail(5)
    assert list(prediction.output.columns) == ["shop", "date", "forecast", "low", "high"]
    assert prediction.output[["shop", "date"]].to_numpy().tolist() == expected[["shop", "day"]].to_numpy().tolist()
    assert np.abs(prediction.output.forecast / expected.sold.to_numpy() - 1).mean() < 0.08  # Without them: 0.2.
    assert not prediction.warnings

    charts = shops_pipe.task.plot(prediction)
    assert [chart.title for chart in charts] == ["shop 1", "shop 2", "shop 3"]
    assert charts[1].lines[1].y == prediction.output.forecast[5:10].tolist()
    assert charts[1].subplots[0].y[-5:] == expected.promotion[5:10].tolist()


@pytest.mark.parametrize(
    ("known_steps", "message"), [(0, "their past alone"), (2, "only some of the 5 steps"), (9, "covers only that many")]
)
def test_known_future_of_another_length_is_a_warning(shops_pipe, shops, known_steps, message):
    prediction = shops_pipe.predict(hide_last_values(shops, known_steps))[0][0]
    assert len(prediction.output) == 10 and message in prediction.warnings[0]


def test_printed_forecast_keeps_a_series_name_as_text(shops_pipe, shops):
    prediction = shops_pipe.predict(shops.replace({"shop 1": '=SUM(1,"2")'}))[0][0]
    printed = pd.read_csv(io.StringIO(shops_pipe.task.show(prediction)))
    assert list(printed.shop.unique()) == ['\'=SUM(1,"2")', "shop 2"]


def test_device_without_float64_is_refused(pipe, monkeypatch):
    monkeypatch.setattr(type(pipe.model), "device", torch.device("mps"))
    with pytest.raises(UserError, match="float64, which the device mps lacks"):
        pipe(generate_seasonal_series(30))


def test_missing_covariate_column_is_refused(shops_pipe, shops):
    with pytest.raises(UserError, match="no column 'promotion'"):
        shops_pipe(shops.drop(columns="promotion"))


def test_evaluate_scores_each_series_after_its_own_end(shops_directory, shops):
    scores = s2s_hub.evaluate(shops_directory, shops, horizon=1)
    changes = shops.groupby("shop").sold.diff().abs().groupby(shops.shop).tail(10)
    assert scores["mae_last_value"] == pytest.approx(changes.mean())
    assert scores["mase"] == pytest.approx((scores["mase/shop 1"] + scores["mase/shop 2"]) / 2)
    assert scores["mae"] < scores["mae_unknown_future"] / 2
    assert not any("shop 1" in path.read_text() for path in shops_directory.glob("*.json"))


def test_format_1_model_gives_released_forecasts_and_refuses_another_series():
    pipe, table = s2s_hub.pipeline(FORMAT_1_DIRECTORY), generate_seasonal_series(60)
    expected = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_text())
    np.testing.assert_allclose(pipe(table)[["forecast", "low", "high"]], expected, atol=1e-3)
    with pytest.raises(UserError, match="far from those that this model was trained on"):
        pipe(table.assign(level=table.level + 350))


def test_format_1_model_is_fine_tuned_on_a_series_that_it_would_refuse(tmp_path):
    s2s_hub.train("forecasting", REVENUE_PATH, output=tmp_path, from_model=FORMAT_1_DIRECTORY, max_steps=1)
    revenues = pd.read_csv(REVENUE_PATH).revenue
    assert revenues.min() < s2s_hub.pipeline(tmp_path)(REVENUE_PATH).forecast.mean() < revenues.max()


def test_format_1_checkpoint_resumes_to_released_forecasts(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED_DIRECTORY / "checkpoint-forecasting-1", tmp_path / "run"))
    s2s_hub.train(**json.loads(Path("arguments.json").read_text()), output=".", resume=True)
    actual = s2s_hub.pipeline(".")("series.csv", horizon=2)[["forecast", "low", "high"]]
    np.testing.assert_allclose(actual, [[26.4778, 24.3216, 29.5644], [24.4824, 22.551, 26.9069]], atol=0.01)
