import torch
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub.models.match_model import MatchModel


@given(st.lists(st.integers(3, 5), min_size=1, max_size=40), st.integers(1, 40))
def test_find_matches_returns_a_longest_match_for_any_chunk_boundary(text, boundary):
    model, ids = MatchModel(4, 12, 1), torch.tensor([text])
    matches, first_chunk = model.find_matches(ids, None), model.find_matches(ids[:, :boundary], None)
    if boundary < len(text):
        assert model.find_matches(ids[:, boundary:], first_chunk.window).tokens.equal(matches.tokens[:, boundary:])
    padded = [1] * 17 + text
    for end, token, misses in zip(range(17, len(padded)), matches.tokens[0], matches.misses[0], strict=True):
        match_lengths = {
            index: next((offset for offset in range(5) if padded[index - offset] != padded[end - offset]), 5)
            for index in range(end - 12, end)
        }
        assert 5 - misses == max(match_lengths.values())
        assert token in [padded[index + 1] for index, length in match_lengths.items() if length == 5 - misses]
