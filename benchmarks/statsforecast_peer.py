"""Writes statsforecast's rolling-origin forecasts of a long table. It runs in the peer's own environment.

A model is fitted once, before the first origin, and is given the later values at each origin. statsforecast takes no
missing values, so gaps are filled forward. Further columns are regressors whose future is known.
"""

import argparse
from pathlib import Path

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import MSTL, AutoARIMA, AutoETS

MODELS = {
    "arimax": AutoARIMA(approximation=True, alias="forecast"),
    "ets": AutoETS(season_length=12, alias="forecast"),
    "mstl": MSTL(season_length=[24, 168], alias="forecast"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("table", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("frequency")
    for name in ("horizon", "stride", "origin_count"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.table, parse_dates=["ds"])
    table = table.fillna(table.groupby("unique_id").ffill())
    forecasts = StatsForecast([MODELS[arguments.model]], arguments.frequency).cross_validation(
        arguments.horizon,
        table,
        arguments.origin_count,
        arguments.stride,
        level=[80],
        refit=arguments.origin_count == 1,
    )
    forecasts = forecasts.rename(columns={"forecast-lo-80": "low", "forecast-hi-80": "high"})
    forecasts.drop(columns="y").to_csv(arguments.output, index=False)


if __name__ == "__main__":
    main()
