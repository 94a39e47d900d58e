"""Runs docs/tutorial.ipynb in a Jupyter kernel."""

import nbclient
import nbformat

from support.paths import PROJECT_DIRECTORY


def test_tutorial_displays_results_and_attention_plots(tmp_path):
    notebook = nbformat.read(PROJECT_DIRECTORY / "docs" / "tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    _, memorized, first_plot, training_result, prediction, second_plot = results
    assert "1987-03-14" in memorized["text/plain"]
    assert "1987-07-30" not in memorized["text/plain"]
    assert "exact_match" in training_result["text/html"]
    assert "1987-07-30" in prediction["text/html"]
    assert ">input</text>" in first_plot["image/svg+xml"]
    assert ">input</text>" in second_plot["image/svg+xml"]
