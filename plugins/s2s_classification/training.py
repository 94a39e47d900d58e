"""The hooks of the classification task that need torch."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import regex
import torch
from datasets import Dataset

from s2s_classification.calibration import calibrate_ensemble, get_default_weights
from s2s_classification.data import MAX_LABEL_COUNT, find_unknown_labels, format_labels
from s2s_classification.labels import create_label_key
from s2s_classification.linear_fitting import (
    LabelledTexts,
    build_token_tables,
    fit_linear_classifier,
    get_token_tables,
)
from s2s_classification.processing import ClassificationProcessor
from s2s_classification.recipe import ClassificationRecipe
from s2s_classification.replay import sample_replay_texts
from s2s_hub import Budget, Corpus, Split, UserError, toolkit
from s2s_hub.models import IGNORE_INDEX, RecurrentClassifierConfig
from s2s_hub.models import RecurrentForSequenceClassification as Classifier

_MAX_WORDS_FROM_VECTORS = 30_000
_MAX_TOKENIZER_ROWS = 200_000
_MIN_STEPS = 400
_REPLAY_ROWS = 50
_MAX_NAME_COPIES, _MAX_NAME_TOKENS = 2, 50
_NAME_WORD_PATTERN = regex.compile(r"\p{Lu}?\p{Ll}{2,}|[\p{L}\p{M}]{2,}")  # It splits snake_case and camelCase.
_MAX_FITTED_TOKENS, _FITTED_TOKENS_PER_MINUTE = 5_000_000, 1_500_000  # The linear members see a sample of more.
_MAX_REFIT_COST = 100_000_000  # Tokens times labels, counted as at least 100. It is a few seconds.
_MAX_REQUIRED_LABELS = 200  # Validation rows are limited in number, and cannot cover thousands of labels.
_CALIBRATION_KEYS = (
    "ensemble_weights",
    "confidence_slope",
    "confidence_intercept",
    "typicality_intercept",
    "typicality_slope",
    "typicality_std",
)


def build_processor(corpus: Corpus, recipe: ClassificationRecipe) -> ClassificationProcessor:
    labels = sorted(set(corpus.rows["target"][:]))
    if len(labels) < 2:
        raise UserError(
            f"Every text in {corpus.name} has the label {toolkit.quote_text(labels[0])}. Two labels are needed."
        )
    words = toolkit.read_leading_words(recipe.vectors, _MAX_WORDS_FROM_VECTORS) if recipe.vectors else []
    texts = toolkit.sample_rows(corpus.rows, _MAX_TOKENIZER_ROWS)["source"]
    tokenizer = toolkit.train_source_tokenizer(texts, recipe.source_units, recipe.vocab_size, recipe.lowercase, words)
    toolkit.logger.info(f"Vocabulary: {len(tokenizer):,} tokens, for {len(labels):,} labels.")
    return ClassificationProcessor(tokenizer, labels)


def prepare_fine_tuning(
    corpus: Corpus, recipe: ClassificationRecipe, base_model: Classifier, processor: ClassificationProcessor
) -> tuple[ClassificationRecipe, ClassificationProcessor]:
    """Append the corpus's new labels to those of `base_model`, whose ids stay."""
    new_labels = sorted(find_unknown_labels(corpus, processor.labels))
    if new_labels and not base_model.linear:
        raise UserError(
            f"The model given to --from lacks {format_labels(new_labels)}, and has no token counts by which to keep "
            "its own labels while it learns others. Train a new model on the earlier and the new rows together."
        )
    if len(processor.labels) + len(new_labels) > MAX_LABEL_COUNT:
        raise UserError(f"With those of {corpus.name}, the model would have over {MAX_LABEL_COUNT:,} labels.")
    if new_labels:
        toolkit.logger.info(f"Adding {format_labels(new_labels)} to the model's {len(processor.labels):,}.")
    return recipe.with_defaults(replay_rows=_REPLAY_ROWS), replace(processor, labels=[*processor.labels, *new_labels])


def encode_examples(corpus: Corpus, processor: ClassificationProcessor) -> Dataset:
    """A label that `processor` lacks becomes `IGNORE_INDEX`, and its row has `weight` 0."""
    labels = corpus.rows["target"][:]
    get_key = create_label_key(processor.labels, labels)
    label_ids = {get_key(label): label_id for label_id, label in enumerate(processor.labels)}
    token_ids = toolkit.encode_texts(processor.tokenizer, corpus.rows["source"][:])
    return _create_encoded(LabelledTexts(token_ids, [label_ids.get(get_key(label), IGNORE_INDEX) for label in labels]))


