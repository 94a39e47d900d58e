"""A trained model, used through transformers alone."""

import subprocess
import sys

import pytest
import torch
from datasets import Dataset
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TextIteratorStreamer,
)

import s2s_hub
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import generate_reversed_words, generate_unseen_pairs

SOURCE, TARGET = "cat sees red fish.", "fish red sees cat."


@pytest.fixture
def tokenizer(translation_model_directory):
    return AutoTokenizer.from_pretrained(translation_model_directory)


@pytest.fixture
def model(translation_model_directory):
    return AutoModelForSeq2SeqLM.from_pretrained(translation_model_directory)


@pytest.fixture
def generate(model, tokenizer):
    def run(texts=(SOURCE,), **options):
        ids = model.generate(**tokenizer(list(texts), return_tensors="pt", padding=True), **options)
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    return run


def run_python(code, *arguments):
    process = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def test_generate_matches_pipeline(translation_model_directory, generate):
    sources = [source for source, _ in generate_unseen_pairs(generate_reversed_words, 30)]
    assert generate() == [TARGET]
    assert generate(sources) == s2s_hub.pipeline(translation_model_directory)(sources)


def test_returned_sequences_are_distinct_and_best_first(generate):
    outputs = generate(num_return_sequences=4)
    assert outputs[0] == TARGET
    assert len(set(outputs)) == 4


def test_sampling_is_reproducible_with_seed(generate):
    samples = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        samples.append(generate(do_sample=True, temperature=2.0, num_return_sequences=8))
    assert samples[0] == samples[1] != samples[2]


def test_streamer_overrides_saved_num_beams(model, tokenizer, generate):
    assert model.generation_config.num_beams > 1
    streamer = TextIteratorStreamer(tokenizer, skip_special_tokens=True)
    generate(streamer=streamer)
    pieces = [piece for piece in streamer if piece]
    assert len(pieces) > 1
    assert "".join(pieces) == TARGET


def test_generate_supports_prompts_and_constraints(tokenizer, generate):
    def encode_target(text):
        return tokenizer(text_target=text, add_special_tokens=False)["input_ids"]

    assert generate(decoder_input_ids=torch.tensor([encode_target("dog")]))[0].startswith("dog")
    assert "red" not in generate(bad_words_ids=[encode_target("red"), encode_target("red.")])[0]
    forced = [*encode_target("blue bird."), tokenizer.eos_token_id]
    allowed = lambda _, prefix: forced[min(len(prefix), len(forced)) - 1 :][:1]  # noqa: E731
    assert generate(prefix_allowed_tokens_fn=allowed) == ["blue bird."]
    assert generate(max_new_tokens=2, num_beams=1) == ["fish red"]


@pytest.mark.parametrize("label_smoothing", [0.0, 0.1])
def test_seq2seq_trainer_fine_tunes_model(model, tokenizer, tmp_path, label_smoothing):
    rows = [tokenizer(source, text_target=source) for source, _ in generate_reversed_words(600, seed=2)]

    def compute_exact_match(result):
        outputs, references = (
            tokenizer.batch_decode(ids.clip(min=tokenizer.pad_token_id), skip_special_tokens=True)
            for ids in (result.predictions, result.label_ids)
        )
        return {"exact": sum(map(str.__eq__, outputs, references, strict=True)) / len(outputs)}

    arguments = Seq2SeqTrainingArguments(
        tmp_path,
        max_steps=120,
        learning_rate=0.005,
        per_device_train_batch_size=16,
        gradient_accumulation_steps=2,
        label_smoothing_factor=label_smoothing,
        predict_with_generate=True,
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = Seq2SeqTrainer(
        model,
        arguments,
        data_collator=DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=Dataset.from_list([dict(row) for row in rows[50:]]),
        eval_dataset=Dataset.from_list([dict(row) for row in rows[:50]]),
        processing_class=tokenizer,
        compute_metrics=compute_exact_match,
    )
    assert trainer.evaluate()["eval_exact"] < 0.1
    trainer.train()
    assert trainer.evaluate()["eval_exact"] > 0.8
    assert s2s_hub.pipeline(tmp_path / "checkpoint-120")(SOURCE) == SOURCE


TRANSLATE = """
import sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
{}
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1], **trust)
model = AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1], **trust)
print(tokenizer.decode(model.generate(**tokenizer(sys.argv[2], return_tensors="pt"))[0], skip_special_tokens=True))
"""


def test_import_before_transformers_is_lazy_and_registers_models(translation_model_directory):
    light = "import s2s_hub, sys; assert not {'torch', 'transformers', 'datasets'} & set(sys.modules)"
    assert run_python(light + TRANSLATE.format("trust = {}"), translation_model_directory, SOURCE) == TARGET


def test_cli_rejects_missing_paths_before_importing_torch():
    code = """
import sys; from s2s_hub.cli.main import main
for command in ("train g2p --train nothing --output m", "predict nothing a", "evaluate m --test no", "demo nothing"):
    assert main(command.split()) == 1
print({"torch", "transformers", "datasets", "gradio"} & set(sys.modules))
"""
    assert run_python(code) == "set()"


def test_import_after_transformers_registers_models(translation_model_directory):
    assert run_python(TRANSLATE.format("import s2s_hub; trust = {}"), translation_model_directory, SOURCE) == TARGET


def test_saved_model_runs_as_remote_code(translation_model_directory):
    without = "sys.modules['s2s_hub'] = None; trust = {'trust_remote_code': True}"
    assert run_python(TRANSLATE.format(without), translation_model_directory, SOURCE) == TARGET


@pytest.mark.parametrize(
    ("version", "scores"), [(1, [-0.5264, -6.9631]), (2, [-0.2818, -8.2493]), (3, [-0.0199, -6.9940])]
)
def test_a_model_saved_in_each_format_gives_the_same_outputs(version, scores):
    pipe = s2s_hub.pipeline(SAVED_DIRECTORY / f"seq2seq-{version}")
    assert pipe(["cisha", "Cotume"]) == ["t͡ʃ i ʃ a", "kʰ o t u m e"]
    assert pipe.score("cisha", ["t͡ʃ i ʃ a", "kʰ i ʃ a"]) == pytest.approx(scores, abs=1e-3)
