"""Trains a forecaster on each corpus, and scores it beside statsforecast on the same origins. It prints JSON Lines."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import s2s_hub
from measure import run_command
from quality import Results, evaluate, train


@dataclass(frozen=True)
class Benchmark:
    files: tuple[str, ...]
    """The training file, then any file with the later values. One file is split after three quarters of its rows."""
    frequency: str
    horizon: int
    minutes: float
    stride: int
    """The steps between the origins on which both systems are scored."""
    peer_model: str


BENCHMARKS = {
    **{
        name: Benchmark((f"groundwater/{name}_train.csv", f"groundwater/{name}_full.csv"), "D", 30, 2, 30, "arimax")
        for name in ("germany", "usa")
    },
    "m4-hourly": Benchmark(("m4/hourly_train.csv", "m4/hourly_test.csv"), "h", 48, 5, 48, "mstl"),
    "river": Benchmark(("series/cauquenes_monthly.csv",), "MS", 12, 1, 1, "ets"),
    "sunspots": Benchmark(("series/sunspots.csv",), "MS", 12, 1, 5, "ets"),
}
_SEASONS = {"D": 7, "h": 24, "MS": 12}
_KEYS = ["unique_id", "ds"]


def read_table(path: Path, frequency: str) -> pd.DataFrame:
    """Return the columns `unique_id`, `ds`, `y` and any covariates, with a row for every step."""
    table = pd.read_csv(path)
    if "unique_id" not in table:
        table.insert(0, "unique_id", "series")
    table.columns = [*_KEYS, "y", *table.columns[3:]]
    table["ds"] = pd.to_datetime(table.ds)
    groups = table.set_index("ds").groupby("unique_id", sort=False)
    return groups.apply(lambda rows: rows.asfreq(frequency)).reset_index()


def forecast_from_cutoffs(
    model_directory: Path, table: pd.DataFrame, horizon: int, stride: int, origin_count: int
) -> pd.DataFrame:
    """The last origin is `horizon` steps before the end of each series. Covariates are known up to the horizon."""
    pipe, forecasts = s2s_hub.pipeline(model_directory), []
    remaining_steps = table.groupby("unique_id").cumcount(ascending=False)
    for offset in range(0, origin_count * stride, stride):
        is_past = remaining_steps >= offset + horizon
        visible = table.assign(y=table.y.where(is_past))[is_past | (remaining_steps >= offset) & (table.shape[1] > 3)]
        forecast = pipe(visible).rename(columns={"date": "ds"})
        cutoffs = table[is_past].groupby("unique_id").ds.max()
        forecasts.append(forecast.assign(cutoff=forecast.unique_id.map(cutoffs)))
    return pd.concat(forecasts)


def score_forecasts(forecasts: pd.DataFrame, table: pd.DataFrame, train_table: pd.DataFrame, season: int) -> Results:
    """It shares no code with `evaluate`. MASE is scaled on the training split, as in the M4 competition."""
    last_values = table[_KEYS].assign(last_value=table.groupby("unique_id").y.ffill()).rename(columns={"ds": "cutoff"})
    rows = forecasts.merge(table, on=_KEYS).merge(last_values, on=["unique_id", "cutoff"]).dropna(subset="y")
    errors = (rows.forecast - rows.y).abs()
    scales = train_table.groupby("unique_id").y.diff(season).abs().groupby(train_table.unique_id).mean()
    return {
        "steps_scored": len(rows),
        "mae": errors.mean(),
        "mae_over_last_value": errors.mean() / (rows.last_value - rows.y).abs().mean(),
        "mase": (errors.groupby(rows.unique_id).mean() / scales).mean(),
        "coverage": 100 * rows.y.between(rows.low, rows.high).mean(),
    }


def run_benchmark(name: str, arguments: argparse.Namespace) -> None:
    benchmark, work_directory = BENCHMARKS[name], arguments.work / name
    work_directory.mkdir(parents=True, exist_ok=True)
    train_table, *later = (read_table(arguments.data / file, benchmark.frequency) for file in benchmark.files)
    table = pd.concat([train_table, *later]).drop_duplicates(_KEYS).sort_values(_KEYS, ignore_index=True)
    train_table = train_table if later else train_table[: len(train_table) * 3 // 4]
    train_table.to_csv(train_path := work_directory / "train.csv", index=False)
    table.to_csv(full_path := work_directory / "full.csv", index=False)
    test_steps = (len(table) - len(train_table)) // table.unique_id.nunique()
    origins = (benchmark.horizon, benchmark.stride, (test_steps - benchmark.horizon) // benchmark.stride + 1)

    def report(system: str, forecasts: pd.DataFrame, results: Results) -> None:
        results |= score_forecasts(forecasts, table, train_table, _SEASONS[benchmark.frequency])
        print(json.dumps({"run": name, "system": system} | results), flush=True)

    settings = [f"--set=horizon={benchmark.horizon}", f"--set=covariates={','.join(table.columns[3:])}"]
    budget = [] if arguments.no_time_limit else ["--max-minutes", benchmark.minutes]
    for seed in arguments.seeds:
        results = train(work_directory, "forecasting", "--train", train_path, "--seed", seed, *settings, *budget)
        if benchmark.stride < test_steps:
            scores = evaluate(work_directory, "--test", full_path)
            results["evaluate"] = {key: score for key, score in scores.items() if "/" not in key}
        report("s2s-hub", forecast_from_cutoffs(work_directory / "model", table, *origins), results | {"seed": seed})
    if arguments.peer:
        model = benchmark.peer_model
        script, output_path = Path(__file__).with_name("statsforecast_peer.py"), work_directory / f"{model}.csv"
        process = run_command(arguments.peer, script, model, full_path, output_path, benchmark.frequency, *origins)
        forecasts = pd.read_csv(output_path, parse_dates=["ds", "cutoff"])
        report(f"statsforecast {model}", forecasts, {"cpu_seconds": round(process.cpu_seconds, 1)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of corpora that docs/benchmarks.md describes")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--peer", type=Path, metavar="PYTHON", help="a Python that has statsforecast")
    parser.add_argument("--no-time-limit", action="store_true", help="train for the recipe's steps on any machine")
    parser.add_argument("--work", type=Path, default=Path("runs/forecasting"), help="default: %(default)s")
    arguments = parser.parse_args()
    for name in arguments.only:
        run_benchmark(name, arguments)


if __name__ == "__main__":
    main()
