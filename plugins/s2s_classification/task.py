"""Maps a text to one of the user's labels. This module is on the inference path, so it imports the rest lazily."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
from numpy.typing import NDArray

from s2s_classification.labels import create_label_key
from s2s_classification.processing import ClassificationProcessor
from s2s_hub import (
    Alignment,
    Budget,
    ColumnNames,
    Corpus,
    DataSource,
    Kind,
    Prediction,
    Split,
    Task,
    UserError,
    toolkit,
)
from s2s_hub.toolkit import Backend, ExportedTokenizer, OnnxBackend, deferred, lazy_import

if TYPE_CHECKING:
    import transformers
    from datasets import Dataset
    from torch import Tensor

    from s2s_classification import data, training
    from s2s_classification.recipe import ClassificationRecipe
    from s2s_hub import models
    from s2s_hub.models import RecurrentForSequenceClassification as Classifier
else:
    transformers = lazy_import("transformers")
    data = lazy_import("s2s_classification.data")
    training = lazy_import("s2s_classification.training")
    models = lazy_import("s2s_hub.models")

_MAX_BATCH_TOKENS = 4000
_MAX_BATCH_CELLS = 200_000  # Tokens times labels, which the memory of the linear members is proportional to.
_WORD_PATTERN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+")
_MAX_OCCLUDED_SPANS = 100
_MAX_DENSE_CONFUSION_LABELS = 10


class Classification(Task["Classifier", ClassificationProcessor, "ClassificationRecipe"]):
    """A prediction's score is its label's probability. Its confidence is lower for text unlike the training data."""

    input_kind, output_kind = Kind.TEXT, Kind.LABEL
    metrics = ("macro_f1", "accuracy")
    hub_tag = "text-classification"
    description = "a text to its label"
    predict_options = frozenset()
    columns = ColumnNames(
        source=("review", "tweet", "message", "comment", "content", "utterance", "question", "query", "body", "title"),
        target=(
            "labels",
            "class",
            "category",
            "sentiment",
            "polarity",
            "intent",
            "topic",
            "tag",
            "type",
            "rating",
            "y",
        ),
    )
    recipe_class = deferred("s2s_classification.recipe:ClassificationRecipe")

    def read(self, source: DataSource) -> Corpus:
        return data.read_labelled_texts(source, self.columns)

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: ClassificationRecipe, base_model: Classifier, processor: ClassificationProcessor
    ) -> tuple[ClassificationRecipe, ClassificationProcessor]:
        return training.prepare_fine_tuning(corpus, recipe, base_model, processor)

    def hold_out(self, corpus: Corpus, recipe: ClassificationRecipe, seed: int) -> tuple[Corpus, Corpus]:
        return data.hold_out_by_label(corpus, recipe.valid_rows, seed)

    def build_processor(self, corpus: Corpus, recipe: ClassificationRecipe) -> ClassificationProcessor:
        return training.build_processor(corpus, recipe)

    def encode(self, corpus: Corpus, processor: ClassificationProcessor) -> Dataset:
        return training.encode_examples(corpus, processor)

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: ClassificationProcessor,
        recipe: ClassificationRecipe,
        budget: Budget,
        base_model: Classifier | None = None,
    ) -> tuple[Classifier, ClassificationRecipe]:
        return training.build_model(encoded, processor, recipe, budget, base_model)

    def precompute(
        self,
        train: Split,
        valid: Split,
        model: Classifier,
        processor: ClassificationProcessor,
        recipe: ClassificationRecipe,
        budget: Budget,
    ) -> tuple[Split, Split]:
        self.check_references(model, valid.corpus)
        return training.add_replay_rows(train, model, processor, recipe), valid

    def collate(self, batch: Mapping[str, list[Any]], processor: ClassificationProcessor) -> dict[str, Any]:
        return training.collate_examples(batch, processor)

    def calibrate(self, valid: Split, model: Classifier, processor: ClassificationProcessor) -> None:
        training.calibrate_model(valid, model)

    def refit(
        self, examples: Split, model: Classifier, processor: ClassificationProcessor, recipe: ClassificationRecipe
    ) -> None:
        training.refit_linear_members(examples, model, processor, recipe)

    def load(self, model_directory: Path) -> tuple[Classifier, ClassificationProcessor]:
        model = models.RecurrentForSequenceClassification.from_pretrained(model_directory)
        tokenizer = transformers.TokenizersBackend.from_pretrained(model_directory)
        return model, ClassificationProcessor(tokenizer, _get_labels(model))

    def predict(
        self,
        model: Classifier | Backend,
        processor: ClassificationProcessor,
        inputs: Sequence[str],
        n_best: int = 1,
        batch_size: int | None = None,
        **unused: Any,
    ) -> list[list[Prediction]]:
        labels, predictions = _get_labels(model), []
        logits = _compute_logits(model, processor, inputs, batch_size)
        probabilities = np.exp(_log_softmax(logits))
        # With `ensemble_weights`, the logits are log-confidences. An export's config may lack the key.
        confidences = (
            np.exp(np.minimum(logits, 0)) if getattr(model.config, "ensemble_weights", None) else probabilities
        )
        for text, row, confidence_row in zip(inputs, probabilities, confidences, strict=True):
            label_ids = np.argsort(-row, kind="stable").tolist()
            ranked = dict(zip((labels[label_id] for label_id in label_ids), row[label_ids].tolist(), strict=True))
            best = [
                Prediction(label, ranked[label], details={"probabilities": ranked}, confidence=float(confidence))
                for label, confidence in zip(ranked, confidence_row[label_ids[:n_best]], strict=False)
            ]
            predictions.append(best if text.strip() else [Prediction("", confidence=0.0)])
        return predictions

    def score(
        self, model: Classifier, processor: ClassificationProcessor, inputs: Sequence[str], outputs: Sequence[str]
    ) -> list[float]:
        labels = _get_labels(model)
        for label in set(outputs) - set(labels):
            raise UserError(f"The model has no label {label!r}. {toolkit.format_suggestion(label, labels)}")
        log_probs = _log_softmax(_compute_logits(model, processor, inputs))
        return [float(row[labels.index(label)]) for row, label in zip(log_probs, outputs, strict=True)]

    def align(
        self, model: Classifier, processor: ClassificationProcessor, model_input: str, prediction: Prediction
    ) -> list[Alignment]:
        """Weight each word, or each span of words in a long text, by the fall in the label's log-odds without it."""
        words = [match.span() for match in _WORD_PATTERN.finditer(model_input)]
        if not words:
            return []
        size = math.ceil(len(words) / _MAX_OCCLUDED_SPANS)
        spans = [(words[index][0], words[index : index + size][-1][1]) for index in range(0, len(words), size)]
        occluded = [model_input[:start] + model_input[end:].lstrip() for start, end in spans]
        logits = _compute_logits(model, processor, [model_input, *occluded])
        label_id = _get_labels(model).index(prediction.output)
        log_odds = logits[:, label_id] - np.logaddexp.reduce(np.delete(logits, label_id, 1), 1)
        weights = np.maximum(log_odds[0] - log_odds[1:], 0).tolist()
        return [Alignment([prediction.output], [weights], [model_input[start:end] for start, end in spans])]

    def check_references(self, model: Classifier | Backend, corpus: Corpus) -> None:
        data.report_unknown_labels(corpus, _get_labels(model))

    def breakdown(self, outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        """Return the confusion matrix, with a key for each cell. With many labels, empty cells are omitted."""
        get_key = create_label_key(outputs, references)
        spellings = {get_key(label): label for label in (*references, *outputs)}
        expected_labels = (spellings[get_key(reference)] for reference in references)
        counts = Counter(zip(expected_labels, outputs, strict=True))
        labels, cells = sorted({label for cell in counts for label in cell}), sorted(counts)
        if len(labels) <= _MAX_DENSE_CONFUSION_LABELS:
            cells = [(expected, predicted) for expected in labels for predicted in labels]
        return {f"confusion: {expected} → {predicted}": counts[expected, predicted] for expected, predicted in cells}

    def export(self, model: Classifier, processor: ClassificationProcessor, export_directory: Path, int8: bool) -> None:
        toolkit.export_classifier(model, export_directory, int8)

    def load_exported(self, export_directory: Path) -> tuple[OnnxBackend, ExportedTokenizer]:
        return OnnxBackend(export_directory), ExportedTokenizer(export_directory)

    def embeddings(
        self, model: Classifier, processor: ClassificationProcessor
    ) -> dict[str, tuple[Tensor, transformers.TokenizersBackend]]:
        return {"source": (model.encoder.embedding.weight, processor.tokenizer)}

    def describe(self, model: Classifier) -> str:
        config = model.config
        network = f"A {config.encoder_layers}-layer bidirectional {config.cell.upper()} of width {config.hidden_size}"
        ensemble = " in an ensemble with linear models" * bool(config.feature_count or config.buckets)
        return f"{network}{ensemble}, for {config.num_labels} labels"

    def describe_stored_data(self, model: Classifier) -> str | None:
        if not model.linear:
            return None
        return "This model holds hashed n-grams of its training texts, and the most frequent tokens of each label."

    def get_card_metadata(self, model: Classifier) -> dict[str, Any]:
        return {key: value for key, value in (model.config.task_options or {}).items() if key == "base_model"}


def _get_labels(model: Classifier | Backend) -> list[str]:
    return [label for _, label in sorted(model.config.id2label.items(), key=lambda pair: int(pair[0]))]


def _compute_logits(
    model: Classifier | Backend, processor: ClassificationProcessor, texts: Sequence[str], batch_size: int | None = None
) -> NDArray[np.float64]:
    """Return [texts, labels]. Memory is linear in a text's length, so no text is truncated."""
    toolkit.check_texts(texts)
    # An export and `transformers.pipeline` supply the tokenizer alone.
    tokenizer = processor.tokenizer if isinstance(processor, ClassificationProcessor) else processor
    backend, encoded = toolkit.get_backend(model), toolkit.encode_texts(tokenizer, texts)

    def run_batch(indices: NDArray[np.int64]) -> NDArray[Any]:
        input_ids = toolkit.pad_to_array([encoded[index] for index in indices], tokenizer.pad_token_id)
        return backend.forward(input_ids=input_ids)

    logits = np.zeros((len(texts), len(model.config.id2label)))
    batch_tokens = min(_MAX_BATCH_TOKENS, _MAX_BATCH_CELLS // logits.shape[1])
    batches = toolkit.create_length_batches(list(map(len, encoded)), batch_tokens, batch_size)
    for indices, batch_logits in zip(batches, backend.map_batches(run_batch, batches), strict=True):
        logits[indices] = batch_logits
    return logits


def _log_softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    return logits - np.logaddexp.reduce(logits, 1, keepdims=True)
