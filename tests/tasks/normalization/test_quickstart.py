from s2s_normalization.quickstart import run_quickstart


def test_quickstart_trains_once_and_prints_example_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("s2s_normalization.quickstart._TEST_ROWS", 20)
    run_quickstart(tmp_path / "m", minutes=0.1)
    first_output = capsys.readouterr().out
    assert first_output.count("→") == 8
    assert "Exact match" in first_output
    assert f"predict {tmp_path / 'm'}" in first_output
    run_quickstart(tmp_path / "m", minutes=0.1)
    assert capsys.readouterr().out == first_output
