import pytest

from s2s_hub.evaluation.error_rates import CharacterErrorRate, PhoneErrorRate


@pytest.mark.parametrize(
    ("metric_class", "predictions", "references", "expected"),
    [
        (CharacterErrorRate, ["kitten", "a b"], [["sitting"], ["a b"]], 100 * 3 / 10),
        (CharacterErrorRate, ["cafe\u0301", ""], [["café"], ["ab"]], 100 * 2 / 6),
        (CharacterErrorRate, ["colour"], [["hue", "color"]], 100 * 1 / 5),
        (PhoneErrorRate, ["D EY1 T AH0", "AH1"], [["D AE1 T AH0", "D EY1 T AH0"], ["AH0"]], 100 * 1 / 5),
        (PhoneErrorRate, ["K  AE1"], [["K AE1 T S"]], 100 * 2 / 4),
        (PhoneErrorRate, ["bɔ̃ʒu"], [["bɔ̃ʒuʁ"]], 100 * 1 / 5),
    ],
)
def test_error_rate_counts_edits_to_the_closest_reference(metric_class, predictions, references, expected):
    assert metric_class().measure(predictions, references) == pytest.approx(expected)
