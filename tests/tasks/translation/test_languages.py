import pytest

from s2s_translation.languages import find_language_code


@pytest.mark.parametrize("name", ["French", "français", "FR", "fra", "fr_CA", "fra latn", "translation.fr"])
def test_language_code_is_found(name):
    assert find_language_code(name) == "fr"


@pytest.mark.parametrize("name", ["source", "text", "car", ""])
def test_other_column_name_is_not_a_language(name):
    assert find_language_code(name) is None
