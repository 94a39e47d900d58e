"""Runs translation's preprocessing and restoration around a function in place of a model."""

from tokenizers import Tokenizer, models

from s2s_hub import Prediction, toolkit
from s2s_translation.bloom_filter import build_bloom_filter
from s2s_translation.glossary import Glossary
from s2s_translation.segmentation import segment_text
from s2s_translation.translator import create_case_rules, resolve_rules, translate_segments

LEXICON = (
    "a the in of is has man dog dogs two runs reads book park red walk bill gates I TV Hund Zwei +FILE file =Gates"
)
_EMPTY_TOKENIZER = Tokenizer(models.BPE())


def create_rules(**overrides):
    options = {"split_sentences": True, "copy_names": True, "placeholder_tokens": True}
    options["lexicons"] = [build_bloom_filter(LEXICON.split())]
    return resolve_rules(options | overrides, _EMPTY_TOKENIZER, _EMPTY_TOKENIZER)


def segment(text, glossary=None, **overrides):
    rules = create_rules(**overrides)
    glossary = glossary and Glossary(toolkit.LookupTable(glossary.items()))
    return segment_text(text, rules, create_case_rules(rules, _EMPTY_TOKENIZER), glossary)


def translate(text, model, glossary=None, **overrides):
    """`model` maps a source and the search options to an output."""

    def generate(sources, n_best, **options):
        return [[Prediction(model(source, **options))] for source in sources]

    segments, separators = segment(text, glossary, **overrides)
    n_best_lists = translate_segments(segments, create_rules(**overrides), generate, {"n_best": 1})
    return toolkit.join_predictions(n_best_lists, separators, 1)[0]
