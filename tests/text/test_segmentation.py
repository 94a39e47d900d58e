from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub import Prediction
from s2s_hub.text.segmentation import join_predictions, split_by_pattern


@given(st.text("ab1 ,\n", max_size=12))
def test_joining_unchanged_segments_restores_text(text):
    texts, separators = split_by_pattern(text, "[0-9a]*")
    assert join_predictions([[Prediction(segment)] for segment in texts], separators, 1)[0].output == text


@given(st.lists(st.lists(st.integers(-9, 0), min_size=1, max_size=3), min_size=2, max_size=4))
def test_join_returns_combinations_with_highest_mean_score(score_lists):
    n_best_lists = [[Prediction(str(-score), score) for score in scores] for scores in score_lists]
    joined = join_predictions(n_best_lists, [""] * (len(score_lists) + 1), 3)
    expected = sorted(map(sum, product(*score_lists)), reverse=True)[:3]
    assert [-sum(map(int, prediction.output)) for prediction in joined] == expected
    assert [prediction.score * len(score_lists) for prediction in joined] == pytest.approx(expected)


def test_join_merges_confidence_and_warnings_and_spaces_by_script():
    n_best_lists = [[Prediction(output, confidence=0.5, warnings=("w",))] for output in ("好。", "a", "b")]
    (joined,) = join_predictions(n_best_lists, ["", None, None, "!"], 1)
    assert (joined.output, joined.confidence, joined.warnings) == ("好。a b!", 0.5, ("w",))
    assert join_predictions(n_best_lists, [""] * 4, 1, is_exact=True)[0].confidence == 0.125
