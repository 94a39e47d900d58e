from s2s_hub.text.character_alignment import align_characters


def test_alignment_has_silent_and_double_characters_and_skips_impossible_pairs():
    phones = {"a": ("A",), "t": ("T",), "x": ("K", "S"), "h": ()}
    words = ["tax", "hat", "axa", "that", "xat", "tah", "at", "xx"]
    pairs = [(word, sum(map(phones.get, word), ())) for word in words]
    expected = [[(character, phones[character]) for character in word] for word in words]
    assert align_characters([*pairs, ("a", tuple("ABCD"))]) == [*expected, []]
