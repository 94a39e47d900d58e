"""Each task's JavaScript against its Python, on freshly trained models, in Chromium."""

import pytest

import s2s_hub
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import WORDS
from support.web import EDGE_CASES, assert_browser_matches, export_site, open_site

pytest.importorskip("onnxruntime", reason="It has no build for this Python.")

STEMS = [first + second[:2] for first in WORDS for second in WORDS[:5]]
FAQ_LINES = (SAVED_DIRECTORY / "checkpoint-faq-1" / "answers.tsv").read_text().splitlines()
FAQ_ROWS = [line.split("\t") for line in FAQ_LINES]
CASES = {
    "g2p": ([(stem, " ".join(stem.upper())) for stem in STEMS], ["Réd cat2, dog's #1", "red-cat", "?"]),
    "normalization": ([(stem, stem.replace("e", "a")) for stem in STEMS], ["red, cat -- 555-1234!"]),
    "inflection": (
        [(stem, stem + suffix, tags) for stem in STEMS for suffix, tags in (("s", "N;PL"), ("ed", "V;PST"))],
        ["redca\tN;PL", "redca V;PST", "red cat\tN; PL", "red\tN;DU"],
    ),
    "dialogue": (FAQ_ROWS, [FAQ_ROWS[1][0], FAQ_ROWS[2][0].upper(), FAQ_ROWS[3][0][3:] + " please"]),
    "classification": (
        [(f"{stem} {WORDS[index % 3]}", "abc"[index % 3]) for index, stem in enumerate(STEMS)],
        STEMS[:3],
    ),
}


@pytest.mark.parametrize("task", CASES)
def test_browser_matches_python(task, tmp_path):
    rows, inputs = CASES[task]
    corpus = tmp_path / "rows.tsv"
    corpus.write_text("".join("\t".join(row) + "\n" for row in rows))
    settings = {"hidden_size": 16}
    model = s2s_hub.train(task, corpus, output=tmp_path / "model", max_steps=20, settings=settings).output
    with open_site(site := export_site(model, tmp_path / "site")) as page:
        assert_browser_matches(page, site, [*inputs, *EDGE_CASES])
        assert_browser_matches(page, site, inputs, n_best=2)
