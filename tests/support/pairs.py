"""Reads pairs from file content."""

from s2s_hub.tasks import registry

TASK = registry.load_task("translation")
PAIRS = [("null", "NA"), ("007", "2020-01-02"), ("Hello, you.", "Salut; toi."), ("1.50", "None")]


def get_pairs(corpus):
    return [(row["source"], row["target"]) for row in corpus.rows]
