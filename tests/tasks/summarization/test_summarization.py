import csv
import json
import random
import string

import pytest
import torch
from rouge_score.rouge_scorer import RougeScorer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from s2s_hub import DataSource
from s2s_hub.cli.main import main
from s2s_hub.models.logits_process import NoRepeatPhraseLogitsProcessor
from s2s_hub.tasks import registry
from support.synthetic_data import WORDS

TASK = registry.load_task("summarization")


def generate_stories(count, seed, letters=string.ascii_lowercase):
    """Each headline has a name and a number that occur only in its source text."""
    rng = random.Random(seed)
    for _ in range(count):
        name, amount = "".join(rng.sample(letters, 4)).title(), rng.randrange(100, 999)
        filler = " ".join(rng.sample(WORDS, rng.randint(1, 3)))
        yield f"{name} wins {amount}", f"Today {filler} said that {name} has won {amount} coins."


def write_stories(path, rows, header=("headlines", "text")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([*filter(None, [header]), *rows])
    return path


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """The training names have no q and no z."""
    directory = tmp_path_factory.mktemp("summarization")
    corpus = write_stories(directory / "news.csv", generate_stories(3000, 0, "abcdefghijklmnoprstuvwxy"))
    options = "--set hidden_size=32 --set vocab_size=60 --set batch_tokens=500 --set learning_rate=0.01 --max-steps 300"
    assert (
        main(["train", "summarization", "--train", str(corpus), "--output", str(directory / "m"), *options.split()])
        == 0
    )
    return directory / "m"


def test_model_copies_names_and_numbers(cli, model_directory, tmp_path):
    test = write_stories(tmp_path / "test.csv", generate_stories(50, 1, "abcdefghijklmnoprstuvwxy"))
    scores = json.loads(cli("evaluate", model_directory, "--test", test, "--json")[1])
    assert scores["rouge1"] >= scores["rougeL"] >= scores["rouge2"] > 90


def test_generate_copies_letters_absent_from_training(model_directory):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(model_directory),
        AutoModelForSeq2SeqLM.from_pretrained(model_directory),
    )
    headlines, texts = zip(*[pair for pair in generate_stories(300, 2) if {"q", "z"} & set(pair[0])][:30], strict=True)
    ids = model.generate(**tokenizer(list(texts), padding=True, return_tensors="pt"), num_beams=3)
    assert sum(map(str.__eq__, tokenizer.batch_decode(ids, skip_special_tokens=True), headlines, strict=True)) >= 21


def test_saved_generation_config_blocks_repeated_phrases(model_directory):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(model_directory),
        AutoModelForSeq2SeqLM.from_pretrained(model_directory),
    )
    with torch.no_grad():  # Force the distribution to a single token.
        model.decoder.pointer.controls.bias[0] = 100
        model.lm_head.bias[word := tokenizer.convert_tokens_to_ids(" wins")] = 100
    inputs = tokenizer("Today.", return_tensors="pt")
    assert model.generate(**inputs, max_new_tokens=4, no_repeat_phrase_size=0)[0, 1:].tolist() == [word] * 4
    assert model.generate(**inputs, max_new_tokens=4)[0, 1:].tolist().count(word) == 3
    digits = tokenizer(text_target="1000", add_special_tokens=False)["input_ids"][-3:]
    assert set(digits) <= set(model.generation_config.repeatable_token_ids)


@pytest.mark.parametrize(
    ("token_ids", "banned"),
    [
        ([5, 6, 7, 5, 6], [7]),
        ([5, 6, 7, 8, 6], []),
        ([9, 9, 9, 9], []),
        ([5, 9, 7, 5, 9], []),
        ([9] * 16, [9]),
        ([5], []),
    ],
)
def test_repeated_phrase_is_blocked_unless_it_has_digits(token_ids, banned):
    scores = NoRepeatPhraseLogitsProcessor(3, repeatable_token_ids=[9], vocab_size=10)(
        torch.tensor([token_ids]), torch.zeros(1, 10)
    )
    assert scores[0].isinf().nonzero().flatten().tolist() == banned


@pytest.mark.parametrize("header", [("headlines", "text"), ("Title", "Article"), ("Summary", "Body"), None])
def test_columns_are_detected(tmp_path, header):
    rows = list(generate_stories(5, 0))
    corpus = TASK.read(DataSource(write_stories(tmp_path / "a.csv", rows, header)))
    assert list(zip(corpus.rows["target"], corpus.rows["source"], strict=True)) == rows


def test_explicit_columns_are_not_swapped(tmp_path):
    rows = list(generate_stories(5, 0))
    corpus = TASK.read(DataSource(write_stories(tmp_path / "a.csv", rows), None, "headlines", "text"))
    assert corpus.rows["source"][0] == rows[0][0]


def compute_rouge(key, output, reference):
    return registry.find_plugin("metric", key).load()().compute(predictions=[output], references=[reference])[key]


@pytest.mark.parametrize("key", ["rouge1", "rouge2", "rougeL"])
def test_rouge_equals_library_and_supports_all_scripts(key):
    output, reference = "India's GDP up 7.5% in Q_1, says PM-elect", "PM-elect says India's GDP is up 7.5%"
    assert compute_rouge(key, output, reference) == pytest.approx(
        100 * RougeScorer([key]).score(reference, output)[key][2]
    )
    latin = compute_rouge(key, "a b c d", "a b c e")
    assert compute_rouge(key, "Кот сидит на окне", "кот сидит на полу") == latin
    assert compute_rouge(key, "我喜欢猫。", "我喜欢狗") == latin
    assert compute_rouge(key, "भारत में नई नीति", "भारत में नई सड़क") == latin
