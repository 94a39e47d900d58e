from s2s_hub.publishing.card_merging import Card, parse_card, render_card

FIRST = Card(
    {"tags": ["a"], "language": ["en"], "pipeline_tag": "translation", "model-index": 1},
    {"summary": "First summary.", "data": "No data.", "scores": "", "usage": "First usage.", "limits": "Limits."},
)
SECOND = Card(
    {"tags": ["b"], "language": ["de"], "model-index": 2},
    {"summary": "New summary.", "data": "Has data.", "scores": "Scores.", "usage": "New usage.", "limits": "Limits."},
)


def test_unedited_card_is_replaced():
    assert render_card(SECOND, render_card(FIRST)) == render_card(SECOND)
    assert render_card(SECOND, render_card(FIRST).replace("\n", "\r\n")) == render_card(SECOND)


def test_edits_survive_repeated_pushes(captured_logs):
    text = render_card(FIRST).replace("- en\n", "- fr\nlicense: mit\n").replace("First usage.", "My \\1 usage.")
    text = text[: text.index("<!-- s2s-hub:limits")] + text[text.index("<!-- s2s-hub checksums") :] + "\n## Credits\n"
    for _ in range(2):
        text = render_card(SECOND, text)
        metadata, body = parse_card(text)
        assert metadata == {"tags": ["b"], "language": ["fr"], "license": "mit", "model-index": 2}
        paragraphs = [line for line in body.splitlines() if line and not line.startswith("<!--")]
        assert paragraphs == ["New summary.", "Has data.", "Scores.", "My \\1 usage.", "## Credits"]
    assert captured_logs.text.count("'usage' section has your edits") == 1


def test_data_notice_and_scores_metadata_cannot_go_stale():
    text = render_card(FIRST).replace("model-index: 1", "model-index: 9").replace("No data.", "Really none.")
    deleted = text[: text.index("<!-- s2s-hub:data")] + text[text.index("<!-- s2s-hub:scores") :]
    for edited in (text, deleted):
        metadata, body = parse_card(render_card(SECOND, edited))
        assert (metadata["model-index"], body.count("Has data."), "Really" in body) == (2, 1, False)


def test_card_without_markers_is_kept_whole():
    metadata, body = parse_card(render_card(SECOND, "---\nlicense: mit\n---\n# Mine\n"))
    assert metadata == SECOND.metadata | {"license": "mit"}
    assert body.strip().startswith("# Mine") and "New summary." in body
