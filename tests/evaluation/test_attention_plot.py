import numpy as np
import pytest

import s2s_hub
from support.images import draw_photos
from support.paths import SAVED_DIRECTORY


def test_heat_map_shows_the_reversal(translation_model_directory, tmp_path):
    figure = s2s_hub.plot_attention(translation_model_directory, "red cat runs.")
    axes = figure.axes[0]
    columns, rows = (
        [label.get_text() for label in labels] for labels in (axes.get_xticklabels(), axes.get_yticklabels())
    )
    assert rows == ["runs", "cat", "red."]
    assert [columns[index] for index in np.argmax(axes.images[0].get_array()[:2], 1)] == ["runs", "cat"]
    figure.savefig(tmp_path / "attention.png")
    assert (tmp_path / "attention.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error::UserWarning")
def test_notebook_output_keeps_any_script_as_text(translation_model_directory):
    assert ">猫</text>" in s2s_hub.plot_attention(translation_model_directory, "red 猫 runs.")._repr_svg_()


def test_caption_gets_an_image_for_each_word(captioner_directory, tmp_path):
    figure = s2s_hub.plot_attention(captioner_directory, tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0])
    assert " ".join(axes.get_title() for axes in figure.axes) == "A green ball lies on black."


def test_model_without_attention_is_refused():
    with pytest.raises(s2s_hub.UserError, match="no attention"):
        s2s_hub.plot_attention(SAVED_DIRECTORY / "lm-1", "a..")
