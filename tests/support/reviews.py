"""Synthetic labelled texts."""

import random

from support.synthetic_data import WORDS

CUES = {"praise 👍": "wonderful", "007": "dreadful", "rare, <b>": "peculiar"}


def generate_reviews(count, seed):
    rng = random.Random(seed)
    labels = rng.choices(list(CUES), (70, 26, 4), k=count)
    return [(" ".join(rng.sample([*rng.sample(WORDS, 4), CUES[label]], 5)), label) for label in labels]
