import pytest
from transformers import GenerationConfig

from s2s_hub.models.generation_options import resolve_generation_options

DEFAULTS = {"do_sample": False, "top_k": 50, "num_beams": 1}


@pytest.mark.parametrize(
    ("saved", "kwargs", "expected"), [(None, {}, 50), (7, {}, 7), (7, {"top_k": 3}, 3), (7, {"top_k": None}, 0)]
)
def test_top_k_resolves_as_in_stock_generate(saved, kwargs, expected):
    saved_config = GenerationConfig(do_sample=True, top_k=saved)
    assert resolve_generation_options(saved_config, None, kwargs, DEFAULTS).top_k == expected


def test_saved_option_outside_fast_path_selects_stock_search():
    assert resolve_generation_options(GenerationConfig(repetition_penalty=1.5), None, {}, DEFAULTS) is None
