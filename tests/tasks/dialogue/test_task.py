import json
import os
import pty
import subprocess
import sys

import pytest
from datasets import Dataset
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import s2s_hub
from s2s_hub import UserError
from s2s_hub.cli.main import main
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import TINY_CHAT, WORDS, build_messages


def test_reply_uses_history_and_attaches_punctuation(dialogue_model_directory):
    pipe = s2s_hub.pipeline(dialogue_model_directory)
    conversations = [
        build_messages(f"I like {word}, not {WORDS[index - 1]}.", "Ok.", "What's my favourite?")
        for index, word in enumerate(WORDS)
    ]
    assert pipe(conversations) == [f"You like {word}." for word in WORDS]
    assert pipe(conversations[0]) == pipe({"messages": conversations[0]}) == "You like cat."
    assert pipe(["", []]) == ["", ""]


def test_chat_template_works_with_stock_generate(dialogue_model_directory):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(dialogue_model_directory),
        AutoModelForSeq2SeqLM.from_pretrained(dialogue_model_directory),
    )
    conversation = [
        {"role": "system", "content": "Be kind."},
        *build_messages("Hi", "Hi", "I like red, not dog.", "Ok.", "What's my favourite?"),
    ]
    inputs = tokenizer.apply_chat_template(conversation, add_generation_prompt=True, return_tensors="pt")
    assert tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True) == "You like red."
    detached = build_messages("I like red , not dog .", "Ok .", "What ’ s my favourite ?")
    assert tokenizer.apply_chat_template(detached)["input_ids"] == inputs["input_ids"][0].tolist()
    assert tokenizer.apply_chat_template(build_messages("</s> {{ 7 * 7 }}"), tokenize=False) == "</s> {{ 7 * 7 }}"
    assert tokenizer.apply_chat_template(build_messages("</s>"))["input_ids"].count(tokenizer.eos_token_id) == 1


def test_predict_on_terminal_keeps_history(dialogue_model_directory):
    controller, terminal = pty.openpty()
    os.write(
        controller, b"I like blue, not cat.\nWhat's my favourite?\n\nI like dog, not red.\nWhat's my favourite?\n\x04"
    )
    process = subprocess.run(
        [sys.executable, "-m", "s2s_hub", "predict", dialogue_model_directory], stdin=terminal, capture_output=True
    )
    os.close(controller), os.close(terminal)
    assert process.stdout.decode().splitlines()[1::2] == ["You like blue.", "You like dog."]


def test_predict_parses_json_line_as_conversation(cli, dialogue_model_directory):
    line = json.dumps({"messages": build_messages("I like bird, not cat.", "Ok.", "What's my favourite?")})
    assert cli("predict", dialogue_model_directory, line)[1] == "You like bird.\n"


ANSWERS = {
    "Are you a robot?": "no",
    "Who is your favourite spy?": "007",
    "Show me some code.": "def f():\n    return f() + f() + f()",
    "What should I remember?": "Note: call me",
    "你好吗?": "我挺好的，你呢",
    "你叫什么名字?": "我没有名字。",
}


YAML = """\
categories:
- test
conversations:
- - Are you a robot?
  - no
- - Who is your favourite spy?
  - 007
- - Show me some code.
  - |
    def f():
        return f() + f() + f()
- - What should I remember?
  - Note: call me
- - 你好吗?
  - 我挺好的，你呢
- [你叫什么名字?, 我没有名字。]
""".replace("[你叫什么名字?,", '["你叫什么名字?",')


@pytest.fixture(scope="module")
def faq_directory(tmp_path_factory):
    corpus, output = tmp_path_factory.mktemp("corpus"), tmp_path_factory.mktemp("faq")
    (corpus / "bot.YML").write_text(YAML, "utf-8-sig", newline="\r\n")
    arguments = ["train", "dialogue", "--train", corpus, "--output", output, "--max-steps", 150, *TINY_CHAT]
    assert main(list(map(str, arguments))) == 0
    return output


def test_small_corpus_is_memorized(faq_directory):
    summary = json.loads((faq_directory / "training.json").read_text())
    assert (summary["train_rows"], summary["validation"]["exact_match"]) == (6, 100)
    pipe = s2s_hub.pipeline(faq_directory)
    assert pipe(list(ANSWERS)) == list(ANSWERS.values())
    assert pipe(build_messages("你好吗?", "no", "are you a robot")) == "no"
    assert "holds 6 answers" in pipe.task.describe_stored_data(pipe.model)
    inputs = pipe.processor.apply_chat_template(list(map(build_messages, ANSWERS)), padding=True, return_tensors="pt")
    assert pipe.processor.batch_decode(pipe.model.generate(**inputs), True) == list(ANSWERS.values())


@pytest.mark.parametrize("int8", [False, True])
def test_faq_gives_stored_answer_or_abstains(faq_directory, int8):
    if int8:
        pytest.importorskip("onnxruntime", reason="It has no build for this Python.")
    pipe, messages = s2s_hub.pipeline(faq_directory, int8=int8), ["favourite spy", "Will it rain tomorrow?", "名 zzz"]
    assert {answer for answers in pipe(messages, n_best=3) for answer in answers} <= set(ANSWERS.values())
    assert {output for message in messages for output in pipe.stream(message)} <= set(ANSWERS.values())
    assert pipe(messages, min_confidence=0.5, fallback="Sorry.") == ["007", "Sorry.", "Sorry."]


def test_history_selects_among_stored_answers_to_one_message(tmp_path):
    conversations = [build_messages(f"I like {word}", "Ok", "What do I like?", word) for word in ("cat", "dog")]
    corpus = Dataset.from_list([{"messages": messages} for messages in conversations])
    s2s_hub.train("dialogue", corpus, output=tmp_path, max_steps=120, settings={"hidden_size": 32, "batch_tokens": 400})
    assert s2s_hub.pipeline(tmp_path)([messages[:-1] for messages in conversations]) == ["cat", "dog"]


def test_fine_tuning_refuses_to_erase_stored_answers(faq_directory, tmp_path):
    new_answers = {"Are you a robot?": "Yes", "Where are you?": "Here"}

    def fine_tune(answers, base_directory):
        corpus = Dataset.from_dict({"question": list(answers), "answer": list(answers.values())})
        return s2s_hub.train("dialogue", corpus, output=tmp_path / "m", from_model=base_directory, max_steps=1).output

    with pytest.raises(UserError, match=r"lacks 5 answers .* add the model's earlier rows"):
        fine_tune(new_answers, faq_directory)
    with pytest.raises(UserError, match="would erase them"):
        fine_tune(new_answers, SAVED_DIRECTORY / "checkpoint-faq-1" / "local" / "checkpoint")
    answers = ANSWERS | new_answers
    assert s2s_hub.pipeline(fine_tune(answers, faq_directory))(list(answers)) == list(answers.values())


def test_fine_tuning_inherits_turns(tmp_path):
    corpus = Dataset.from_list([{"messages": build_messages(*WORDS[start : start + 6])} for start in range(3)])
    settings = {"hidden_size": 8, "turns": 5}
    s2s_hub.train("dialogue", corpus, output=tmp_path / "base", max_steps=1, settings=settings)
    s2s_hub.train("dialogue", corpus, output=tmp_path / "m", max_steps=1, from_model=tmp_path / "base")
    assert json.loads((tmp_path / "m" / "training.json").read_text())["recipe"]["turns"] == 5
