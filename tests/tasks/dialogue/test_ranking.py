import s2s_hub
from support.synthetic_data import WORDS, build_messages


def test_ranking_prefers_relevant_reply_to_frequent_reply(cli, dialogue_model_directory, tmp_path):
    answers = ["Ok.", *(f"  Well , {word} is a fine thing ." for word in WORDS)]
    pipe, question = s2s_hub.pipeline(dialogue_model_directory), "I like fish, not red."
    assert max(zip(pipe.score(question, answers), answers, strict=True))[1] == "Ok."
    (tmp_path / "answers.txt").write_text("\n\n".join(answers))
    status, stdout, _ = cli("predict", dialogue_model_directory, question, "", "--candidates", tmp_path / "answers.txt")
    assert (status, stdout) == (0, "  Well , fish is a fine thing .\n\n")
    assert pipe(question, candidates=answers, n_best=2)[0] == answers[4]
    assert pipe(question, candidates=answers[:2]) in answers[:2]


def test_shortlist_contains_relevant_reply(dialogue_model_directory, monkeypatch):
    monkeypatch.setattr("s2s_dialogue.ranking._SHORTLIST_SIZE", 3)
    others = [f"Well, {word} is a fine thing." for word in WORDS]
    answers = [*others, *(f"You like {word}." for word in WORDS)]
    conversations = [
        build_messages(f"I like {word}, not dog.", "Ok.", "What's my favourite?") for word in ("red", "fish")
    ]
    rankings = s2s_hub.pipeline(dialogue_model_directory)(conversations, candidates=answers, n_best=len(answers))
    assert [best[0] for best in rankings] == ["You like red.", "You like fish."]
    assert sorted(rankings[0]) == sorted(answers)
