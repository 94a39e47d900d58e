"""A one-vs-rest linear SVM with squared hinge loss, fitted by dual coordinate descent (Hsieh et al., 2008).

Each step updates every label's dual variable for one row. Unlike LIBLINEAR it can start from earlier weights, and
then it penalizes the distance from them, which is what fine-tuning needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_COST = 1.0  # The C of LIBLINEAR.
_MIN_EPOCHS, _MAX_EPOCHS = 2, 8
_MAX_VISITED_WEIGHTS = 4e9  # Summed over all steps. It limits the epochs on a large corpus, which needs fewer.
_MIN_LABEL_COST = 32  # Reading one feature's weights costs at least this many, however few labels there are.


class Example(NamedTuple):
    columns: NDArray[np.int32]
    """The distinct indices of the sparse features."""
    values: NDArray[np.float32]
    dense_values: NDArray[np.float32]
    label_id: int


def fit_svm(examples: Sequence[Example], weights: NDArray[np.float32], dense_weights: NDArray[np.float32]) -> None:
    """Update `weights` [sparse features, labels] and `dense_weights` [dense features, labels] in place."""
    label_count, diagonal = weights.shape[1], 0.5 / _COST
    epoch_cost = sum(len(row.columns) + len(row.dense_values) for row in examples) * max(label_count, _MIN_LABEL_COST)
    epochs = min(max(int(_MAX_VISITED_WEIGHTS / epoch_cost), _MIN_EPOCHS), _MAX_EPOCHS)
    curvatures = [float(row.values @ row.values + row.dense_values @ row.dense_values) + diagonal for row in examples]
    alphas, rng = np.zeros((len(examples), label_count), np.float32), np.random.default_rng(0)
    for _ in range(epochs):
        for index in rng.permutation(len(examples)).tolist():
            (columns, values, dense_values, label_id), alpha = examples[index], alphas[index]
            row_weights = weights.take(columns, 0)
            negative_margins = values @ row_weights + dense_values @ dense_weights
            negative_margins[label_id] *= -1
            steps = np.maximum((1 + negative_margins - diagonal * alpha) / curvatures[index], -alpha)
            if steps.any():
                alpha += steps
                steps[label_id] *= -1
                weights[columns] = row_weights - values[:, None] * steps
                dense_weights -= dense_values[:, None] * steps
