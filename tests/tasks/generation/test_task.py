import json
import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import s2s_hub
from s2s_generation import scoring
from support.paths import SAVED_DIRECTORY

RELEASED_MODEL = SAVED_DIRECTORY / "lm-1"
PROMPTS = ["a", "b....b\nc..", "c.."]


def generate_bracketed_lines(line_count, seed):
    """Each line ends with its first letter, at a distance greater than the backpropagation span."""
    rng = random.Random(seed)
    return "".join(f"{letter}....{letter}\n" for letter in rng.choices("abc", k=line_count))


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("generation")
    (directory / "text.txt").write_text(generate_bracketed_lines(3000, 0))
    settings = {
        "units": "characters",
        "hidden_size": 32,
        "decoder_layers": 1,
        "span": 5,
        "recall": 0,
        "batch_tokens": 150,
        "learning_rate": 0.01,
    }
    return s2s_hub.train(
        "generation", directory / "text.txt", output=directory / "model", max_steps=500, settings=settings
    ).output


@pytest.fixture(scope="module")
def pipe(model_directory):
    return s2s_hub.pipeline(model_directory)


@pytest.fixture(scope="module", params=["plain", "with recall"])
def language_model(request, pipe):
    return pipe if request.param == "plain" else s2s_hub.pipeline(RELEASED_MODEL)


def test_state_is_carried_across_spans(pipe):
    assert pipe(["a....a\nb", "a....a\nc"], do_sample=False, max_new_tokens=6) == [
        "a....a\nb....b\n",
        "a....a\nc....c\n",
    ]


def test_evaluate_scores_match_one_forward_pass(cli, model_directory, pipe, tmp_path, monkeypatch):
    (tmp_path / "test.txt").write_text(text := generate_bracketed_lines(400, 1))
    monkeypatch.setattr(scoring, "_CHUNK_TOKENS", 100)
    scores = json.loads(cli("evaluate", model_directory, "--test", tmp_path / "test.txt", "--json")[1])
    ids = pipe.processor("\n" + text, return_tensors="pt").input_ids
    loss = pipe.model(ids, labels=ids).loss.item()
    assert scores == pytest.approx(
        {"bits_per_char": loss / math.log(2), "loss": loss, "perplexity": math.exp(loss)}, abs=1e-3
    )
    assert math.log2(3) / 7 * 0.95 < scores["bits_per_char"] < math.log2(3) / 7 * 1.3
    assert pipe.score("", text) == pytest.approx(-loss * len(text), rel=1e-3)


@pytest.mark.parametrize(
    "options", [{"do_sample": False}, {}, {"temperature": 3.0, "top_k": 4}, {"temperature": 2.0, "top_p": 0.8}]
)
def test_fast_path_matches_stock_generate(language_model, options):
    pipe = language_model
    batch, results = pipe.processor(PROMPTS, padding=True, return_tensors="pt"), []
    for stock in (False, True):
        torch.manual_seed(0)
        outputs = pipe.model.generate(**batch, max_new_tokens=30, return_dict_in_generate=stock, **options)
        results.append((outputs.sequences if stock else outputs).tolist())
    assert results[0] == results[1]


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"use_cache": False}])
def test_left_padding_does_not_change_outputs(language_model, options):
    pipe = language_model
    options = options | {"do_sample": False, "max_new_tokens": 12}
    assert pipe(PROMPTS, **options) == [pipe(prompt, **options) for prompt in PROMPTS]


def test_seeded_predict_stream_and_cli_agree(cli, model_directory, pipe):
    text = pipe("a", seed=5, max_new_tokens=80)
    assert text != pipe("a", seed=6, max_new_tokens=80)
    partial_outputs = list(pipe.stream("a", seed=5, max_new_tokens=80))
    assert len(partial_outputs) > 1 and partial_outputs[-1] == text and all(map(text.startswith, partial_outputs))
    assert cli("predict", model_directory, "a", "--seed", 5, "--max-new-tokens", 80)[1] == text + "\n"
    assert len(pipe("", max_new_tokens=7)) == 7


