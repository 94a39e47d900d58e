import pytest

from support.translation import segment, translate


@pytest.mark.parametrize(
    ("text", "expected_source", "expected_output"),
    [
        ("TWO DOGS IN A PARK", "Two dogs in a park", "ZWEI WEIẞE HUNDE IM PARK'S"),
        ("Two Dogs In A Park", "Two dogs in a park", "Zwei Weiße Hunde Im Park's"),
        ("Two Dogs in a Red Park", "Two dogs in a red park", "Zwei Weiße Hunde im Park's"),
        ("I WALK THE TV DOG", "I walk the TV dog", "ZWEI WEIẞE HUNDE IM PARK'S"),
        ("Zwei Hund", "Zwei Hund", "Zwei weiße Hunde im Park's"),
        ("TV", "TV", "Zwei weiße Hunde im Park's"),
        ("The dog is a Man", "The dog is a Man", "Zwei weiße Hunde im Park's"),
        ("the FILE", "the FILE", "Zwei weiße Hunde im Park's"),
    ],
)
def test_model_reads_corpus_case_and_output_gets_input_case(text, expected_source, expected_output):
    assert translate(text, {expected_source: "Zwei weiße Hunde im Park's"}.__getitem__).output == expected_output


def test_spans_keep_their_case():
    assert (
        translate("A MAN HAS %s IN <b>A</b> www.example.org/a", str).output
        == "A MAN HAS %s IN <b>A</b> www.example.org/a"
    )


def test_emphasis_moves_to_translated_word():
    assert (
        translate("A man reads a BOOK.", lambda source: source.replace("book", "Buch")).output == "A man reads a BUCH."
    )


def test_title_case_is_not_applied_if_corpus_does_not_keep_it():
    assert translate("Two Red Dogs", lambda source: source, keep_title_case=False).output == "Two red dogs"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ingrid Vasterholm reads in Kalmarsund.", ["Ingrid Vasterholm", "Kalmarsund"]),
        ("A man reads Bill Gates in the park.", ["Bill Gates"]),
        ("The dog of Dr. O'Neill-Okafor runs.", ["Dr. O'Neill-Okafor"]),
        ("Gates in the park.", []),
        ("Readsed the book.", []),
        ("A DOG IN KALMARSUND", ["KALMARSUND"]),
        ("A man has the iPhone of NASA.", ["iPhone", "NASA"]),
    ],
)
def test_names_are_detected(text, expected):
    [only_segment], _ = segment(text)
    assert [only_segment.spans[sentinel].source for sentinel in only_segment.sentinels] == expected


def test_names_are_not_protected_if_corpus_does_not_copy_them():
    [only_segment], _ = segment("A man reads in Kalmarsund.", copy_names=False)
    assert only_segment.sentinels == []
