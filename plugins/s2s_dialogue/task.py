"""Maps a conversation to a reply. This module is on the inference path, so it imports the rest lazily."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_dialogue.messages import EMPTY_CONVERSATION, is_message, parse_messages
from s2s_dialogue.stored_answers import ANSWERS_KEY, CALIBRATION_KEY, rank_answers
from s2s_hub import Budget, ColumnNames, Corpus, DataSource, Kind, Prediction, Split, TextTask, UserError, toolkit

if TYPE_CHECKING:
    from datasets import Dataset

    from s2s_dialogue import calibration, data, ranking, training
    from s2s_dialogue.recipe import DialogueRecipe
    from s2s_hub.models import PairTokenizer, RecurrentSeq2SeqModel
else:
    calibration = toolkit.lazy_import("s2s_dialogue.calibration")
    data = toolkit.lazy_import("s2s_dialogue.data")
    ranking = toolkit.lazy_import("s2s_dialogue.ranking")
    training = toolkit.lazy_import("s2s_dialogue.training")


class Dialogue(TextTask["DialogueRecipe"]):
    """A memorizing model replies with one of its stored answers. Any other generates its reply."""

    description = "a message to a reply"
    input_kind = Kind.CONVERSATION
    metrics = ("chrf", "bleu", "exact_match")
    columns = ColumnNames(
        source=("question", "questions", "q", "prompt", "query", "user", "message", "instruction", "问题", "问"),
        target=("answer", "answers", "a", "response", "reply", "assistant", "bot", "completion", "答案", "回答", "答"),
    )
    recipe_class = toolkit.deferred("s2s_dialogue.recipe:DialogueRecipe")

    def is_one_input(self, value: Any) -> bool:
        return super().is_one_input(value) or (isinstance(value, Sequence) and any(map(is_message, value[:1])))

    def format_sources(self, inputs: Sequence[Any], tokenizer: PairTokenizer) -> list[str]:
        conversations = [
            messages if messages and messages[-1]["content"] else EMPTY_CONVERSATION
            for messages in map(parse_messages, inputs)
        ]
        return list(tokenizer.apply_chat_template(conversations, tokenize=False)) if conversations else []

    def read(self, source: DataSource) -> Corpus:
        return data.read_conversations(source, self.columns)

    def prepare_fine_tuning(
        self, corpus: Corpus, recipe: DialogueRecipe, base_model: RecurrentSeq2SeqModel, processor: PairTokenizer
    ) -> tuple[DialogueRecipe, PairTokenizer]:
        return training.prepare_fine_tuning(corpus, recipe, base_model, processor), processor

    def settle(self, corpus: Corpus, recipe: DialogueRecipe) -> DialogueRecipe:
        return training.resolve_recipe(corpus, recipe)

    def hold_out(self, corpus: Corpus, recipe: DialogueRecipe, seed: int) -> tuple[Corpus, Corpus]:
        return toolkit.hold_out_by_source(corpus, recipe.valid_rows, seed, column="opening")

    def augment(self, corpus: Corpus, recipe: DialogueRecipe, seed: int) -> Corpus:
        return training.augment_corpus(corpus, recipe, seed)

    def build_processor(self, corpus: Corpus, recipe: DialogueRecipe) -> PairTokenizer:
        return training.build_chat_tokenizer(corpus, partial(super().build_processor, recipe=recipe))

    def build_model(
        self,
        corpus: Corpus,
        encoded: Dataset,
        processor: PairTokenizer,
        recipe: DialogueRecipe,
        budget: Budget,
        base_model: RecurrentSeq2SeqModel | None = None,
    ) -> tuple[RecurrentSeq2SeqModel, DialogueRecipe]:
        model, recipe = super().build_model(corpus, encoded, processor, recipe, budget, base_model)
        model.config.task_options = _get_task_options(model) | training.create_task_options(corpus, recipe)
        return model, recipe

    def calibrate(self, valid: Split, model: RecurrentSeq2SeqModel, processor: PairTokenizer) -> None:
        if ANSWERS_KEY not in (task_options := _get_task_options(model)):
            return super().calibrate(valid, model, processor)
        messages = [history[-1]["content"] for history in valid.corpus.rows["source"][:]]
        fitted = calibration.fit_calibration(task_options, messages, valid.corpus.references)
        model.config.task_options = task_options | {CALIBRATION_KEY: fitted._asdict()}
        return None

    def load(self, model_directory: Path) -> tuple[RecurrentSeq2SeqModel, PairTokenizer]:
        model, tokenizer = super().load(model_directory)
        if not tokenizer.chat_template:
            raise UserError(f"{model_directory} lacks chat_template.jinja. Restore the model's own files.")
        return model, tokenizer

    def predict(
        self,
        model: RecurrentSeq2SeqModel | toolkit.Backend,
        processor: PairTokenizer,
        inputs: Sequence[Any],
        n_best: int = 1,
        **options: Any,
    ) -> list[list[Prediction]]:
        if ANSWERS_KEY not in (task_options := _get_task_options(model)):
            return super().predict(model, processor, inputs, n_best, **options)
        predictions, generated = [], super().predict(model, processor, inputs, 1, **options)
        for messages, (reply, *_) in zip(map(parse_messages, inputs), generated, strict=True):
            message = messages[-1]["content"] if messages else ""
            ranked = rank_answers(task_options, message, reply.output, n_best) if message else [("", 0.0)]
            predictions.append([Prediction(answer, confidence, confidence=confidence) for answer, confidence in ranked])
        return predictions

    def stream(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, model_input: Any, **options: Any
    ) -> Iterator[Any]:
        """A stored answer has no partial outputs: those of the network might not lead to it."""
        if ANSWERS_KEY in _get_task_options(model):
            return iter(self.predict(model, processor, [model_input], **options)[0][:1])
        return super().stream(model, processor, model_input, **options)

    def ranker(
        self, model: RecurrentSeq2SeqModel, processor: PairTokenizer, candidates: Sequence[str]
    ) -> Callable[[Any], list[float]]:
        empty_text = self.format_sources([EMPTY_CONVERSATION], processor)[0]
        ranker = ranking.ResponseRanker(model, processor, candidates, empty_text)
        return lambda model_input: ranker(self.format_sources([model_input], processor)[0])

    def describe_stored_data(self, model: RecurrentSeq2SeqModel) -> str | None:
        task_options = _get_task_options(model)
        if ANSWERS_KEY in task_options:
            return (
                f"This model holds {toolkit.format_count(len(task_options[ANSWERS_KEY]), 'answer')} from its training "
                "data word for word, and hashed n-grams of their questions, from which those can be partly recovered."
            )
        return "This model holds its training answers word for word." if task_options.get("remembers") else None


def _get_task_options(model: RecurrentSeq2SeqModel | toolkit.Backend) -> dict[str, Any]:
    return model.config.task_options or {}
