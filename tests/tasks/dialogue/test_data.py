import json

import pytest
from datasets import Dataset

from s2s_hub import DataSource, UserError
from s2s_hub.data.options import DataOptions
from s2s_hub.tasks import registry
from s2s_hub.tokenization.punctuation import attach_punctuation, has_detached_punctuation
from support.synthetic_data import build_messages

TASK = registry.load_task("dialogue")


def read_exchanges(source):
    rows = TASK.read(source).rows
    return [([message["content"] for message in row["source"]], row["target"]) for row in rows]


TURNS = ["Hi", "Hello", "Who?", "Me"]


FORMATS = {
    "messages": {"messages": [{"role": "system", "content": "Be kind."}, *build_messages(*TURNS, "Bye")]},
    "blocks": {
        "Messages": [
            {**message, "content": [{"type": "text", "text": message["content"]}]} for message in build_messages(*TURNS)
        ]
    },
    "sharegpt": {
        "conversations": [{"from": ("human", "GPT")[index % 2], "value": text} for index, text in enumerate(TURNS)]
    },
    "texts": {"dialog": TURNS},
}


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("format_name", FORMATS)
def test_each_conversation_format_gives_assistant_replies(tmp_path, format_name, count):
    expected = [(TURNS[:1], "Hello"), (TURNS[:3], "Me")] * count
    (tmp_path / "train.jsonl").write_text(f"{json.dumps(FORMATS[format_name])}\n\n" * count)
    assert read_exchanges(DataSource(tmp_path / "train.jsonl")) == expected
    if count > 1:
        assert (
            read_exchanges(DataOptions("train", None, None, None, None, "utf-8", None, tmp_path).open()[0]) == expected
        )
    if format_name != "blocks":
        assert read_exchanges(DataSource(Dataset.from_list([FORMATS[format_name]] * count))) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Answer;Question\nHello;Hi\n"),
        ("a.tsv", "Hi\tHello\n"),
        ("a.jsonl", '{"prompt": "Hi", "response": "Hello"}'),
    ],
)
def test_read_accepts_table_of_questions_and_answers(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_exchanges(DataSource(tmp_path / name)) == [(["Hi"], "Hello")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yml", "conversations:\n- - Hi\n  - 'Hello\n", "a.yml, line 4, is not valid YAML"),
        ("a.yml", "greetings: 3\n", "no list under `conversations:`"),
        ("a.yml", "- " * 100_000, "nested too deeply"),
        ("a.yml", f"conversations:\n- [&a {'x' * 9000}{', *a' * 500}]", "through aliases"),
        ("a.jsonl", json.dumps(FORMATS["messages"]) + '\n{"messages": [{"role": "cat"}]}', "line 2: The role 'cat'"),
        ("a.jsonl", json.dumps({"messages": build_messages("Hi")}), "no assistant reply"),
    ],
    ids=range(6),
)
def test_invalid_file_raises_error_with_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        TASK.read(DataSource(tmp_path / name))


def test_hold_out_keeps_conversations_in_one_split():
    conversations = [
        {"messages": build_messages(f"Hi {index // 2}", f"Hello {index}", "And?", "Bye")} for index in range(200)
    ]
    corpus = TASK.read(DataSource(Dataset.from_list(conversations)))
    assert corpus.references[2] == ["Hello 1", "Hello 0"]
    train, valid = TASK.hold_out(corpus, TASK.recipe_class(), seed=0)
    assert len(valid.rows) == 20
    assert not {row["source"][0]["content"] for row in train.rows} & {row["source"][0]["content"] for row in valid.rows}


@pytest.mark.parametrize(
    ("detached", "attached"),
    [
        ("Say , Jim , I don ’ t know ... Do you ?", "Say, Jim, I don't know... Do you?"),
        ("Good.Let ' s pay $ 5.50 ( or 10 % ) .", "Good. Let's pay $5.50 (or 10%)."),
        ("A man 's dog ca n't swim .", "A man's dog can't swim."),
        ("Use .NET index example.com, 'tis 3.5 :)", "Use .NET index example.com, 'tis 3.5 :)"),
    ],
)
def test_attach_punctuation_removes_spaces(detached, attached):
    assert attach_punctuation().normalize_str(detached) == attached
    assert has_detached_punctuation([detached]) == (detached != attached)
    assert not has_detached_punctuation(["Oui, et vous ?", "Quoi ?", "Bien."])
