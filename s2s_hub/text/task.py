"""The base class of text-to-text tasks. It is on the inference path, so it imports the rest lazily."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from s2s_hub.backends.base import Backend
from s2s_hub.backends.exported_tokenizer import ExportedTokenizer
from s2s_hub.backends.onnx_runtime import OnnxBackend
from s2s_hub.data.columns import ColumnNames
from s2s_hub.decoding.confidence import CONFIDENCE_KEY
from s2s_hub.decoding.generator import generate_texts
from s2s_hub.errors import UnsupportedByExportError, UserError
from s2s_hub.persistence.loading import check_tokenizer_matches
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.lookup import LookupTable
from s2s_hub.tasks.types import Alignment, Budget, Corpus, DataSource, Kind, Prediction, Split
from s2s_hub.text.segmentation import Segments, join_predictions
from s2s_hub.tokenization.encoding import check_texts, encode_bounded
from s2s_hub.utils.lazy_imports import deferred, lazy_import

if TYPE_CHECKING:
    from datasets import Dataset
    from torch import Tensor
    from transformers import LogitsProcessorList, TokenizersBackend

    from s2s_hub import models
    from s2s_hub.data import pairs, splitting
    from s2s_hub.decoding import attention_maps, log_likelihood, streaming
    from s2s_hub.exporters import model_graphs
    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
    from s2s_hub.text import calibration, training
    from s2s_hub.text.recipe import TextRecipe
else:
    models = lazy_import("s2s_hub.models")
    pairs = lazy_import("s2s_hub.data.pairs")
    splitting = lazy_import("s2s_hub.data.splitting")
    attention_maps = lazy_import("s2s_hub.decoding.attention_maps")
    log_likelihood = lazy_import("s2s_hub.decoding.log_likelihood")
    streaming = lazy_import("s2s_hub.decoding.streaming")
    model_graphs = lazy_import("s2s_hub.exporters.model_graphs")
    calibration = lazy_import("s2s_hub.text.calibration")
    training = lazy_import("s2s_hub.text.training")

_MAX_CALIBRATION_ROWS = 1000


class TextTask[RecipeT: TextRecipe = TextRecipe](Task["RecurrentSeq2SeqModel", "PairTokenizer", RecipeT]):
    """Maps text to text with the recurrent encoder-decoder. A subclass sets `columns` and `metrics`."""

    input_kind = Kind.TEXT
    output_kind = Kind.TEXT
    accepts_lookup = True
    metrics: ClassVar[tuple[str, ...]] = ("exact_match", "chrf", "bleu", "cer")
    recipe_class: ClassVar[type[TextRecipe]] = deferred("s2s_hub.text.recipe:TextRecipe")
    columns: ClassVar[ColumnNames] = ColumnNames()
    model_class: ClassVar[type[RecurrentSeq2SeqModel]] = deferred("s2s_hub.models:RecurrentSeq2SeqModel")

    @property
    def has_exact_outputs(self) -> bool:
        """Whether an output is either right or wrong, so that its confidence is a calibrated probability."""
        return self.metrics[:1] == ("exact_match",)

    def options(self, corpus: Corpus) -> dict[str, Any]:
        """Return the `task_options` that `split` needs. They are saved in the config, so they must hold no rows."""
        return {}

    def split(self, text: str, options: Mapping[str, Any]) -> list[str]:
        """Split an input into the segments that the model takes one at a time. Their outputs are joined."""
        return [text]

    def segment(self, text: str, options: Mapping[str, Any]) -> Segments:
        """Apply `split`. Override it to put other text than spaces and line breaks around the outputs."""
        texts = [segment for segment in self.split(text.strip(), options) if segment.strip()]
        line_breaks = ["\n" * segment[len(segment.rstrip()) :].count("\n") or None for segment in texts[:-1]]
        return Segments(texts, ["", *line_breaks, ""] if texts else [""])

    def format_sources(self, inputs: Sequence[Any], tokenizer: PairTokenizer) -> list[str]:
        """Return the encoder's text for each input. Override it if the inputs are not plain text."""
        return list(inputs)

    def read(self, source: DataSource) -> Corpus:
        return pairs.read_pairs(source, self.columns)

    def hold_out(self, corpus: Corpus, recipe: RecipeT, seed: int) -> tuple[Corpus, Corpus]:
        return splitting.hold_out_by_source(corpus, recipe.valid_rows, seed)

    def build_processor(self, corpus: Corpus, recipe: RecipeT) -> PairTokenizer:
        return training.build_tokenizer(corpus, recipe)

    def encode(self, corpus: Corpus, processor: PairTokenizer) -> Dataset:
        return training.encode_pairs(corpus, processor, lambda sources: self.format_sources(sources, processor))

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: PairTokenizer,
        recipe: RecipeT,
        budget: Budget,
        base_model: RecurrentSeq2SeqModel | None = None,
    ) -> tuple[RecurrentSeq2SeqModel, RecipeT]:
        statistics = calibration.summarize_corpus(corpus, self.format_sources, processor, recipe, base_model)
        task_options = self.options(corpus) | {CONFIDENCE_KEY: statistics}
        return training.build_model(self.model_class, encoded, processor, recipe, budget, base_model, task_options)

    def collate(self, batch: Mapping[str, list[Any]], processor: PairTokenizer) -> dict[str, Any]:
        return training.collate_pairs(batch, processor)

    def load(self, model_directory: Path) -> tuple[RecurrentSeq2SeqModel, PairTokenizer]:
        model = self.model_class.from_pretrained(model_directory)
        tokenizer = models.PairTokenizer.from_pretrained(model_directory)
        _check_vocabulary_sizes(model.config, tokenizer, model_directory)
        return model, tokenizer

    def calibrate(self, valid: Split, model: RecurrentSeq2SeqModel, processor: PairTokenizer) -> None:
        task_options = model.config.task_options = dict(model.config.task_options or {})
        parameters = calibration.get_source_statistics(task_options.get(CONFIDENCE_KEY, {}))
        task_options[CONFIDENCE_KEY] = dict(parameters)
        inputs = list(valid.inputs[:_MAX_CALIBRATION_ROWS])
        if self.has_exact_outputs:
            predictions = [best for best, *_ in self.predict(model, processor, inputs)]
            parameters |= calibration.calibrate_predictions(predictions, valid.corpus)
        if "successors" in parameters:
            texts = self.format_sources(inputs, processor)
            parameters["novel_rate"] = calibration.estimate_novel_rate(texts, parameters["successors"])
        task_options[CONFIDENCE_KEY] = parameters

    def predict(
        self,
        model: RecurrentSeq2SeqModel | Backend,
        processor: PairTokenizer,
        inputs: Sequence[Any],
        n_best: int = 1,
        **options: Any,
    ) -> list[list[Prediction]]:
        segmented = self._segment_inputs(model, processor, inputs)
        all_texts = [text for texts, _ in segmented for text in texts]
        predictions = iter(self.predict_segments(model, processor, all_texts, n_best, **options))
        return [
            join_predictions([next(predictions) for _ in texts], separators, n_best, self.has_exact_outputs)
            for texts, separators in segmented
        ]

    def predict_segments(
        self,
        model: RecurrentSeq2SeqModel | Backend,
        processor: PairTokenizer,
        texts: Sequence[str],
        n_best: int = 1,
        lookup: LookupTable | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        """Return the n-best list of each text, from `lookup` if it has the text, and otherwise from the model."""
        entries = [lookup.get_predictions(text, n_best) if lookup else [] for text in texts]
        missing = [text for text, predictions in zip(texts, entries, strict=True) if not predictions]
        generated = iter(generate_texts(model, processor, missing, n_best, is_exact=self.has_exact_outputs, **options))
        return [predictions or next(generated) for predictions in entries]

    def stream(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, model_input: Any, **options: Any
    ) -> Iterator[str | Prediction]:
        def generate(processors: LogitsProcessorList) -> Prediction:
            return self.predict(model, processor, [model_input], logits_processor=processors, **options)[0][0]

        if len(self._segment_inputs(model, processor, [model_input])[0].texts) == 1:
            return streaming.stream_partial_outputs(generate, processor)
        return super().stream(model, processor, model_input, **options)

    def score(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, inputs: Sequence[Any], outputs: Sequence[str]
    ) -> list[float]:
        return log_likelihood.score_pairs(model, processor, self.format_sources(inputs, processor), outputs)

    def ranker(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, candidates: Sequence[str]
    ) -> Callable[[Any], list[float]]:
        targets = encode_bounded(processor, candidates)

        def score_candidates(model_input: Any) -> list[float]:
            source = log_likelihood.encode_source(model, processor, self.format_sources([model_input], processor)[0])
            return log_likelihood.score_targets(model, source, targets).tolist()

        return score_candidates

    def align(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, model_input: Any, prediction: Prediction
    ) -> list[Alignment]:
        if model.config.attention == "none" and not model.config.transducer:
            return []
        segments = self._segment_inputs(model, processor, [model_input])[0].texts
        return [
            attention_maps.align_texts(model, processor, source.strip(), output)
            for source, output in zip(segments, prediction.parts or [prediction.output], strict=False)
            if output.strip()
        ]

    def export(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, export_directory: Path, int8: bool
    ) -> None:
        model_graphs.export_text_search(model, export_directory, int8)
        try:  # A subclass's `predict` may pass options that the graph lacks, which only a call reveals.
            self.predict(*self.load_exported(export_directory), ["a"])
        except UnsupportedByExportError as error:
            raise UserError(
                f"A {self.name} model has no export, and no --int8: its search needs {error.feature}."
            ) from None

    def load_exported(self, export_directory: Path) -> tuple[OnnxBackend, Any]:
        backend = OnnxBackend(export_directory)
        source = ExportedTokenizer(export_directory, "source_tokenizer.json")
        tokenizer = ExportedTokenizer(export_directory, source=source)
        _check_vocabulary_sizes(backend.config, tokenizer, export_directory)
        return backend, tokenizer

    def embeddings(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer
    ) -> dict[str, tuple[Tensor, TokenizersBackend]]:
        source, target = model.encoder.embedding.weight, model.decoder.embedding.weight
        return {"source": (source, processor.source), "target": (target, processor)}

    def describe(self, model: RecurrentSeq2SeqModel) -> str:
        config = model.config
        encoder = f"{config.encoder_layers}-layer {'bidirectional ' * config.bidirectional}encoder"
        extras = " and copying" * config.copying + ", as a monotonic transducer" * config.transducer
        return f"A {encoder} and {config.describe_decoder()}{extras}"

    def _segment_inputs(
        self, model: RecurrentSeq2SeqModel | Backend, processor: PairTokenizer, inputs: Sequence[Any]
    ) -> list[Segments]:
        texts = self.format_sources(inputs, processor)
        check_texts(texts)
        return [self.segment(text, model.config.task_options or {}) for text in texts]


def _check_vocabulary_sizes(config: Any, tokenizer: Any, directory: Path) -> None:
    expected = (config.source_vocab_size or config.vocab_size, config.vocab_size)
    check_tokenizer_matches(expected, (len(tokenizer.source), len(tokenizer)), directory)
