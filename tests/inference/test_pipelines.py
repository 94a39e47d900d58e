import math
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import s2s_hub
from s2s_hub import UserError
from support.synthetic_data import generate_reversed_words, generate_unseen_pairs

SOURCE, TARGET = "cat sees red fish.", "fish red sees cat."


@pytest.fixture(scope="module")
def pipe(translation_model_directory):
    return s2s_hub.pipeline(translation_model_directory)


def test_one_output_for_each_input_in_order(pipe):
    assert pipe(SOURCE) == TARGET
    assert pipe(iter([SOURCE, "", " ", "dog eats bird."])) == [TARGET, "", "", "bird eats dog."]
    assert pipe([]) == []


@pytest.mark.parametrize("num_beams", [1, 5])
def test_the_batch_size_does_not_change_an_output(pipe, num_beams):
    sources = [source for source, _ in generate_unseen_pairs(generate_reversed_words, 40)] + [
        "🙂 </s> <pad> 猫",
        "cat " * 30,
    ]
    outputs = [pipe(sources, num_beams=num_beams, batch_size=size) for size in (1, 7, None)]
    assert outputs[0] == outputs[1] == outputs[2]


def test_n_best_outputs_differ_and_are_ranked(pipe):
    (predictions,) = pipe.predict(SOURCE, n_best=3)
    assert pipe(SOURCE, n_best=3) == [prediction.output for prediction in predictions]
    assert predictions[0].output == TARGET
    assert len({prediction.output for prediction in predictions}) == 3
    assert predictions[0].score > predictions[1].score >= predictions[2].score


def test_sampling_returns_num_return_sequences_samples(pipe):
    torch.manual_seed(0)
    samples = pipe(SOURCE, do_sample=True, temperature=3.0, num_return_sequences=6)
    assert len(samples) == 6
    assert len(set(samples)) > 1


def test_pair_scores_are_log_probabilities(pipe):
    targets = [TARGET, SOURCE, "dog."]
    scores = pipe.score([SOURCE] * 3, targets)
    for target, score in zip(targets, scores, strict=True):
        batch = pipe.processor(SOURCE, text_target=target, return_tensors="pt").to(pipe.model.device)
        assert score == pytest.approx(-pipe.model(**batch).loss.item() * batch["labels"].numel(), abs=1e-3)
    assert scores[0] == max(scores) == pytest.approx(pipe.score(SOURCE, TARGET), abs=1e-4)
    assert sum(map(math.exp, scores)) < 1


def test_pipeline_ignores_truncation_left_on_the_tokenizer(pipe):
    pipe.processor([SOURCE], truncation=True, max_length=2)
    assert pipe(SOURCE) == TARGET


def test_truncated_output_logs_a_warning(pipe, captured_logs):
    assert pipe(SOURCE, max_new_tokens=2, num_beams=1) == "fish red"
    assert f"{SOURCE!r}: The length limit cut off the output." in captured_logs.text


def test_stream_reports_the_warnings_and_confidence_of_predict(pipe, captured_logs):
    *_, streamed = pipe.stream_predictions(SOURCE, max_new_tokens=2)
    assert "cut off" in captured_logs.text
    ((expected,),) = pipe.predict(SOURCE, max_new_tokens=2)
    assert streamed.warnings == expected.warnings == ("The length limit cut off the output.",)
    assert streamed.confidence == pytest.approx(expected.confidence, abs=1e-4)


def test_seeded_sampling_is_unaffected_by_other_threads(pipe):
    def sample(index):
        return pipe(SOURCE, temperature=5.0, max_new_tokens=12, seed=index if index % 2 else None)

    expected = [sample(index) for index in range(1, 16, 2)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(sample, range(16)))[1::2] == expected
    assert len(set(expected)) > 1


