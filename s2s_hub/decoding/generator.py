"""Text generation on either backend: validated search options, and batches of similar length."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from s2s_hub.backends.base import Backend, get_backend
from s2s_hub.data.batching import Indices, create_length_batches
from s2s_hub.decoding.confidence import (
    UNSEEN_CHARACTER_FACTOR,
    compute_familiarity,
    compute_output_confidence,
    get_confidence_parameters,
)
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import Prediction
from s2s_hub.tokenization.encoding import encode_bounded, pad_to_array
from s2s_hub.utils.limits import MAX_NUM_BEAMS

if TYPE_CHECKING:
    from transformers import PreTrainedModel, TokenizersBackend

    from s2s_hub.models import PairTokenizer

_MAX_BATCH_TOKENS = 16_000
_FIRST_BYTE_ID = 3
_BYTE_IDS = frozenset(range(_FIRST_BYTE_ID, _FIRST_BYTE_ID + 256))


class SequenceGenerator:
    """Generates up to `n_best` distinct outputs for each input, best first; when sampling, `n_best` samples.

    `is_exact` says that an output is either right or wrong, so that its confidence is the probability of the whole.
    """

    def __init__(
        self,
        model: PreTrainedModel | Backend,
        tokenizer: TokenizersBackend,
        n_best: int = 1,
        is_exact: bool = False,
        **options: Any,
    ) -> None:
        self.backend, self.tokenizer, self.n_best = get_backend(model), tokenizer, n_best
        saved_config = self.backend.generation_config
        self.do_sample = options.get("do_sample", saved_config.do_sample)
        num_beams = options.get("num_beams")
        if num_beams is None:
            # Two token sequences may decode to the same text, so an n-best list needs spare beams.
            num_beams = 1 if self.do_sample else max(saved_config.num_beams or 1, min(2 * n_best - 1, MAX_NUM_BEAMS))
        for name, value in (("beams", num_beams), ("best outputs", n_best)):
            if not 1 <= value <= MAX_NUM_BEAMS:
                raise UserError(f"The number of {name} must be from 1 to {MAX_NUM_BEAMS}, not {value}.")
        if n_best > num_beams and not self.do_sample:
            raise UserError(f"The {n_best} best outputs need as many beams. Raise --num-beams, or leave it out.")
        self.sequence_count = num_beams if n_best > 1 and not self.do_sample else n_best
        self.beam_width: int = max(num_beams, n_best)
        self.options = options | {"num_beams": num_beams, "num_return_sequences": self.sequence_count}
        length_penalties = (options.get("length_penalty"), getattr(saved_config, "length_penalty", None), 1.0)
        self.length_penalty = next(penalty for penalty in length_penalties if penalty is not None)
        self.confidence_parameters = get_confidence_parameters(self.backend.config.task_options)
        self.is_exact = is_exact

    def __call__(self, **inputs: Any) -> list[list[Prediction]]:
        """`inputs` are the encoder's arguments for one batch."""
        sequences, scores = self.backend.generate(inputs, **self.options)
        predictions: list[list[Prediction]] = [[] for _ in sequences[:: self.sequence_count]]
        for row, token_ids in enumerate(sequences):
            n_best_list = predictions[row // self.sequence_count]
            output = self.tokenizer.backend_tokenizer.decode(token_ids)
            is_duplicate = not self.do_sample and any(output == other.output for other in n_best_list)
            if len(n_best_list) < self.n_best and not is_duplicate:
                n_best_list.append(self._create_prediction(output, token_ids, scores[row] if scores else None))
        return predictions

    def _create_prediction(self, output: str, token_ids: list[int], score: float | None) -> Prediction:
        if self.tokenizer.eos_token_id not in token_ids:
            return Prediction(output, score, cut_off=True, confidence=0.0)
        if score is None:  # An export from an earlier release does not score a greedy search.
            return Prediction(output)
        token_count = token_ids.index(self.tokenizer.eos_token_id)  # It includes the end token but not the start.
        log_prob, label_smoothing = score * token_count**self.length_penalty, self.backend.config.label_smoothing
        confidence = compute_output_confidence(
            log_prob, token_count, label_smoothing, self.confidence_parameters, self.is_exact
        )
        return Prediction(output, score, confidence=confidence)


def generate_texts(
    model: PreTrainedModel | Backend,
    tokenizer: PairTokenizer,
    texts: Sequence[str],
    n_best: int = 1,
    batch_size: int | None = None,
    **options: Any,
) -> list[list[Prediction]]:
    generator = SequenceGenerator(model, tokenizer, n_best, **options)
    sources = encode_bounded(tokenizer.source, texts)

    def generate_batch(indices: Indices) -> Iterable[tuple[int, list[Prediction]]]:
        input_ids = pad_to_array([sources[index] for index in indices], tokenizer.pad_token_id)
        return zip(indices.tolist(), generator(input_ids=input_ids), strict=True)

    batch_size = batch_size or generator.backend.get_max_batch_size(len(texts), generator.beam_width)
    batches = create_length_batches(list(map(len, sources)), _MAX_BATCH_TOKENS // generator.beam_width, batch_size)
    predictions = dict(pair for batch in generator.backend.map_batches(generate_batch, batches[::-1]) for pair in batch)
    parameters = generator.confidence_parameters
    return [
        _apply_familiarity(
            predictions[index], text, _decode_unknown(token_ids, tokenizer.source, parameters), parameters
        )
        for index, (text, token_ids) in enumerate(zip(texts, sources, strict=True))
    ]


def find_unknown_characters(
    model: PreTrainedModel | Backend, tokenizer: PairTokenizer, texts: Sequence[str]
) -> list[str]:
    """Return the characters of each source text that the model has not learned, after normalization."""
    parameters = get_confidence_parameters(model.config.task_options)
    return [_decode_unknown(ids, tokenizer.source, parameters) for ids in encode_bounded(tokenizer.source, texts)]


def _decode_unknown(token_ids: list[int], tokenizer: TokenizersBackend, parameters: Mapping[str, Any]) -> str:
    """Byte tokens encode the characters that the vocabulary lacks. A model of a small corpus has learned some."""
    if _BYTE_IDS.isdisjoint(token_ids) or tokenizer.backend_tokenizer.id_to_token(_FIRST_BYTE_ID) != "<0x00>":
        return ""
    decoded = bytes(token - _FIRST_BYTE_ID for token in token_ids if token in _BYTE_IDS).decode(errors="ignore")
    learned = parameters.get("byte_encoded", "")
    return "".join(
        dict.fromkeys(character for character in decoded if not (character.isspace() or character in learned))
    )


def _apply_familiarity(
    predictions: list[Prediction], text: str, unknown_characters: str, parameters: Mapping[str, Any]
) -> list[Prediction]:
    """Set `unseen`, and lower the confidence if `text` is unlike the training sources."""
    adjusted, familiarity = [], compute_familiarity(text, parameters)
    if familiarity == 1 and not unknown_characters:
        return predictions
    for prediction in predictions:
        unseen = "".join(character for character in unknown_characters if character not in prediction.output)
        confidence = prediction.confidence and prediction.confidence * familiarity * UNSEEN_CHARACTER_FACTOR ** len(
            unseen
        )
        adjusted.append(replace(prediction, unseen=unseen, confidence=confidence))
    return adjusted
