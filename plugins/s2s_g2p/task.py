"""Grapheme-to-phoneme conversion of words and of running text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from s2s_g2p.lexicon import detect_conventions, is_case_distinctive
from s2s_g2p.words import get_substitutes, restrict_word, split_words
from s2s_hub import ColumnNames, Corpus, Prediction, toolkit

if TYPE_CHECKING:
    import datasets

    from s2s_g2p.recipe import PronunciationRecipe
    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
else:
    datasets = toolkit.lazy_import("datasets")

_MAX_SAMPLED_ROWS = 200_000
_DEFAULT_OPTIONS: dict[str, Any] = {"max_entry_words": 1, "punctuation": "'-", "word_boundary": " | "}


class GraphemeToPhoneme(toolkit.TransductionTask["PronunciationRecipe"]):
    description = "a word to its pronunciation"
    metrics = ("exact_match", "chrf", "bleu", "per", "cer")
    recipe_class = toolkit.deferred("s2s_g2p.recipe:PronunciationRecipe")
    columns = ColumnNames(
        source=("words", "grapheme", "graphemes", "spelling", "orthography"),
        target=("pronunciation", "pron", "phoneme", "phonemes", "phones", "transcription", "ipa", "arpabet"),
    )

    def settle(self, corpus: Corpus, recipe: PronunciationRecipe) -> PronunciationRecipe:
        recipe = recipe.with_defaults(lowercase=not is_case_distinctive(*_sample_entries(corpus)))
        return super().settle(corpus, recipe if recipe.copying else recipe.with_defaults(shared_vocab=False))

    def build_processor(self, corpus: Corpus, recipe: PronunciationRecipe) -> PairTokenizer:
        if recipe.lowercase and not (recipe.copying or recipe.shared_vocab):
            # A source vocabulary that is trained on lower case also lowercases its inputs.
            words, pronunciations = _sample_entries(corpus)
            rows = {"source": [word.lower() for word in words], "target": pronunciations}
            corpus = replace(corpus, rows=datasets.Dataset.from_dict(rows))
        return super().build_processor(corpus, recipe)

    def options(self, corpus: Corpus) -> dict[str, Any]:
        return detect_conventions(*_sample_entries(corpus))

    def segment(self, text: str, options: Mapping[str, Any]) -> toolkit.Segments:
        options = {**_DEFAULT_OPTIONS, **options}
        words = split_words(text, options["max_entry_words"], options["punctuation"])
        return toolkit.Segments(words, ["", *[options["word_boundary"]] * (len(words) - 1), ""] if words else [""])

    def predict_segments(
        self,
        model: RecurrentSeq2SeqModel | toolkit.Backend,
        processor: PairTokenizer,
        texts: Sequence[str],
        n_best: int = 1,
        lookup: toolkit.LookupTable | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        """A word that is not in `lookup` is restricted to the model's alphabet."""
        entries = [lookup.get_predictions(word, n_best, ignore_case=True) if lookup else [] for word in texts]
        missing = [word for word, predictions in zip(texts, entries, strict=True) if not predictions]
        unknown = _find_unknown_substitutes(model, processor, missing)
        restricted = [restrict_word(word, unknown) for word in missing]
        pronounceable = [word for word, _ in restricted if word]
        generated = iter(super().predict_segments(model, processor, pronounceable, n_best, **options))
        completed = (
            _report_omitted(next(generated) if word else [Prediction("", 0.0, confidence=1.0)], original, omitted)
            for original, (word, omitted) in zip(missing, restricted, strict=True)
        )
        return [predictions or next(completed) for predictions in entries]


def _sample_entries(corpus: Corpus) -> tuple[list[str], list[str]]:
    rows = toolkit.sample_rows(corpus.rows, _MAX_SAMPLED_ROWS)
    return rows["source"], rows["target"]


def _find_unknown_substitutes(
    model: RecurrentSeq2SeqModel | toolkit.Backend, tokenizer: PairTokenizer, words: Sequence[str]
) -> set[str]:
    forms = list({form for character in set("".join(words)) for form in get_substitutes(character)})
    unknown_characters = toolkit.find_unknown_characters(model, tokenizer, forms)
    return {form for form, characters in zip(forms, unknown_characters, strict=True) if characters}


def _report_omitted(predictions: list[Prediction], word: str, omitted: str) -> list[Prediction]:
    if not omitted:
        return predictions
    subject = (
        toolkit.quote_text(word) if omitted == word else f"{toolkit.quote_text(omitted)} in {toolkit.quote_text(word)}"
    )
    warning = f"The model cannot pronounce {subject}, so it is omitted. Spell it out, or add it to a lookup file."
    return [replace(prediction, confidence=0.0, warnings=(*prediction.warnings, warning)) for prediction in predictions]