def test_lookup_takes_precedence_and_keeps_the_input_order(pipe, tmp_path):
    table = tmp_path / "memory.tsv"
    table.write_text("source\ttarget\nred  café.\trare\nred café.\tcommon\nred café.\tcommon\n")
    inputs = [SOURCE, unicodedata.normalize("NFD", " red café."), SOURCE]
    assert pipe(inputs, lookup=table) == [TARGET, "common", TARGET]
    assert pipe("red café.", n_best=3, lookup=table) == ["common", "rare"]
    assert list(pipe.stream("red café.", lookup=table)) == ["common"]
    table.write_text("source\ttarget\nred café.\tchanged\n")
    assert pipe("red café.", lookup=table, min_confidence=1) == "changed"


def test_prediction_below_min_confidence_is_replaced_by_fallback(pipe):
    inputs = [SOURCE, "Qwxz vvk jjy", ""]
    confident, doubtful, _ = (predictions[0] for predictions in pipe.predict(inputs))
    threshold = (confident.confidence + doubtful.confidence) / 2
    assert pipe(inputs, min_confidence=threshold, fallback="?") == [TARGET, "?", ""]
    ((abstention,),) = pipe.predict(inputs[1], min_confidence=threshold)
    assert (abstention.output, abstention.abstained) == ("", True)
    assert abstention.details["rejected_output"] == doubtful.output


def test_candidate_confidences_are_the_softmax_of_their_scores(pipe):
    (predictions,) = pipe.predict(SOURCE, n_best=2, candidates=["fish red sees dog.", TARGET])
    expected = torch.tensor([prediction.score for prediction in predictions]).softmax(0).tolist()
    assert [prediction.confidence for prediction in predictions] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pipe: pipe([None]), "takes text"),
        (lambda pipe: pipe("a" * 100_001), "over 100,000 characters"),
        (lambda pipe: pipe("a", num_beams=1000), "from 1 to 64"),
        (lambda pipe: pipe("a", n_best=3, num_beams=2), "as many beams"),
        (lambda pipe: pipe("a", num_beam=2), "no option 'num_beam'. Did you mean 'num_beams'"),
        (lambda pipe: list(pipe.stream("a", nonsense=1)), "no option 'nonsense'"),
        (lambda pipe: pipe("a", num_beams="2"), "must be an integer"),
        (lambda pipe: pipe("a", min_confidence=80), "from 0 to 1"),
        (lambda pipe: pipe("a", fallback="?"), "together with min_confidence"),
        (lambda pipe: pipe("a", candidates=["b"], num_beams=2), "does not apply to candidates"),
        (lambda pipe: pipe("a", lookup=["b"]), "path of a file of pairs"),
        (lambda pipe: pipe.score(["a", "b"], ["c"]), "2 sources for 1"),
    ],
)
def test_invalid_call_raises_user_error(pipe, call, message):
    with pytest.raises(UserError, match=message):
        call(pipe)


def test_a_sequence_past_the_token_limit_is_refused(translation_model_directory, tmp_path):
    pipe, long_text = s2s_hub.pipeline(translation_model_directory), "cat " * 6000
    for call in (lambda: pipe(long_text), lambda: pipe.score("cat", long_text)):
        with pytest.raises(s2s_hub.UserError, match="over 5,000 tokens"):
            call()
    (tmp_path / "test.tsv").write_text(f"dog\tdog\ncat\t{long_text}\n")
    with pytest.raises(s2s_hub.UserError, match=r"test\.tsv, line 2, has over 5,000 tokens"):
        s2s_hub.evaluate(translation_model_directory, tmp_path / "test.tsv")


def test_nfc_and_nfd_inputs_give_equal_predictions(translation_model_directory):
    pipe = s2s_hub.pipeline(translation_model_directory)
    composed, decomposed = (pipe.predict(unicodedata.normalize(form, "réd cät runs."), 2) for form in ("NFC", "NFD"))
    assert composed == decomposed


def test_pipeline_is_thread_safe(translation_model_directory):
    pipe, sources = (
        s2s_hub.pipeline(translation_model_directory),
        [source for source, _ in generate_unseen_pairs(generate_reversed_words, 40)],
    )

    def predict_slice(index):
        return pipe(sources[index : index + 5], num_beams=1 + index % 3), pipe(
            sources[index], candidates=sources[index + 1 : index + 4]
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(predict_slice, range(32))) == list(map(predict_slice, range(32)))
