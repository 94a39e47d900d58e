"""The forecasting task: series in, and their next steps out, with an 80% interval."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_hub import Budget, Chart, Corpus, DataSource, Kind, Prediction, Split, Task, UserError
from s2s_hub.toolkit import Backend, deferred, format_count, lazy_import

if TYPE_CHECKING:
    from datasets import Dataset

    from s2s_forecasting import calibration, inference, metrics, processing, training
    from s2s_forecasting import corpus as corpora
    from s2s_forecasting.processing import SeriesProcessor
    from s2s_forecasting.recipe import ForecastRecipe
    from s2s_hub import models
    from s2s_hub.models import RecurrentForecaster
else:
    calibration = lazy_import("s2s_forecasting.calibration")
    corpora = lazy_import("s2s_forecasting.corpus")
    inference = lazy_import("s2s_forecasting.inference")
    metrics = lazy_import("s2s_forecasting.metrics")
    models = lazy_import("s2s_hub.models")
    processing = lazy_import("s2s_forecasting.processing")
    training = lazy_import("s2s_forecasting.training")


class Forecasting(Task["RecurrentForecaster", "SeriesProcessor", "ForecastRecipe"]):
    input_kind = output_kind = Kind.SERIES
    metrics = ()
    recipe_class = deferred("s2s_forecasting.recipe:ForecastRecipe")
    predict_options = frozenset({"horizon"})
    hub_tag = "time-series-forecasting"
    description = "a series to its next values"

    def read(self, source: DataSource) -> Corpus:
        return corpora.read_corpus(source)

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: ForecastRecipe, base_model: RecurrentForecaster, processor: SeriesProcessor
    ) -> tuple[ForecastRecipe, SeriesProcessor]:
        return training.inherit_recipe(recipe, base_model.config, processor), processor

    def settle(self, corpus: Corpus, recipe: ForecastRecipe) -> ForecastRecipe:
        return training.resolve_recipe(corpora.as_series_corpus(corpus).panel, recipe)

    def hold_out(self, corpus: Corpus, recipe: ForecastRecipe, seed: int) -> tuple[Corpus, Corpus]:
        return corpora.hold_out_ends(corpora.as_series_corpus(corpus), recipe)

    def augment(self, corpus: Corpus, recipe: ForecastRecipe, seed: int) -> Corpus:
        return training.sample_training_origins(corpora.as_series_corpus(corpus), recipe, seed)

    def build_processor(self, corpus: Corpus, recipe: ForecastRecipe) -> SeriesProcessor:
        return training.build_processor(corpora.as_series_corpus(corpus).panel, recipe)

    def encode(self, corpus: Corpus, processor: SeriesProcessor) -> Dataset:
        return training.encode_windows(corpora.as_series_corpus(corpus), processor)

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: SeriesProcessor,
        recipe: ForecastRecipe,
        budget: Budget,
        base_model: RecurrentForecaster | None = None,
    ) -> tuple[RecurrentForecaster, ForecastRecipe]:
        return training.build_model(corpora.as_series_corpus(corpus), processor, recipe, base_model)

    def precompute(
        self,
        train: Split,
        valid: Split,
        model: RecurrentForecaster,
        processor: SeriesProcessor,
        recipe: ForecastRecipe,
        budget: Budget,
    ) -> tuple[Split, Split]:
        processing.check_device(model.device)
        train_corpus = corpora.as_series_corpus(train.corpus)
        return train, training.prepare_validation(train_corpus, valid, processor, recipe.valid_rows)

    def collate(self, batch: Mapping[str, list[Any]], processor: SeriesProcessor) -> dict[str, Any]:
        return training.collate_windows(batch, processor)

    def calibrate(self, valid: Split, model: RecurrentForecaster, processor: SeriesProcessor) -> None:
        calibration.calibrate_model(model, processor, corpora.as_series_corpus(valid.corpus))

    def is_one_input(self, value: Any) -> bool:
        return not isinstance(value, list | tuple)

    def load(self, model_directory: Path) -> tuple[RecurrentForecaster, SeriesProcessor]:
        model = models.RecurrentForecaster.from_pretrained(model_directory)
        return model, processing.SeriesProcessor.from_pretrained(model_directory)

    def predict(
        self,
        model: RecurrentForecaster | Backend,
        processor: SeriesProcessor,
        inputs: Sequence[Any],
        n_best: int = 1,
        **options: Any,
    ) -> list[list[Prediction]]:
        assert isinstance(model, models.RecurrentForecaster)  # The task has no export.
        if n_best != 1:
            raise UserError(f"A forecaster gives one forecast with its interval, so n_best={n_best} is not supported.")
        horizon = inference.resolve_horizon(options.get("horizon"), processor)
        return [[inference.predict_table(model, processor, model_input, horizon)] for model_input in inputs]

    def plot(self, prediction: Prediction) -> list[Chart]:
        return [] if prediction.abstained else inference.create_charts(prediction)

    def show(self, prediction: Prediction) -> str:
        return prediction.line if prediction.abstained else inference.format_csv(prediction.output)

    def measure(
        self, model: RecurrentForecaster, processor: SeriesProcessor, corpus: Corpus, **options: Any
    ) -> dict[str, float]:
        horizon = inference.resolve_horizon(options.get("horizon"), processor)
        return metrics.compute_scores(model, processor, corpora.as_series_corpus(corpus), horizon)

    def describe(self, model: RecurrentForecaster) -> str:
        config = model.config
        network = f"{config.cell.upper()}{' encoder-decoder' * bool(config.history)}"
        return f"The mean of {format_count(config.members, network)} of width {config.hidden_size}"

    def describe_stored_data(self, model: RecurrentForecaster) -> str | None:
        if model.config.history:
            return None
        return "The model holds the seasonal medians of its training series, which can equal values of that series."

    def format_forward_example(self, model: RecurrentForecaster) -> str:
        count, horizon = len(model.config.covariates or ()), model.config.horizon
        lines = [
            "import torch\n",
            "# The observed values, and the step number of the last one, counted from 1970-01-01.",
            'inputs = {"past_values": torch.tensor([[3.0, 4.0, 2.0]]), "last_step": torch.tensor([659])}',
        ]
        if count:
            lines += [
                "# The covariates, in the order of model.config.covariates. NaN marks an unknown value.",
                f'inputs["past_covariates"] = torch.rand(1, 3, {count})',
                f'inputs["future_covariates"] = torch.rand(1, {horizon}, {count})',
            ]
        return "\n".join([*lines, "print(model(**inputs).quantiles)"])
