import pytest

from s2s_classification.metrics import Accuracy, MacroF1


def test_metrics_match_manual_calculation():
    arguments = {"predictions": list("aabbc"), "references": list("abbbb")}
    assert Accuracy().compute(**arguments) == {"accuracy": 60}
    assert MacroF1().compute(**arguments) == pytest.approx({"macro_f1": 100 * (2 / 3 + 2 / 3 + 0) / 3})


@pytest.mark.parametrize("metric", [Accuracy, MacroF1])
def test_statistics_of_subset_aggregate_to_its_score(metric):
    predictions, references = list("aabbcd"), list("abbbbd")
    sums = list(map(sum, zip(*metric().compute_statistics(predictions, references)[:5], strict=True)))
    assert metric().aggregate(sums, 5) == pytest.approx(metric().measure(predictions[:5], references[:5]))
