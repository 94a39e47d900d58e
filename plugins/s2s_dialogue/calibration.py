"""Fits the confidence of stored answers, on validation rows and by leave-one-out on the stored questions."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2s_dialogue.stored_answers import (
    ANSWERS_KEY,
    AnswerIndex,
    Calibration,
    convert_to_confidences,
    encode_question,
    get_answer_index,
)

_EXPONENTS = (3, 4, 5, 6, 7, 8, 10, 12)
# Every calibration row is on topic, so only the lower bound keeps the confidence low for text that is not.
_NULL_SIMILARITIES = (0.2, 0.22, 0.24, 0.26, 0.28, 0.3, 0.33, 0.36, 0.4, 0.45, 0.5)
_LOG_PRIOR_STD = 0.15  # Around the defaults of `Calibration`, which stay when there are few rows.
_MAX_LEFT_OUT_QUESTIONS = 500
_MAX_COMPETITORS = 100

type Trial = tuple[NDArray[np.float64], Sequence[int]]
"""The similarity of one message to each answer, and the indices of its correct answers."""


def fit_calibration(
    task_options: Mapping[str, Any], messages: Sequence[str], references: Sequence[Sequence[str]]
) -> Calibration:
    """Maximize the likelihood of the best answer being correct. Messages that are stored questions are skipped."""
    index, entries = get_answer_index(task_options), task_options[ANSWERS_KEY]
    answer_ids = {entry["answer"]: answer_id for answer_id, entry in enumerate(entries)}
    stored_questions = {question for entry in entries for question in entry["questions"]}
    trials = list(_leave_questions_out(index))
    for message, answers in zip(messages, references, strict=True):
        if encode_question(message) not in stored_questions:
            correct_ids = [answer_ids.get(answer, -1) for answer in answers]
            trials.append((index.compute_answer_similarities(message), correct_ids))
    if not trials:
        return Calibration()
    is_correct = np.array([similarities.argmax() in correct_ids for similarities, correct_ids in trials])
    ranked = np.stack([np.sort(similarities)[: -_MAX_COMPETITORS - 1 : -1] for similarities, _ in trials])

    def compute_loss(calibration: Calibration) -> float:
        confidences = convert_to_confidences(ranked, calibration)[:, 0].clip(0.01, 0.99)
        distance = sum(
            math.log(value / default) ** 2 for value, default in zip(calibration, Calibration(), strict=True)
        )
        return float(
            distance / (2 * _LOG_PRIOR_STD**2) - np.log(np.where(is_correct, confidences, 1 - confidences)).sum()
        )

    return min(map(Calibration._make, product(_EXPONENTS, _NULL_SIMILARITIES)), key=compute_loss)


def _leave_questions_out(index: AnswerIndex) -> Iterator[Trial]:
    """Treat a question as a new message, if its answer has another question and it has no other answer."""
    question_ids = np.flatnonzero(np.bincount(index.answer_ids)[index.answer_ids] > 1).tolist()
    for question_id in random.Random(0).sample(question_ids, min(len(question_ids), _MAX_LEFT_OUT_QUESTIONS)):
        similarities = index.compute_question_similarities(dict.fromkeys(index.questions[question_id].tolist(), 1))
        if np.isclose(similarities, 1).sum() == 1:
            answer_id, norms = int(index.answer_ids[question_id]), index.centroid_norms.copy()
            sums = np.bincount(index.answer_ids, similarities)
            norms[answer_id] = math.sqrt(norms[answer_id] ** 2 - 2 * sums[answer_id] + 1)  # Of the centroid without it.
            sums[answer_id] = max(sums[answer_id] - 1, 0)
            yield sums / norms, [answer_id]
