"""Files that are read in blocks and kept on disk."""

import csv
import io
import json
import os
import random

import pyarrow as pa
import pytest

import s2s_hub
from s2s_hub import DataSource, UserError
from s2s_hub.data import arrow, tables
from s2s_hub.data.readers import delimited, lines, structured
from support.pairs import TASK, get_pairs
from support.synthetic_data import TINY_SETTINGS, generate_spelled_digits, write_pairs


@pytest.fixture
def small_blocks(monkeypatch):
    for module, name in ((delimited, "_BLOCK_LINES"), (structured, "_BLOCK_LINES"), (tables, "_LOOKAHEAD_ROWS")):
        monkeypatch.setattr(module, name, 5)
    monkeypatch.setattr(arrow, "_MAX_BYTES_IN_MEMORY", 100)


def test_line_above_the_length_limit_is_refused(read_file, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 50)
    with pytest.raises(UserError, match=r"a\.tsv, line 2, has over 50 characters"):
        read_file("a.tsv", "a\tb\n" + "c" * 60)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json"])
def test_block_boundaries_do_not_change_rows(read_file, small_blocks, name):
    rng = random.Random(0)
    rows = [
        *generate_spelled_digits(12, 0),
        *((f"{index}", rng.choice(["a", 'say "b"', "two\nlines", "c, d"])) for index in range(40)),
    ]
    text, records = io.StringIO(), [{"source": source, "target": target} for source, target in rows]
    csv.writer(text, delimiter="\t" if name == "a.tsv" else ",").writerows([("source", "target"), *rows])
    content = {"a.jsonl": "\n".join(map(json.dumps, records)), "a.json": json.dumps(records, indent=0)}
    assert read_file(name, content.get(name, text.getvalue())) == rows


def test_error_in_later_block_names_its_line(read_file, small_blocks):
    with pytest.raises(UserError, match="line 18, is not valid JSON"):
        read_file("a.jsonl", '{"source": "a", "target": "b"}\n' * 17 + '{"source": oops}\n')


def test_changed_file_with_same_modification_time_is_reread(read_file, tmp_path):
    read_file("a.tsv", "a\tb\n")
    modification_time = (tmp_path / "a.tsv").stat().st_mtime_ns
    (tmp_path / "a.tsv").write_text("c\td\n")
    os.utime(tmp_path / "a.tsv", ns=(modification_time, modification_time))
    assert get_pairs(TASK.read(DataSource(tmp_path / "a.tsv"))) == [("c", "d")]


def test_memory_mapped_corpus_gives_same_weights(tmp_path, monkeypatch):
    corpus = write_pairs(tmp_path / "a.tsv", [*generate_spelled_digits(300, 0), ("1" * 2000, "one")])

    def train(name):
        result = s2s_hub.train("normalization", corpus, output=tmp_path / name, max_steps=3, settings=TINY_SETTINGS)
        return (result.output / "model.safetensors").read_bytes()

    in_memory = train("first")
    monkeypatch.setattr(arrow, "_MAX_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(arrow, "_MAX_SLICES", 3)
    assert train("second") == in_memory


def test_memory_mapped_rows_allocate_no_memory(small_blocks):
    before = pa.total_allocated_bytes()
    rows = arrow.concatenate_tables(
        pa.table({"number": range(index, index + 50_000)}) for index in range(0, 500_000, 50_000)
    )
    assert pa.total_allocated_bytes() - before < 100_000
    assert arrow.sample_rows(rows, 7)["number"] == list(range(0, 500_000, 71_429))
    assert arrow.take_rows(rows, [4, 5, 499_999])["number"][:] == [4, 5, 499_999]
