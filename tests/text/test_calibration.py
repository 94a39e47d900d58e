import numpy as np
import pytest
from datasets import Dataset

from s2s_hub import Corpus, Prediction
from s2s_hub.text.calibration import calibrate_predictions, fit_platt_scaling


def test_platt_scaling_recovers_true_parameters():
    rng = np.random.default_rng(0)
    logits = rng.normal(2, 4, 3000).clip(-9, 9)
    is_correct = rng.random(3000) < 1 / (1 + np.exp(-(0.4 * logits - 1)))
    parameters = fit_platt_scaling(1 / (1 + np.exp(-logits)), is_correct)
    assert parameters == pytest.approx({"slope": 0.4, "intercept": -1}, abs=0.15)


def test_validation_without_errors_keeps_improbable_outputs_low():
    parameters = fit_platt_scaling([0.99] * 1000, [True] * 1000)
    assert parameters["slope"] * np.log(0.1 / 0.9) + parameters["intercept"] < -1


def test_any_target_of_same_source_counts_as_correct():
    rows = Dataset.from_dict({"source": ["a", "a", "b"] * 20, "target": ["x", "y", "x"] * 20})
    parameters = calibrate_predictions([Prediction("y", confidence=0.5)] * 60, Corpus(rows, "valid"))
    assert parameters == fit_platt_scaling([0.5] * 60, [True, True, False] * 20)