def collate_examples(batch: Mapping[str, list[Any]], processor: ClassificationProcessor) -> dict[str, Any]:
    return {
        "input_ids": toolkit.pad_to_tensor(batch["input_ids"], processor.tokenizer.pad_token_id),
        "labels": torch.tensor(batch["labels"]),
    }


def build_model(
    encoded: Dataset,
    processor: ClassificationProcessor,
    recipe: ClassificationRecipe,
    budget: Budget,
    base_model: Classifier | None,
) -> tuple[Classifier, ClassificationRecipe]:
    texts, labels = _get_labelled_texts(encoded), processor.labels
    recipe = recipe.inherit_from(base_model.config) if base_model else recipe
    replayed = _sample_replay(base_model, texts, processor, recipe) if base_model else LabelledTexts([], [])
    if replayed.label_ids:
        toolkit.logger.info("Synthetic rows stand in for the earlier labels that have few rows or none in this corpus.")
    config = RecurrentClassifierConfig(
        vocab_size=len(processor.tokenizer),
        id2label=dict(enumerate(labels)),
        label2id={label: label_id for label_id, label in enumerate(labels)},
        problem_type="single_label_classification",
        label_weights=_compute_label_weights(texts.label_ids + replayed.label_ids, len(labels)),
        **recipe.get_config_values(RecurrentClassifierConfig),
        **_get_inherited_values(base_model.config) if base_model else {"ensemble_weights": [1.0]},
    )
    model, sample = Classifier(config), _add_label_names(_sample_texts(texts, budget), processor)
    if base_model:
        _copy_network(base_model, model)
        if base := base_model.linear:
            model.linear = fit_linear_classifier(model.config, get_token_tables(base), sample, base.cpu(), replayed)
    elif recipe.naive_bayes:
        _fit_new_linear_members(model, sample, processor, recipe)
    task_options = {"merge_labels": recipe.merge_labels} | (model.config.task_options or {})
    model.config.task_options = task_options | {"remembers": bool(recipe.memorize)}
    token_count = sum(map(len, texts.token_ids + replayed.token_ids))
    batch_tokens = recipe.batch_tokens or min(max(token_count // 100, 200), 4000)
    return model, recipe.with_defaults(
        batch_tokens=batch_tokens,
        learning_rate=0.001 if base_model else 0.002,
        weight_decay=0.1,
        epochs=round(max(10, _MIN_STEPS * min(batch_tokens / token_count, 1)), 1),
    )


def add_replay_rows(
    train: Split, model: Classifier, processor: ClassificationProcessor, recipe: ClassificationRecipe
) -> Split:
    """The rows are sampled from `model` instead of its base model, since a resumed run has only that one."""
    texts = _get_labelled_texts(train.encoded)
    replayed = _sample_replay(model, texts, processor, recipe)
    if not replayed.label_ids:
        return train
    encoded = _create_encoded(LabelledTexts(texts.token_ids + replayed.token_ids, texts.label_ids + replayed.label_ids))
    sources = train.corpus.rows["source"][:] + processor.tokenizer.batch_decode(replayed.token_ids, True)
    targets = [processor.labels[label_id] for label_id in texts.label_ids + replayed.label_ids]
    corpus = replace(train.corpus, rows=toolkit.create_dataset({"source": sources, "target": targets}))
    return Split(corpus, encoded, corpus.rows["source"])


def calibrate_model(valid: Split, model: Classifier) -> None:
    """Skip rows that would mislead: a memorizing run's own, or a few labels' only, as when fine-tuning adds some."""
    config, texts = model.config, _get_labelled_texts(valid.encoded)
    is_representative = 2 * len(set(texts.label_ids)) > min(config.num_labels, _MAX_REQUIRED_LABELS)
    if config.ensemble_weights and is_representative and not (config.task_options or {}).get("remembers"):
        calibrate_ensemble(model, texts)


def refit_linear_members(
    examples: Split, model: Classifier, processor: ClassificationProcessor, recipe: ClassificationRecipe
) -> None:
    """A fine-tuned model is not refitted, since `examples` lack the rows of its base model."""
    cost = sum(examples.encoded["length"][:]) * max(model.config.num_labels, 100)
    if model.linear and recipe.replay_rows is None and cost <= _MAX_REFIT_COST:
        texts = _add_label_names(_get_labelled_texts(examples.encoded), processor)
        model.linear = fit_linear_classifier(model.config, get_token_tables(model.linear), texts).to(model.device)


def _fit_new_linear_members(
    model: Classifier, texts: LabelledTexts, processor: ClassificationProcessor, recipe: ClassificationRecipe
) -> None:
    tokenizer, embeddings = processor.tokenizer, toolkit.load_static_embeddings(recipe.vectors)
    vectors = torch.tensor(embeddings.embed_vocabulary(tokenizer)) if embeddings else torch.zeros(len(tokenizer), 0)
    tables = build_token_tables(tokenizer.get_vocab(), tokenizer.all_special_tokens, vectors)
    model.linear = fit_linear_classifier(model.config, tables, texts)
    model.config.ensemble_weights = get_default_weights(len(processor.labels), bool(embeddings))
    if embeddings and embeddings.hub_id:
        model.config.task_options = {"base_model": embeddings.hub_id}


def _get_inherited_values(base_config: RecurrentClassifierConfig) -> dict[str, Any]:
    return {key: getattr(base_config, key) for key in ("buckets", "task_options", *_CALIBRATION_KEYS)}


@torch.no_grad()
def _copy_network(base_model: Classifier, model: Classifier) -> None:
    """The head's row for a new label starts as the mean of the others."""
    model.encoder.load_state_dict(base_model.encoder.state_dict())
    label_count = base_model.config.num_labels
    model.evidence[:, :label_count] = base_model.evidence
    for parameter, base_parameter in zip(model.head.parameters(), base_model.head.parameters(), strict=True):
        parameter[:label_count], parameter[label_count:] = base_parameter, base_parameter.mean(0)


def _sample_replay(
    model: Classifier, texts: LabelledTexts, processor: ClassificationProcessor, recipe: ClassificationRecipe
) -> LabelledTexts:
    if not (model.linear and recipe.replay_rows):
        return LabelledTexts([], [])
    return sample_replay_texts(model.linear, texts.label_ids, recipe.replay_rows, processor.tokenizer.eos_token_id)


def _sample_texts(texts: LabelledTexts, budget: Budget) -> LabelledTexts:
    """Return as many texts as the budget allows, and at least 20 of each label."""
    max_tokens = min(_MAX_FITTED_TOKENS, _FITTED_TOKENS_PER_MINUTE * (budget.minutes or math.inf))
    fraction, counts, rng = max_tokens / sum(map(len, texts.token_ids)), Counter(texts.label_ids), random.Random(0)
    rows = [row for row in zip(*texts, strict=True) if rng.random() < max(fraction, 20 / counts[row[1]])]
    return LabelledTexts(*map(list, zip(*rows, strict=True)))


def _add_label_names(texts: LabelledTexts, processor: ClassificationProcessor) -> LabelledTexts:
    """A name such as `card_arrival` is an example of its label, which helps when the label has few rows."""
    names = [" ".join(_NAME_WORD_PATTERN.findall(label)) for label in processor.labels]
    real_texts = {tuple(token_ids) for token_ids in texts.token_ids if len(token_ids) < _MAX_NAME_TOKENS}
    counts, result = Counter(texts.label_ids), LabelledTexts(list(texts.token_ids), list(texts.label_ids))
    for label_id, token_ids in enumerate(toolkit.encode_texts(processor.tokenizer, names)):
        if names[label_id] and tuple(token_ids) not in real_texts:  # It must not contradict a real row.
            copy_count = min(_MAX_NAME_COPIES, counts[label_id] // 2)
            result.token_ids.extend([token_ids] * copy_count)
            result.label_ids.extend([label_id] * copy_count)
    return result


def _get_labelled_texts(encoded: Dataset) -> LabelledTexts:
    """Return the rows whose label the model has."""
    rows = encoded[:]
    indices = [index for index, label_id in enumerate(rows["labels"]) if label_id != IGNORE_INDEX]
    return LabelledTexts([rows["input_ids"][index] for index in indices], [rows["labels"][index] for index in indices])


def _create_encoded(texts: LabelledTexts) -> Dataset:
    token_ids, label_ids = texts
    weights = [int(label_id != IGNORE_INDEX) for label_id in label_ids]
    return toolkit.create_dataset(
        {"input_ids": token_ids, "labels": label_ids, "length": list(map(len, token_ids)), "weight": weights}
    )


def _compute_label_weights(label_ids: list[int], label_count: int) -> list[float]:
    """Return the inverse square root of each label's frequency, scaled to a mean of 1 over the rows."""
    counts = Counter(label_ids)
    weights = [max(counts[label_id], 1) ** -0.5 for label_id in range(label_count)]
    mean_weight = sum(weights[label_id] for label_id in label_ids) / len(label_ids)
    return [weight / mean_weight for weight in weights]
