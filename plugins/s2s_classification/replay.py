"""Generative replay: synthetic texts that stand for a base model's training data during fine-tuning."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from s2s_classification.linear_fitting import LabelledTexts
from s2s_hub.models import LinearClassifier


def sample_replay_texts(
    linear: LinearClassifier, label_ids: Sequence[int], rows_per_label: int, eos_token_id: int
) -> LabelledTexts:
    """Sample bags of tokens that bring each label of `linear` up to `rows_per_label` rows.

    `label_ids` are those of the real rows. Each token occurs with its document frequency in the label.
    """
    texts, row_counts, rng = LabelledTexts([], []), Counter(label_ids), np.random.default_rng(0)
    tokens, counts = linear.frequent_tokens.cpu().numpy(), linear.frequent_token_counts.cpu().numpy()
    for label_id, document_count in enumerate(linear.label_counts.tolist()):
        for _ in range(min(rows_per_label, 4 * document_count) - row_counts[label_id]):
            sample = tokens[label_id][rng.random(tokens.shape[1]) * document_count < counts[label_id]]
            if len(sample):
                texts.token_ids.append([*rng.permutation(sample).tolist(), eos_token_id])
                texts.label_ids.append(label_id)
    return texts
