import json

import numpy as np
import pytest

from s2s_dialogue.stored_answers import get_answer_index, hash_ngrams, rank_answers, store_answers

EXCHANGES = [
    ("When do you open?", "At nine."),
    ("What are your opening hours?", "At nine."),
    ("How can I reset my password?", "Use the link."),
    ("Do you teach C++?", "Yes."),
    ("Do you teach C#?", "No."),
    ("你叫什么名字?", "小明"),
    (":)", "Glad to hear it."),
    ("Hi", "Hello."),
    ("Hi", "Good day."),
]
TASK_OPTIONS = json.loads(json.dumps(store_answers(EXCHANGES)))


@pytest.mark.parametrize(("question", "answer"), EXCHANGES)
def test_stored_question_has_confidence_1_in_any_case_and_punctuation(question, answer):
    for message in (question, question.upper().replace("?", "!!")):
        assert rank_answers(TASK_OPTIONS, message, answer, 1) == [(answer, 1)]


@pytest.mark.parametrize(
    ("message", "expected"),
    [("I need to reset the pasword", "Use the link."), ("opening hours", "At nine."), ("你的名字叫什么", "小明")],
)
def test_paraphrase_gets_its_answer_whatever_was_generated(message, expected):
    ((answer, confidence),) = rank_answers(TASK_OPTIONS, message, "Yes.", 1)
    assert answer == expected
    assert 0.5 < confidence < 1


@pytest.mark.parametrize(
    "message", ["What is the capital of Peru?", "How can I contribute software?", "xqzt", "...", "今天天气很好"]
)
def test_off_topic_message_has_low_confidence(message):
    assert rank_answers(TASK_OPTIONS, message, "", 1)[0][1] < 0.2


def test_ambiguous_message_splits_confidence():
    ranked = dict(rank_answers(TASK_OPTIONS, "Do you teach?", "", 2))
    assert ranked == pytest.approx({"Yes.": 0.5, "No.": 0.5}, abs=0.1)


def test_similarities_and_centroid_norms_match_dense_tfidf():
    index = get_answer_index(TASK_OPTIONS)
    features = np.unique(np.concatenate(index.questions))
    matrix = np.array([np.isin(features, question) for question in index.questions], float)
    matrix *= 1 + np.log((1 + len(matrix)) / (1 + matrix.sum(0)))
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    centroids = [matrix[index.answer_ids == answer_id].sum(0) for answer_id in np.unique(index.answer_ids)]
    assert index.centroid_norms == pytest.approx(np.linalg.norm(centroids, axis=1))
    unweighted = dict.fromkeys(hash_ngrams(EXCHANGES[2][0]), 1)
    assert index.compute_question_similarities(unweighted) == pytest.approx(matrix @ matrix[2])


def test_questions_are_not_stored_as_text():
    assert "password" not in json.dumps(TASK_OPTIONS)
