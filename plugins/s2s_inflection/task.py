"""Morphological inflection: from a lemma, a tab and tags such as V;PST to the inflected form."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tokenizers import AddedToken

from s2s_hub import Budget, ColumnNames, Corpus, Prediction, toolkit

if TYPE_CHECKING:
    from datasets import Dataset

    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel

_TAG = re.compile(r"[\t;][^\t;]+")  # A tag's token includes its separator, so that it never matches inside a word.


class Inflection(toolkit.TransductionTask):
    description = "a lemma and tags to the inflected form"
    columns = ColumnNames(
        source=("lemma",),
        target=("form", "inflected", "inflection"),
        features=("tags", "features", "msd"),
        features_pattern=r"[^;]+(?:;[^;]+)+|(?:V|N|ADJ|ADV)(?:\.[A-Z]+)?",
    )

    def format_sources(self, inputs: Sequence[Any], tokenizer: PairTokenizer) -> list[str]:
        """A space may replace the tab, which is hard to type."""
        toolkit.check_texts(inputs)
        parts = (text.strip().rpartition("\t" if "\t" in text.strip() else " ") for text in inputs)
        return [f"{word.strip()}\t{tags.replace(' ', '')}" if word else tags for word, _, tags in parts]

    def build_processor(self, corpus: Corpus, recipe: toolkit.TransductionRecipe) -> PairTokenizer:
        tokenizer = super().build_processor(corpus, recipe)
        tags = self._find_tags(corpus, tokenizer)
        for side in (tokenizer, tokenizer.source):
            side.backend_tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in sorted(tags)])
        return tokenizer

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: PairTokenizer,
        recipe: toolkit.TransductionRecipe,
        budget: Budget,
        base_model: RecurrentSeq2SeqModel | None = None,
    ) -> tuple[RecurrentSeq2SeqModel, toolkit.TransductionRecipe]:
        """The known tags are saved, because one that is added by fine-tuning has no token."""
        model, recipe = super().build_model(corpus, encoded, processor, recipe, budget, base_model)
        tags = {*self._find_tags(corpus, processor), *_get_known_tags(base_model)}
        model.config.task_options = {**(model.config.task_options or {}), "tags": sorted(tags)}
        return model, recipe

    def predict_segments(
        self,
        model: RecurrentSeq2SeqModel | toolkit.Backend,
        processor: PairTokenizer,
        texts: Sequence[str],
        n_best: int = 1,
        lookup: toolkit.LookupTable | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        known_tags = _get_known_tags(model)
        n_best_lists = super().predict_segments(model, processor, texts, n_best, lookup, **options)
        for text, predictions in zip(texts, n_best_lists, strict=True):
            unknown = [tag[1:] for tag in _TAG.findall(text) if tag not in known_tags]
            if unknown or "\t" not in text:
                problem = f"the unknown tag {toolkit.quote_text(unknown[0])}" if unknown else "no tags, such as V;PST"
                warnings = (f"The input has {problem}.",)
                predictions[:] = [replace(prediction, confidence=0.0, warnings=warnings) for prediction in predictions]
        return n_best_lists

    def _find_tags(self, corpus: Corpus, tokenizer: PairTokenizer) -> set[str]:
        return {
            tag for source in self.format_sources(corpus.rows["source"][:], tokenizer) for tag in _TAG.findall(source)
        }


def _get_known_tags(model: RecurrentSeq2SeqModel | toolkit.Backend | None) -> set[str]:
    return set((model.config.task_options or {}).get("tags", ())) if model else set()
