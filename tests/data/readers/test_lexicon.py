import pytest

from s2s_hub import UserError

ENTRIES = [("data", "D EY1 T AH0"), ("data", "D AE1 T AH0"), ("'em", "AH0 M"), ("a", "AH0"), ("lemon", "L EH1 M AH0 N")]
LAYOUTS = {
    "cmudict-0.7b": ";;; # CMUdict, version 0.07\n;;;\ndata  {}\ndata(1)  {}\n'em  {}\na  {}\nlemon  {}\n",
    "new.dict": "data {} \t\ndata(2) {} # rare, old\n'em {}\na {}\nlemon {} # plant\n",
    "kaldi.txt": "!SIL SIL\n<UNK> SPN\ndata {}\ndata {}\n'em {}\na {}\nlemon {}\n",
    "lexiconp.txt": "data 1 {}\ndata 0.25 {}\n'em 1.0 {}\na 1 {}\nlemon 1e-05 {}\n",
    "lexiconp_silprob.txt": "".join(f"{word} 1 0.2 1.1 0.9 {{}}\n" for word, _ in ENTRIES),
    "mfa.tsv": "<unk>\tspn\ndata\t0.99\t0.29\t1.22\t0.79\t{}\ndata\t{}\n'em\t1\t{}\na\t{}\nlemon\t{}\n",
    "header.tsv": "word\ttarget\ndata\t{}\ndata\t{}\n'em\t{}\na\t{}\nlemon\t{}\n",
    "lexicon.csv": "data,{}\ndata,{}\n'em,{}\na,{}\nlemon,{}\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_give_equal_entries(read_file, name):
    assert read_file(name, LAYOUTS[name].format(*(phones for _, phones in ENTRIES))) == ENTRIES


def test_comments_and_non_speech_entries_are_reported(read_file, captured_logs):
    read_file("a.dict", ";;; by hand\n<unk> spn\nbe B IY1 # verb\n")
    for expected in ("comments (line 1)", "unknown words (line 2)", "the comment in 1 row"):
        assert expected in captured_logs.text


def test_punctuation_entries_and_digit_phones_are_kept(read_file):
    entries = [("#HASH-MARK", "HH AE1 SH"), (";SEMI-COLON", "S EH1 M"), ("œuf", "9 f"), ("(PAREN", "P ER0 EH1 N")]
    assert read_file("a.dict", "".join(f"{word} {phones}\n" for word, phones in entries)) == entries


@pytest.mark.parametrize("content", ["we walk to the station\nshe reads a long book\n", "我 喜欢 绿 茶\n她 在 看 书\n"])
def test_sentences_are_not_a_lexicon(read_file, content):
    with pytest.raises(UserError, match="does not divide into columns"):
        read_file("a.txt", content)
