import math

import pytest

from s2s_hub import Metric
from s2s_hub.evaluation import uncertainty
from s2s_hub.evaluation.metrics import ExactMatch


def test_bootstrap_interval_agrees_with_the_normal_approximation():
    metric, outputs = ExactMatch(), ["a"] * 700 + ["b"] * 300
    statistics = uncertainty.compute_example_statistics(metric, outputs, ["a"] * 1000, 70)
    margin = 100 * 1.96 * math.sqrt(0.7 * 0.3 / 1000)
    interval = uncertainty.compute_interval(uncertainty.resample_scores(metric, statistics))
    assert interval == pytest.approx((70 - margin, 70 + margin), abs=0.4)


def test_metric_that_is_not_a_mean_gets_no_statistics():
    class DistinctOutputs(Metric):
        def measure(self, predictions, references):
            return len(set(predictions))

    assert uncertainty.compute_example_statistics(DistinctOutputs(), ["a", "b"], ["a", "b"], 2) is None


def test_calibration_error_weights_each_bin_by_its_size():
    error = uncertainty.compute_calibration_error([1.0, 1.0, 0.25, 0.25, 0.25, 0.25], [1, 0, 1, 0, 0, 0])
    assert error == pytest.approx(2 / 6 * 0.5)
