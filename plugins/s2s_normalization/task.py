"""Text normalization: from a written form, such as a date or an old spelling, to its spoken or standard form."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import regex

from s2s_hub import Budget, ColumnNames, Corpus, toolkit

if TYPE_CHECKING:
    from datasets import Dataset

    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
    from s2s_normalization.recipe import NormalizationRecipe

_MAX_SAMPLED_ROWS = 200_000
_MAX_PHRASE_FRACTION = 0.01
_MIN_ALPHABETIC_FRACTION = 0.8


class Normalization(toolkit.TransductionTask["NormalizationRecipe"]):
    description = "a written form to its spoken or standard form"
    recipe_class = toolkit.deferred("s2s_normalization.recipe:NormalizationRecipe")
    columns = ColumnNames(
        source=("written", "raw", "unnormalized", "unnormalised"),
        target=("spoken", "normalized", "normalised"),
        numeric_source=True,
    )

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: PairTokenizer,
        recipe: NormalizationRecipe,
        budget: Budget,
        base_model: RecurrentSeq2SeqModel | None = None,
    ) -> tuple[RecurrentSeq2SeqModel, NormalizationRecipe]:
        model, recipe = super().build_model(corpus, encoded, processor, recipe, budget, base_model)
        base_pattern = (base_model.config.task_options or {}).get("pattern", "") if base_model else None
        recipe = recipe.with_defaults(pattern=_create_word_pattern(corpus) if base_pattern is None else base_pattern)
        model.config.task_options = {**(model.config.task_options or {}), "pattern": recipe.pattern}
        return model, recipe

    def segment(self, text: str, options: Mapping[str, Any]) -> toolkit.Segments:
        pattern = options.get("pattern")
        return toolkit.split_by_pattern(text.strip(), pattern) if pattern else super().segment(text, options)


def _create_word_pattern(corpus: Corpus) -> str:
    """If the sources are single words, return a pattern for words, which may contain the punctuation that they do."""
    sources = toolkit.sample_rows(corpus.rows, _MAX_SAMPLED_ROWS)["source"]
    phrase_count, alphabetic_count = (
        sum(map(bool, map(regex.compile(pattern).search, sources))) for pattern in (r"\s", r"^[^\p{N}]*$")
    )
    if phrase_count > _MAX_PHRASE_FRACTION * len(sources) or alphabetic_count < _MIN_ALPHABETIC_FRACTION * len(sources):
        return ""
    punctuation = "".join(sorted(set(regex.findall(r"\p{P}", "".join(sources)))))
    return (
        r"(?:[^\s\p{P}]|[" + regex.sub(r"[\\\[\]\-]", r"\\\g<0>", punctuation) + "])+"
        if punctuation
        else r"[^\s\p{P}]+"
    )
