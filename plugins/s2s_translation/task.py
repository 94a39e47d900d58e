"""The translation task. It is on the inference path, so it imports the training code lazily."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_hub import Alignment, Budget, ColumnNames, Corpus, Prediction, TextTask, toolkit
from s2s_translation.glossary import get_glossary
from s2s_translation.languages import find_language_code, is_language_name
from s2s_translation.segmentation import Segment, segment_text
from s2s_translation.translator import (
    create_case_rules,
    label_placeholders,
    recover_model_source,
    resolve_rules,
    translate_segments,
)

if TYPE_CHECKING:
    from datasets import Dataset

    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
    from s2s_translation import training
    from s2s_translation.recipe import TranslationRecipe
else:
    training = toolkit.lazy_import("s2s_translation.training")


class Translation(TextTask["TranslationRecipe"]):
    description = "a sentence to another language"
    metrics = ("bleu", "chrf", "exact_match")
    columns = ColumnNames(target=("translation", "translated"), either=is_language_name)
    recipe_class = toolkit.deferred("s2s_translation.recipe:TranslationRecipe")
    hub_tag = "translation"

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: TranslationRecipe, base_model: RecurrentSeq2SeqModel, processor: PairTokenizer
    ) -> tuple[TranslationRecipe, PairTokenizer]:
        """The base model's tokenizer determines `lowercase_source`, and whether copy examples can be encoded."""
        recipe = recipe.model_copy(update={"lowercase_source": processor.encode("A") == processor.encode("a")})
        if not _get_rules(base_model, processor)["placeholder_tokens"]:
            recipe = recipe.with_defaults(copy_examples=0.0)
        return recipe, processor

    def settle(self, corpus: Corpus, recipe: TranslationRecipe) -> TranslationRecipe:
        return training.resolve_recipe(corpus, recipe)

    def augment(self, corpus: Corpus, recipe: TranslationRecipe, seed: int) -> Corpus:
        return training.augment_corpus(corpus, recipe, seed)

    def build_processor(self, corpus: Corpus, recipe: TranslationRecipe) -> PairTokenizer:
        return super().build_processor(training.create_tokenizer_corpus(corpus, recipe), recipe)

    def options(self, corpus: Corpus) -> dict[str, Any]:
        return training.compute_task_options(corpus)

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: PairTokenizer,
        recipe: TranslationRecipe,
        budget: Budget,
        base_model: RecurrentSeq2SeqModel | None = None,
    ) -> tuple[RecurrentSeq2SeqModel, TranslationRecipe]:
        model, recipe = super().build_model(corpus, encoded, processor, recipe, budget, base_model)
        if base_model is not None:
            options = (model.config.task_options or {}, base_model.config.task_options or {})
            model.config.task_options = training.merge_task_options(*options)
        return model, recipe

    def load(self, model_directory: Path) -> tuple[RecurrentSeq2SeqModel, PairTokenizer]:
        model, tokenizer = super().load(model_directory)
        model.config.task_options = _get_rules(model, tokenizer)  # So that an export's config has every rule.
        return model, tokenizer

    def predict(
        self,
        model: RecurrentSeq2SeqModel | toolkit.Backend,
        processor: PairTokenizer,
        inputs: Sequence[Any],
        n_best: int = 1,
        *,
        glossary: Any = None,
        lookup: toolkit.LookupTable | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        """`glossary` is the path of a file of term pairs, or a mapping from source terms to target terms."""
        segmented = self._segment_texts(model, processor, inputs, glossary)
        segments = [segment for group, _ in segmented for segment in group]
        stored = [lookup.get_predictions(segment.text, n_best) if lookup else [] for segment in segments]
        remaining = [segment for segment, predictions in zip(segments, stored, strict=True) if not predictions]
        generate = partial(self.predict_segments, model, processor)
        translated = iter(
            translate_segments(remaining, _get_rules(model, processor), generate, options | {"n_best": n_best})
        )
        n_best_lists = iter([predictions or next(translated) for predictions in stored])
        return [_join([next(n_best_lists) for _ in group], separators, n_best) for group, separators in segmented]

    def stream(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, model_input: Any, **options: Any
    ) -> Iterator[str | Prediction]:
        """A partial output is the model's own, so there are none if it would need a repair or a change of case."""
        [(segments, _)] = self._segment_texts(model, processor, [model_input], options.get("glossary"))
        if len(segments) == 1 and not segments[0].sentinels and not segments[0].style:
            return super().stream(model, processor, model_input, **options)
        return iter(self.predict(model, processor, [model_input], **options)[0][:1])

    def align(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, model_input: Any, prediction: Prediction
    ) -> list[Alignment]:
        """The maps are of the texts that the model read and generated, with each placeholder shown as its span."""
        if model.config.attention == "none":
            return []
        [(segments, _)] = self._segment_texts(model, processor, [model_input], None)
        alignments = []
        for segment, output in zip(segments, prediction.parts or [prediction.output], strict=False):
            if output.strip():
                source, labels = recover_model_source(segment, output, _get_rules(model, processor))
                alignment = toolkit.align_texts(model, processor, source, output)
                outputs, inputs = (label_placeholders(side, labels) for side in (alignment.outputs, alignment.inputs))
                alignments.append(replace(alignment, outputs=outputs, inputs=inputs))
        return alignments

    def get_card_metadata(self, model: RecurrentSeq2SeqModel) -> dict[str, Any]:
        codes = [find_language_code(name) for name in model.config.column_names or ()]
        return {"language": list(dict.fromkeys(codes))} if codes and all(codes) else {}

    def _segment_texts(
        self,
        model: RecurrentSeq2SeqModel | toolkit.Backend,
        tokenizer: PairTokenizer,
        inputs: Sequence[Any],
        glossary: Any,
    ) -> list[tuple[list[Segment], list[str | None]]]:
        toolkit.check_texts(inputs)
        rules = _get_rules(model, tokenizer)
        case_rules = create_case_rules(rules, tokenizer.source.backend_tokenizer)
        if glossary is not None:
            glossary = get_glossary(toolkit.load_lookup_table(glossary, self.columns, model.config.column_names or ()))
        return [segment_text(text, rules, case_rules, glossary) for text in inputs]


def _get_rules(model: RecurrentSeq2SeqModel | toolkit.Backend, tokenizer: PairTokenizer) -> dict[str, Any]:
    return resolve_rules(model.config.task_options, tokenizer.source.backend_tokenizer, tokenizer.backend_tokenizer)


def _join(n_best_lists: list[list[Prediction]], separators: list[str | None], n_best: int) -> list[Prediction]:
    """The `parts` of each result are the model's outputs before restoration, which `align` needs."""
    joined = toolkit.join_predictions(n_best_lists, separators, n_best)
    if len(n_best_lists) == 1 and not any(separators):
        return joined
    model_outputs = {choice.output: choice.parts[0] for choices in n_best_lists for choice in choices if choice.parts}
    return [replace(result, parts=[model_outputs.get(part, part) for part in result.parts]) for result in joined]
