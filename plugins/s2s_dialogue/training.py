"""The hooks of the dialogue task that only training calls."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokenizers import normalizers

from s2s_dialogue.augmentation import augment_for_generalization, augment_for_memorization
from s2s_dialogue.messages import TEMPLATE_CHARACTERS, create_chat_template, get_template_turns
from s2s_dialogue.recipe import DialogueRecipe
from s2s_dialogue.stored_answers import ANSWERS_KEY, encode_question, store_answers
from s2s_hub import Corpus, UserError
from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
from s2s_hub.toolkit import attach_punctuation, create_dataset, format_count, quote_text

_MAX_MEMORIZED_EXCHANGES = 5000


def prepare_fine_tuning(
    corpus: Corpus, recipe: DialogueRecipe, base_model: RecurrentSeq2SeqModel, tokenizer: PairTokenizer
) -> DialogueRecipe:
    """Take `turns` from the base model's chat template, and refuse a run that would erase memorized answers."""
    task_options = base_model.config.task_options or {}
    if not tokenizer.chat_template:
        raise UserError("The model given to --from has no chat template. Give a dialogue model.")
    if task_options.get("remembers") and ANSWERS_KEY not in task_options:
        raise UserError(
            "The model given to --from has memorized its answers, and fine-tuning would erase them. "
            "To keep them, train a new model on its rows and the new rows together, without --from."
        )
    if lost_answers := _find_lost_answers(corpus, task_options):
        raise UserError(
            f"{corpus.name} lacks {format_count(len(lost_answers), 'answer')} that the model given to --from has "
            f"memorized, such as {quote_text(lost_answers[0])}, and fine-tuning would erase them. To keep them, "
            "add the model's earlier rows to the file. To drop them, train without --from."
        )
    return recipe.model_copy(update={"turns": get_template_turns(tokenizer.chat_template) or recipe.turns})


def resolve_recipe(corpus: Corpus, recipe: DialogueRecipe) -> DialogueRecipe:
    """A corpus of up to `_MAX_MEMORIZED_EXCHANGES` is too small to generalize from, so it is memorized."""
    exchanges = corpus.rows.with_format("arrow")[:].group_by(["opening", "target"]).aggregate([])
    recipe = recipe.with_defaults(memorize=len(exchanges) <= _MAX_MEMORIZED_EXCHANGES)
    if recipe.memorize:
        return recipe.with_defaults(num_beams=1, matching=0.0)
    can_copy = recipe.shared_vocab is not False and not recipe.label_smoothing
    return recipe.with_defaults(
        num_beams=3,  # With more beams or a lower length_penalty, most inputs get the same generic reply.
        length_penalty=1.3,
        context="state",
        copying=can_copy,
        matching=0.5 * can_copy,
        no_repeat_phrase_size=3,
    )


def augment_corpus(corpus: Corpus, recipe: DialogueRecipe, seed: int) -> Corpus:
    rows = list(zip(*(corpus.rows[column][:] for column in ("row_number", "source", "target")), strict=True))
    augment = augment_for_memorization if recipe.memorize else augment_for_generalization
    row_numbers, histories, replies = zip(*augment(rows, random.Random(seed)), strict=True)
    sources = [history[-recipe.turns :] for history in histories]
    exchanges = {(history[-1]["content"], reply) for _, history, reply in rows}
    is_original = [(source[-1]["content"], reply) in exchanges for source, reply in zip(sources, replies, strict=True)]
    columns = {"source": sources, "target": replies, "row_number": row_numbers, "is_original": is_original}
    return replace(corpus, rows=create_dataset(columns))


def create_task_options(augmented: Corpus, recipe: DialogueRecipe) -> dict[str, Any]:
    if not recipe.memorize:
        return {"remembers": False}
    return {"remembers": True} | store_answers(
        (row["source"][-1]["content"], row["target"]) for row in augmented.rows.to_list() if row["is_original"]
    )


def build_chat_tokenizer(corpus: Corpus, build_tokenizer: Callable[[Corpus], PairTokenizer]) -> PairTokenizer:
    """`build_tokenizer` trains a tokenizer on a corpus of plain text pairs."""
    rows, normalizer = corpus.rows[:], attach_punctuation()
    pairs = dict.fromkeys(zip((history[-1]["content"] for history in rows["source"]), rows["target"], strict=True))
    sources, targets = zip(*pairs, *[(TEMPLATE_CHARACTERS, TEMPLATE_CHARACTERS)] * 2, strict=True)
    texts = create_dataset({"source": list(map(normalizer.normalize_str, sources)), "target": targets})
    tokenizer = build_tokenizer(replace(corpus, rows=texts))
    # Sources may have spaces before punctuation. So may candidate replies, if the corpus's replies had them.
    for side in (tokenizer.source, tokenizer) if corpus.notes["detached_punctuation"] else (tokenizer.source,):
        side.backend_tokenizer.normalizer = normalizers.Sequence([normalizer, side.backend_tokenizer.normalizer])
    tokenizer.chat_template = create_chat_template(max(map(len, rows["source"])))
    return tokenizer


def _find_lost_answers(corpus: Corpus, task_options: dict[str, Any]) -> list[str]:
    """Return the stored answers that `corpus` neither repeats nor replaces by another answer to their questions."""
    if ANSWERS_KEY not in task_options:
        return []
    answers = set(corpus.rows["target"][:])
    questions = {encode_question(history[-1]["content"]) for history in corpus.rows["source"][:]}
    return [
        entry["answer"]
        for entry in task_options[ANSWERS_KEY]
        if entry["answer"] not in answers and questions.isdisjoint(entry["questions"])
    ]
