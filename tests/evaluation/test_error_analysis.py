import pytest
from hypothesis import given, strategies

from s2s_hub import Kind, Prediction
from s2s_hub.evaluation.error_analysis import diff_example, tabulate_predictions
from s2s_hub.evaluation.results import ScoredExample, Scores

TEXTS = strategies.text("ab ", max_size=12)


def build_error(output, *references):
    return ScoredExample(1, "source", references, Prediction(output), False)


@pytest.mark.parametrize(
    ("output", "references", "kind", "expected"),
    [
        ("D EY1 T AH0", ["X", "D AE1 T AH0"], Kind.TEXT, "D [-AE1-]{+EY1+} T AH0"),
        ("the red old cat", ["the big fat cat"], Kind.TEXT, "the [-big fat-]{+red old+} cat"),
        ("gehte", ["gehe"], Kind.TEXT, "geh{+t+}e"),
        ("किताब", ["कताब"], Kind.TEXT, "[-क-]{+कि+}ताब"),
        ("card_lost", ["card_late"], Kind.LABEL, "[-card_late-]{+card_lost+}"),
    ],
)
def test_errors_are_marked_against_the_closest_reference(output, references, kind, expected):
    header, rows = tabulate_predictions({"model": Scores({}, examples=[build_error(output, *references)])}, kind)
    assert next(rows)[header.index("errors")] == expected


@given(TEXTS, TEXTS)
def test_spans_reconstruct_both_texts(output, reference):
    spans = diff_example(build_error(output, reference), Kind.TEXT)
    assert "".join(span.text for span in spans if span.kind != "missing") == output
    assert "".join(span.text for span in spans if span.kind != "extra") == reference
