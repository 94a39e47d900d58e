import pytest

from s2s_translation.sentence_splitting import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith paid $3.50! ", "Did he?"],
        ["Das war am 3. Mai bzw. im Juni. ", "Ja."],
        ["Он родился в г. Москве."],
        ["你好。", "你是谁？"],
        ["« Viens ici ! »"],
    ],
)
def test_sentence_boundaries(sentences):
    assert split_sentences("".join(sentences)) == sentences
