import csv
import json
import os
import subprocess
import sys

import pandas as pd

from s2s_hub.inference.records import format_json
from support.paths import SAVED_DIRECTORY

SOURCE, TARGET = "cat sees red fish.", "fish red sees cat."


def test_predict_prints_a_line_for_each_line_of_standard_input(translation_model_directory, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS")
    lines = f"\ufeff{SOURCE}\r\n\r\ndog eats bird.".encode()
    process = subprocess.run(
        [sys.executable, "-m", "s2s_hub", "predict", translation_model_directory], input=lines, capture_output=True
    )
    assert (process.stdout.decode(), process.stderr.decode()) == (f"{TARGET}\n\nbird eats dog.\n", "")


def test_output_is_utf_8_in_any_locale():
    command = [sys.executable, "-m", "s2s_hub", "predict", SAVED_DIRECTORY / "seq2seq-1", "shi"]
    process = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert process.stdout.decode().startswith("ʃ")


def test_texts_and_options_may_be_interleaved(cli, translation_model_directory):
    status, out, _ = cli("predict", translation_model_directory, "--num-beams", 1, SOURCE, "--json", "dog eats\nbird.")
    assert status == 0
    records = list(map(json.loads, out.splitlines()))
    assert 0 < records[0].pop("confidence") <= 1
    assert records[0] == {"input": SOURCE, "output": TARGET, "warnings": []}
    assert records[1]["input"] == "dog eats\nbird."
    assert cli("predict", translation_model_directory, f"{SOURCE}\n\n{SOURCE}")[1].count("\n") == 1


def test_predict_lists_the_n_best(cli, translation_model_directory):
    rows = [
        line.split("\t")
        for line in cli("predict", translation_model_directory, SOURCE, SOURCE, "--n-best", 3)[1].splitlines()
    ]
    assert [row[0] for row in rows] == list("111222")
    record = json.loads(cli("predict", translation_model_directory, SOURCE, "--n-best", 3, "--json")[1])
    assert [alternative["output"] for alternative in record["n_best"]] == [row[2] for row in rows[:3]]
    assert record["output"] == TARGET


def test_failure_keeps_existing_output_file(cli, translation_model_directory, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text(f"{SOURCE}\n", encoding="utf-16")
    assert cli("predict", translation_model_directory, "--input", source, "--output", output, "--encoding", "utf-16")[
        :2
    ] == (0, "")
    assert cli("predict", translation_model_directory, "--input", source, "--output", output)[0] == 1
    assert output.read_text() == f"{TARGET}\n"
    assert sorted(tmp_path.iterdir()) == [source, output]


def test_replaced_output_keeps_its_mode_and_symlink(cli, translation_model_directory, tmp_path):
    (tmp_path / "private.txt").touch(0o600)
    (tmp_path / "link.txt").symlink_to("private.txt")
    assert cli("predict", translation_model_directory, SOURCE, "--output", tmp_path / "link.txt")[0] == 0
    assert (tmp_path / "private.txt").read_text() == TARGET + "\n"
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600, 0o600]


def test_unseen_characters_cause_a_warning(cli):
    status, out, err = cli("predict", SAVED_DIRECTORY / "seq2seq-1", "shima", "shΩma")
    assert (status, out.count("\n"), err.count("\n")) == (0, 2, 1)
    assert "never learned" in err and "Ω" in err


def test_exceeded_limit_names_the_line_or_option(cli, translation_model_directory, tmp_path):
    (tmp_path / "long.txt").write_text("red cat.\n" + "a" * 100_001)
    assert (
        "long.txt, line 2, has over 100,000 characters"
        in cli("predict", translation_model_directory, "--input", tmp_path / "long.txt")[2]
    )
    assert "from 1 to 64" in cli("predict", translation_model_directory, "a", "--num-beams", 65)[2]
    assert "temperature must be above 0" in cli("predict", translation_model_directory, "a", "--temperature", 0)[2]


def test_seed_makes_sampling_reproducible(cli, translation_model_directory):
    samples = [
        cli("predict", translation_model_directory, "red cat runs.", "--temperature", 5, "--seed", seed)[1]
        for seed in (1, 1, 2)
    ]
    assert samples[0] == samples[1] != samples[2]


def test_n_best_of_one_prints_a_score(cli, translation_model_directory):
    number, score, output = cli("predict", translation_model_directory, SOURCE, "--n-best", 1)[1].split("\t")
    assert (number, output) == ("1", f"{TARGET}\n")
    assert float(score) < 0


def test_error_names_the_flag_instead_of_the_parameter(cli, translation_model_directory):
    assert "--min-confidence must be" in cli("predict", translation_model_directory, "a", "--min-confidence", 2)[2]


def test_output_that_is_also_standard_input_is_refused(cli, translation_model_directory, tmp_path, monkeypatch):
    (path := tmp_path / "lines.txt").write_text(SOURCE)
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        status, _, error = cli("predict", translation_model_directory, "--output", path)
    assert (status, path.read_text()) == (1, SOURCE)
    assert "would replace the input" in error


def test_table_gives_one_output_for_each_record(cli, translation_model_directory, tmp_path):
    (table := tmp_path / "in.csv").write_text(f'id,note,text\n007,"two\nlines",{SOURCE}\n008,,\n009,x,dog eats bird.\n')
    arguments = ["predict", translation_model_directory, "--input", table]
    assert cli(*arguments)[1] == f"{TARGET}\n\nbird eats dog.\n"
    assert cli(*arguments, "--source-column", "text", "--output", tmp_path / "out.csv")[0] == 0
    with (tmp_path / "out.csv").open(newline="") as file:
        header, first, empty, _ = csv.reader(file)
    assert header == ["id", "note", "text", "prediction", "confidence"]
    assert (first[:4], empty) == (["007", "two\nlines", SOURCE, TARGET], ["008", "", "", "", ""])
    assert 0 < float(first[4]) <= 1


def test_json_output_of_a_table_needs_no_particular_column():
    table = pd.DataFrame({"month": pd.period_range("2020-01", periods=1, freq="M"), "value": [1.5]})
    assert json.loads(format_json(table)) == [{"month": "2020-01", "value": 1.5}]
