"""Measures a dialogue model's replies, and prints one JSON object."""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import yaml

import s2s_hub

CHOICE_COUNT, CANDIDATE_COUNT = 10, 1000


def read_turns(file: Path) -> list[list[str]]:
    lines = file.read_text("utf-8").splitlines()
    return [[message["content"] for message in json.loads(line)["messages"]] for line in lines]


def score_openings(pipe: s2s_hub.Pipeline, training: Path, test: Path) -> dict[str, float]:
    """Score the first messages that are not in `training`. The distractors are the replies to other ones."""
    train_turns, conversations = {turn for turns in read_turns(training) for turn in turns}, read_turns(test)
    reply_to = {turns[0]: turns[1] for turns in conversations if turns[0] not in train_turns}
    rng, replies, correct_count = random.Random(0), sorted(set(reply_to.values())), 0
    for opening, reply in reply_to.items():
        choices = [reply, *rng.sample([other for other in replies if other != reply], CHOICE_COUNT - 1)]
        correct_count += pipe(opening, candidates=rng.sample(choices, CHOICE_COUNT)) == reply
    top_reply_count = Counter(pipe(list(reply_to))).most_common(1)[0][1]

    candidates, seconds = rng.sample(sorted({turn for turns in conversations for turn in turns}), CANDIDATE_COUNT), []
    for opening in list(reply_to)[:6]:
        start_time = time.perf_counter()
        pipe(opening, candidates=candidates)
        seconds.append(round(time.perf_counter() - start_time, 2))
    return {
        "openings": len(reply_to),
        "picked_of_ten": round(100 * correct_count / len(reply_to), 1),
        "most_frequent_reply": round(100 * top_reply_count / len(reply_to), 1),
        "first_pick_of_1000_seconds": seconds[0],
        "later_pick_of_1000_seconds": sorted(seconds[1:])[2],
    }


def score_recall(pipe: s2s_hub.Pipeline, corpus_directory: Path) -> dict[str, float]:
    """Return the percentage of a ChatterBot corpus's distinct statements that get one of their stored replies."""
    answers = defaultdict(set)
    for file in sorted(corpus_directory.glob("*.yml")):
        for conversation in yaml.load(file.read_text("utf-8"), yaml.BaseLoader)["conversations"]:
            for question, answer in pairwise(conversation if isinstance(conversation, list) else ()):
                answers[question].add(answer.strip())

    def compute_accuracy(inputs: list[object]) -> float:
        correct_count = sum(reply in stored for reply, stored in zip(pipe(inputs), answers.values(), strict=True))
        return round(100 * correct_count / len(answers), 1)

    prefix = [{"role": "user", "content": "Nice weather today."}, {"role": "assistant", "content": "It is, isn't it?"}]
    return {
        "questions": len(answers),
        "stored_answer": compute_accuracy(list(answers)),
        "typed_casually": compute_accuracy([question.lower().rstrip("?.!") for question in answers]),
        "after_other_talk": compute_accuracy(
            [[*prefix, {"role": "user", "content": question}] for question in answers]
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["openings", "recall"])
    parser.add_argument("model")
    parser.add_argument("data", type=Path, nargs="+", help="a training and a test file, or for recall a directory")
    arguments = parser.parse_args()
    score = score_openings if arguments.measure == "openings" else score_recall
    print(json.dumps(score(s2s_hub.pipeline(arguments.model), *arguments.data_directory)))


if __name__ == "__main__":
    main()
