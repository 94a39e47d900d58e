"""Retrieves a memorizing model's stored answers, by TF-IDF similarity to the questions that each was given for.

All state is plain data in `task_options`. A question is stored as the sorted hashes of its n-grams, not as text.
"""

import base64
import math
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

ANSWERS_KEY, CALIBRATION_KEY = "stored_answers", "answer_calibration"

_UNSPACED_SCRIPTS = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}"
_WORD_PATTERN = regex.compile(
    rf"[{_UNSPACED_SCRIPTS}]|(?:(?![{_UNSPACED_SCRIPTS}])[\p{{L}}\p{{M}}\p{{N}}])+"
    r"""|[^\p{Z}\p{C}\p{Pi}\p{Pf}\p{Terminal_Punctuation}'"¿¡]"""  # A symbol: C++ is not C#.
)
_MAX_WORD_LENGTH = 7
_LENGTH_PRIOR_QUESTIONS = 50  # With this many questions, an n-gram's weight has the square root of its word's length.


class Calibration(NamedTuple):
    """An answer's confidence is its share of `similarity ** exponent`, beside a null answer of `null_similarity`."""

    exponent: float = 6.0
    null_similarity: float = 0.24


class AnswerIndex:
    """An inverted index of the stored questions. Each answer is represented by the centroid of its questions."""

    def __init__(self, questions_by_answer: Sequence[Sequence[str]]) -> None:
        self.questions = [decode_hashes(question) for questions in questions_by_answer for question in questions]
        self.answer_ids = np.repeat(np.arange(len(questions_by_answer)), list(map(len, questions_by_answer)))
        question_ids = np.repeat(np.arange(len(self.questions)), list(map(len, self.questions)))
        hashes = np.concatenate(self.questions)
        order = np.argsort(hashes, kind="stable")
        self._hashes, self._question_ids = hashes[order], question_ids[order]
        _, feature_ids, document_counts = np.unique(self._hashes, return_inverse=True, return_counts=True)
        weights = self._compute_idf(document_counts)[feature_ids]
        self._weights = weights / np.sqrt(np.bincount(self._question_ids, weights**2))[self._question_ids]
        answer_count = len(questions_by_answer)
        cells, cell_ids = np.unique(
            feature_ids * answer_count + self.answer_ids[self._question_ids], return_inverse=True
        )
        self.centroid_norms = np.sqrt(np.bincount(cells % answer_count, np.bincount(cell_ids, self._weights) ** 2))

    def compute_question_similarities(self, word_lengths: Mapping[int, float]) -> NDArray[np.float64]:
        """Return the cosine of a result of `hash_ngrams` to each question. Unknown n-grams count towards its norm.

        With few questions, IDF cannot identify function words, so long words get more weight instead.
        """
        hashes = np.fromiter(word_lengths, np.uint32)
        starts, ends = self._hashes.searchsorted(hashes, "left"), self._hashes.searchsorted(hashes, "right")
        exponent = _LENGTH_PRIOR_QUESTIONS / (_LENGTH_PRIOR_QUESTIONS + len(self.questions))
        weights = self._compute_idf(ends - starts) * np.minimum([*word_lengths.values()], _MAX_WORD_LENGTH) ** exponent
        similarities = np.zeros(len(self.questions))
        for start, end, weight in zip(starts, ends, weights / np.linalg.norm(weights), strict=True):
            similarities[self._question_ids[start:end]] += weight * self._weights[start:end]
        return similarities

    def compute_answer_similarities(self, message: str) -> NDArray[np.float64]:
        sums = np.bincount(self.answer_ids, self.compute_question_similarities(hash_ngrams(message)))
        return sums / self.centroid_norms

    def _compute_idf(self, document_counts: NDArray[np.intp]) -> NDArray[np.float64]:
        return 1 + np.log((1 + len(self.questions)) / (1 + document_counts))


def convert_to_confidences(similarities: NDArray[np.float64], calibration: Calibration) -> NDArray[np.float64]:
    """The last axis of `similarities` runs over the answers."""
    powers = (similarities / calibration.null_similarity) ** calibration.exponent
    return np.asarray(powers / (1 + powers.sum(-1, keepdims=True)))


def rank_answers(task_options: Mapping[str, Any], message: str, generated: str, n_best: int) -> list[tuple[str, float]]:
    """Return the best stored answers with their confidences, which are 1 if `message` is one of their questions.

    `generated` is the network's reply to the whole conversation. It breaks ties between the answers to one question.
    """
    entries, calibration = task_options[ANSWERS_KEY], Calibration(**task_options[CALIBRATION_KEY])
    answers, question = [entry["answer"] for entry in entries], encode_question(message)
    similarities = get_answer_index(task_options).compute_answer_similarities(message)
    confidences = convert_to_confidences(similarities, calibration)
    if any(is_exact := [question in entry["questions"] for entry in entries]):
        confidences = np.where(is_exact, 1, np.minimum(confidences, 0.5))
    order = np.lexsort(([answer != generated for answer in answers], -confidences.round(9)))
    return [(answers[index], float(confidences[index])) for index in order[:n_best]]


def get_answer_index(task_options: Mapping[str, Any]) -> AnswerIndex:
    return _build_cached_index(tuple(tuple(entry["questions"]) for entry in task_options[ANSWERS_KEY]))


def store_answers(exchanges: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the `task_options` for pairs of a question and its answer."""
    questions_by_answer: dict[str, set[str]] = {}
    for question, answer in exchanges:
        questions_by_answer.setdefault(answer, set()).add(encode_question(question))
    entries = [{"answer": answer, "questions": sorted(questions)} for answer, questions in questions_by_answer.items()]
    return {ANSWERS_KEY: entries, CALIBRATION_KEY: Calibration()._asdict()}


def hash_ngrams(text: str) -> dict[int, float]:
    """Map the CRC-32 of each word, character trigram and pair of adjacent words to the length of its word.

    A pair has the geometric mean of two lengths, and a repeated n-gram has the greatest.
    """
    text = unicodedata.normalize("NFKC", text).lower()
    words = _WORD_PATTERN.findall(text) or [text]
    ngrams = [(f" {first}  {second} ", math.sqrt(len(first) * len(second))) for first, second in pairwise(words)]
    for word in words:
        padded = f" {word} "
        ngrams += [(padded, len(word)), *((padded[start : start + 3], len(word)) for start in range(len(word)))]
    return {zlib.crc32(ngram.encode()): length for ngram, length in sorted(ngrams, key=lambda pair: pair[1])}


def encode_question(question: str) -> str:
    return base64.b64encode(np.array(sorted(hash_ngrams(question)), "<u4").tobytes()).decode()


def decode_hashes(encoded_question: str) -> NDArray[np.uint32]:
    return np.frombuffer(base64.b64decode(encoded_question), "<u4")


_build_cached_index = lru_cache(maxsize=4)(AnswerIndex)