def test_blank_input_line_gives_blank_output(cli, model_directory, tmp_path):
    (tmp_path / "prompts.txt").write_text("a....a\n\nb....b\n")
    options = ("--json", "--max-new-tokens", 1, "--top-k", 1)
    stdout = cli("predict", model_directory, "--input", tmp_path / "prompts.txt", *options)[1]
    assert [json.loads(line)["output"] for line in stdout.splitlines()] == ["a....a\n", "", "b....b\n"]


def test_stock_pipeline_and_streamer_match_predict(model_directory, pipe):
    stock = transformers.pipeline("text-generation", str(model_directory))
    assert isinstance(stock.model, type(transformers.AutoModelForCausalLM.from_pretrained(model_directory)))
    expected = pipe(PROMPTS, do_sample=False, max_new_tokens=9)
    outputs = stock(PROMPTS, do_sample=False, max_new_tokens=9, batch_size=3)
    assert [best[0]["generated_text"] for best in outputs] == expected
    streamer = transformers.TextIteratorStreamer(stock.tokenizer)
    stock.model.generate(**stock.tokenizer("a", return_tensors="pt"), do_sample=False, max_length=10, streamer=streamer)
    assert "".join(streamer) == expected[0]


def test_format_1_model_gives_saved_outputs():
    pipe, expected = s2s_hub.pipeline(RELEASED_MODEL), json.loads((RELEASED_MODEL / "expected.json").read_text())
    assert pipe("b", do_sample=False, max_new_tokens=6) == expected["output"]
    assert pipe.score("b", "....b\n") == pytest.approx(expected["score"], abs=1e-3)


def test_memorize_trains_with_spans_longer_than_passages(tmp_path):
    (tmp_path / "text.txt").write_text(generate_bracketed_lines(600, 0))
    settings = {"memorize": True, "span": 1000, "hidden_size": 8, "decoder_layers": 1, "recall": 0}
    result = s2s_hub.train("generation", tmp_path / "text.txt", output=tmp_path / "m", max_steps=1, settings=settings)
    assert result.steps == 1 and result.scores["bits_per_char"] > 0


@pytest.mark.parametrize("options", [{"temperature": 2.0}, {"num_beams": 2, "do_sample": False}])
def test_score_and_confidence_match_teacher_forcing(pipe, options):
    ((prediction,),) = pipe.predict([""], seed=0, max_new_tokens=20, **options)
    expected = pipe.score("", prediction.output) / 20
    assert (prediction.score, math.log(prediction.confidence)) == pytest.approx((expected, expected), abs=1e-4)


def test_confidence_is_low_for_prompt_unlike_the_training_text(pipe):
    results = pipe.predict(["a....a\nb", "cab.ba\n\n"], do_sample=False, max_new_tokens=50)
    assert results[0][0].confidence > 0.5 > 0.2 > results[1][0].confidence


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonsense": 1}, "no option 'nonsense'"),
        ({"temperature": -1.0}, "temp"),
    ],
)
def test_invalid_option_is_refused(pipe, options, message):
    with pytest.raises(s2s_hub.UserError, match=message):
        pipe("a", **options)


@pytest.mark.parametrize(
    ("saved", "options"), [({"repetition_penalty": 5.0}, {}), ({"top_k": 1}, {"top_k": None}), ({"top_k": 1}, {})]
)
def test_saved_and_cleared_options_match_stock_generate(pipe, monkeypatch, saved, options):
    for key, value in (saved | {"temperature": 3.0, "max_new_tokens": 30}).items():
        monkeypatch.setattr(pipe.model.generation_config, key, value)
    torch.manual_seed(0)
    expected = transformers.GenerationMixin.generate(pipe.model, **pipe.processor("a", return_tensors="pt"), **options)
    assert pipe("a", seed=0, **options) == pipe.processor.decode(expected[0], skip_special_tokens=True).rstrip("\ufffd")


@pytest.mark.parametrize("options", [{}, {"repetition_penalty": 1.1}])
def test_seeded_samples_are_independent_of_threads_and_distinct_across_batches(pipe, options):
    def sample(seed):
        samples = pipe.predict(["a"], 2, batch_size=1, seed=seed, temperature=3.0, max_new_tokens=15, **options)[0]
        return [prediction.output for prediction in samples]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(sample, range(4)))
    assert results == list(map(sample, range(4))) and all(first != second for first, second in results)
