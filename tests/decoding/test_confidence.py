import math

import pytest
import torch

import s2s_hub
from s2s_hub.decoding.confidence import compute_familiarity, compute_output_confidence
from support.models import SOURCES, create_terminating_model
from support.paths import SAVED_DIRECTORY

PARAMETERS = {
    "max_length": 8,
    "number_shapes": "9 999",
    "novel_rate": 0.001,
    "successors": {" ": "a1", "a": "b ", "b": "a ", "1": "1 "},
}


def test_exact_confidence_is_scaled_probability_and_other_is_token_mean():
    assert compute_output_confidence(math.log(0.25), 2, 0, {}, is_exact=True) == pytest.approx(0.25)
    assert compute_output_confidence(math.log(0.25), 2, 0, {}, is_exact=False) == pytest.approx(0.5)
    assert compute_output_confidence(math.log(0.9), 2, 0, {"slope": 0.5}, is_exact=True) == pytest.approx(0.75)
    assert compute_output_confidence(-1e9, 2, 0, {"slope": 2}, is_exact=True) == pytest.approx(0)


def test_label_smoothing_does_not_lower_confidence_of_long_outputs():
    assert compute_output_confidence(30 * math.log(0.9), 30, 0.1, {}, is_exact=True) > 0.99


@pytest.mark.parametrize("text", ["abab", "ABA", " ab  111 "])
def test_text_like_training_sources_is_familiar(text):
    assert compute_familiarity(text, PARAMETERS) > 0.99


@pytest.mark.parametrize("text", ["bbaab", "abababababababab", "11", "1111"])
def test_novel_bigrams_long_text_and_novel_number_shapes_are_unfamiliar(text):
    assert compute_familiarity(text, PARAMETERS) < 0.2


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3, "length_penalty": 0.5}, {"num_beams": 3, "num_return_sequences": 2}]
)
def test_stock_search_has_same_scores_as_fast_search(options):
    model = create_terminating_model("copying", 20)
    expected = model.generate(SOURCES, with_scores=True, **options)
    actual = model.generate(SOURCES, with_scores=True, min_length=1, **options)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"num_beams": 1}, {"do_sample": True, "top_k": 1}, {"length_penalty": 0.5}])
def test_released_model_has_same_confidence_in_every_search(options):
    pipe = s2s_hub.pipeline(SAVED_DIRECTORY / "seq2seq-1")
    (known,), (unknown,) = pipe.predict(["cisha", "ciжщha"], **options)
    log_prob = pipe.score("cisha", [known.output])[0]
    assert known.score == pytest.approx(log_prob / 5 ** options.get("length_penalty", 1), abs=1e-4)
    assert known.confidence == pytest.approx(min(1, math.exp(log_prob) / 0.9**5), abs=1e-3)
    assert unknown.confidence < 0.1


def test_cut_off_output_has_no_confidence():
    (prediction,) = s2s_hub.pipeline(SAVED_DIRECTORY / "seq2seq-1").predict(["cisha"], max_new_tokens=2)[0]
    assert (prediction.cut_off, prediction.confidence) == (True, 0)
