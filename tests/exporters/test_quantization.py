import pytest

import s2s_hub
from support.images import draw_photos

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")


def test_int8_captioner_approximates_fp32(captioner_directory, tmp_path):
    photos = [tmp_path / name for name, *_ in draw_photos(tmp_path, 20, seed=1)]
    reference, exported_pipeline = (s2s_hub.pipeline(captioner_directory, int8=int8)(photos) for int8 in (False, True))
    assert len(set(reference)) > 2 and sum(map(str.__eq__, reference, exported_pipeline, strict=True)) >= 17
