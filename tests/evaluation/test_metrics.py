import evaluate
import numpy as np
import pytest
import sacrebleu

from s2s_hub.tasks import registry

OUTPUTS = ["The cat sat on the mat.", "A dog runs fast, far away.", "Cafe\u0301"]
REFERENCES = ["The cat sat on a mat.", "A dog runs fast, far away.", "Café"]


def load_metric(name):
    return registry.find_plugin("metric", name).load()()


def test_metrics_equal_sacrebleu_and_combine_as_evaluate_metrics():
    combined = evaluate.combine([load_metric(name) for name in ("bleu", "chrf", "exact_match")])
    combined.add_batch(predictions=OUTPUTS[:1], references=REFERENCES[:1])
    combined.add_batch(predictions=OUTPUTS[1:], references=REFERENCES[1:])
    expected = {
        "bleu": sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES]).score,
        "chrf": sacrebleu.corpus_chrf(OUTPUTS, [REFERENCES]).score,
        "exact_match": 200 / 3,
    }
    assert combined.compute() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("output", "reference", "tokenize"),
    [("我很喜欢这只猫。", "我很喜欢这只狗。", "zh"), ("わたしは猫がすきです", "わたしは犬がすきです", "char")],
)
def test_bleu_tokenizes_unspaced_scripts(output, reference, tokenize):
    score = load_metric("bleu").compute(predictions=[output], references=[reference])["bleu"]
    assert score == pytest.approx(sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenize).score)
    assert score > 50


@pytest.mark.parametrize("name", ["bleu", "chrf", "exact_match", "cer", "per"])
def test_statistics_give_the_score_of_a_resample(name):
    metric, references = load_metric(name), [[REFERENCES[0], "A cat sat."], *([text] for text in REFERENCES[1:])]
    sums = np.array([2, 0, 1]) @ metric.compute_statistics(OUTPUTS, references)
    expected = metric.measure([OUTPUTS[index] for index in (0, 0, 2)], [references[index] for index in (0, 0, 2)])
    assert metric.aggregate(sums.tolist(), 3) == pytest.approx(expected)


def test_single_reference_metric_gets_the_matching_reference():
    assert load_metric("accuracy").compute(predictions=["b", "c"], references=[["a", "b"], ["a"]]) == {"accuracy": 50}
