import random

import numpy as np
import pytest

from s2s_dialogue.calibration import fit_calibration
from s2s_dialogue.stored_answers import CALIBRATION_KEY, Calibration, rank_answers, store_answers


def generate_exchanges(count, seed):
    """The words of neighbouring topics overlap, so that some questions are ambiguous."""
    rng = random.Random(seed)
    topics = rng.choices(range(20), k=count)
    return [("".join(chr(0x4E00 + 2 * topic + rng.randrange(10)) for _ in range(4)), str(topic)) for topic in topics]


@pytest.mark.parametrize(("stored_count", "validation_count"), [(400, 0), (20, 400)])
def test_fitted_confidence_is_closer_to_accuracy_than_default(stored_count, validation_count):
    task_options, validation = (
        store_answers(generate_exchanges(stored_count, 0)),
        generate_exchanges(validation_count, 1),
    )
    fitted = fit_calibration(task_options, [text for text, _ in validation], [[answer] for _, answer in validation])

    def compute_brier_score(calibration):
        options = task_options | {CALIBRATION_KEY: calibration._asdict()}
        results = [(*rank_answers(options, text, "", 1)[0], answer) for text, answer in generate_exchanges(400, 2)]
        return np.mean([(confidence - (actual == expected)) ** 2 for actual, confidence, expected in results])

    assert compute_brier_score(fitted) < compute_brier_score(Calibration())


def test_stored_questions_do_not_calibrate_themselves():
    exchanges = [(f"question {index}", str(index)) for index in range(100)]
    questions, answers = zip(*exchanges, strict=True)
    assert fit_calibration(store_answers(exchanges), questions, [[answer] for answer in answers]) == Calibration()
