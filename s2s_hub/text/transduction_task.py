"""The base class of tasks that rewrite a word or a short phrase, mostly from left to right."""

from typing import TYPE_CHECKING

from s2s_hub.tasks.types import Corpus
from s2s_hub.text.task import TextTask
from s2s_hub.utils.lazy_imports import deferred, lazy_import

if TYPE_CHECKING:
    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
    from s2s_hub.text import augmentation
    from s2s_hub.text.transduction_recipe import TransductionRecipe
else:
    augmentation = lazy_import("s2s_hub.text.augmentation")


class TransductionTask[RecipeT: TransductionRecipe = TransductionRecipe](TextTask[RecipeT]):
    """Trains a monotonic transducer if the sources are words, and otherwise the same model as any `TextTask`."""

    recipe_class = deferred("s2s_hub.text.transduction_recipe:TransductionRecipe")

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: RecipeT, base_model: RecurrentSeq2SeqModel, processor: PairTokenizer
    ) -> tuple[RecipeT, PairTokenizer]:
        """Rows spliced from a few new ones would make the base model forget more."""
        return recipe.inherit_from(base_model.config).with_defaults(synthetic_rows=0), processor

    def settle(self, corpus: Corpus, recipe: RecipeT) -> RecipeT:
        return recipe.resolve_corpus_defaults(corpus)

    def augment(self, corpus: Corpus, recipe: RecipeT, seed: int) -> Corpus:
        if recipe.duplicate_exponent < 1:
            corpus = augmentation.subsample_duplicates(corpus, recipe.duplicate_exponent)
        if recipe.synthetic_rows:
            corpus = augmentation.add_synthetic_rows(corpus, recipe.synthetic_rows, bool(recipe.copying), seed)
        return corpus
