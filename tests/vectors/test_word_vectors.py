import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub import UserError, WordVectors

GLOVE = "man 1 0 0\nwoman 1 1 0\nking 1 0 2\nqueen 1 1 2\napple -1 0 0.5\n. . . 0 0 -1\n"


@pytest.mark.parametrize(
    "content", [GLOVE, "6 3\n" + GLOVE.replace("\n", " \n"), "\ufeff" + GLOVE.replace("\n", "\r\n\r\n")]
)
def test_queries_work_on_glove_and_word2vec_files(tmp_path, content):
    (tmp_path / "a.vec.gz").write_bytes(gzip.compress(content.encode()))
    vectors = WordVectors.load(tmp_path / "a.vec.gz")
    assert (len(vectors), ". . ." in vectors) == (6, True)
    assert vectors.nearest("King", 1) == [("queen", pytest.approx(5 / 30**0.5))]
    assert vectors.analogy("man", "woman", "king")[0][0] == "queen"
    with pytest.raises(UserError, match="Did you mean 'queen'"):
        vectors.nearest("quen")


@pytest.mark.parametrize("line", ["pear 1 2", "pear 0.5 1 2 3", "pear 1 two 3", "pear 1 nan 3"])
def test_invalid_line_raises_error_with_line_number(tmp_path, line):
    (tmp_path / "a.txt").write_text(GLOVE + line)
    with pytest.raises(UserError, match=r"a\.txt, line 7"):
        WordVectors.load(tmp_path / "a.txt")


@given(st.lists(st.sampled_from(["a", "1", "2", "0.5", "-", "e99", "nan", "_", "²", "\0", " ", " ", "\t", "\n"])))
def test_arbitrary_file_gives_finite_vectors_or_user_error(tmp_path_factory, pieces):
    (vectors_path := tmp_path_factory.getbasetemp() / "any.vec").write_text("".join(pieces) + " 1 2")
    try:
        vectors = WordVectors.load(vectors_path)
    except UserError as error:
        assert "any.vec" in str(error)
    else:
        assert np.isfinite(vectors.vectors).all() and vectors.vectors[-1, -2:].tolist() == [1, 2]
