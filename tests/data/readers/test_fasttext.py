import pytest

from s2s_hub import UserError


def test_labels_are_split_from_texts_with_commas(read_file, captured_logs):
    content = (
        "__label__a Well, yes\n\nNo, thanks __label__b\n__label__2 , title , body\n__label__a __label__b both\nnone\n"
    )
    assert read_file("a.train", content) == [("Well, yes", "a"), ("No, thanks", "b"), ("title , body", "2")]
    assert "several labels, where a model predicts one (line 5)" in captured_logs.text
    assert "empty target (line 6)" in captured_logs.text


def test_multi_label_corpus_is_refused(read_file):
    with pytest.raises(UserError, match=r"Most of .* several labels"):
        read_file("a.txt", "__label__a __label__b one\n__label__a __label__c two\n__label__a three\n")
