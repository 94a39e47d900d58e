from hypothesis import given
from hypothesis import strategies as st

from s2s_translation.runaways import has_loop, remove_loops

TEXTS = st.text("abc 1.", max_size=6)


@given(TEXTS, TEXTS, st.integers(1, 13), TEXTS)
def test_has_loop_agrees_with_remove_loops(prefix, unit, count, suffix):
    output = prefix + unit * count + suffix
    assert has_loop(output, "") == (remove_loops(output) != output)


def test_shortest_loops_are_found_unless_the_source_has_one():
    for output in ("aaaaaaaa", "abcdabcdabcd"):
        assert has_loop(output, "text")
        assert not has_loop(output[1:], "text")
        assert not has_loop(output, "!" * 8)
