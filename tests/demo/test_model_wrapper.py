import pytest

from s2s_hub import UserError
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.persistence.loading import load_model
from support.images import draw_photos


@pytest.fixture
def captioner(captioner_directory):
    return DemoModel(load_model(captioner_directory), "captioner")


def test_caption_and_attention_share_one_cnn_pass(captioner, tmp_path):
    calls = []
    captioner.model.encoder.backbone.register_forward_hook(lambda *_: calls.append(1))
    result = captioner.explain(str(tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0]), 3)
    assert " ".join(result.alignments[0].outputs) == result.predictions[0].output == "A green ball lies on black."
    assert len(calls) == 1


def test_image_field_accepts_only_uploads(captioner, tmp_path):
    with pytest.raises(UserError, match="Upload"):
        captioner.input_widget.unwrap({"path": str(tmp_path / "photo.jpg")})
