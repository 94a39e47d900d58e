import numpy as np
import pytest
import torch

from s2s_classification import svm


@pytest.mark.parametrize("initial_scale", [0, 1])
def test_weights_minimize_primal_objective(monkeypatch, initial_scale):
    monkeypatch.setattr(svm, "_MAX_EPOCHS", 100)
    rng = np.random.default_rng(0)
    inputs = (0.5 * rng.normal(size=(30, 8)) * (rng.random((30, 8)) < 0.6)).astype(np.float32)
    label_ids, initial = rng.integers(3, size=30), initial_scale * rng.normal(size=(8, 3)).astype(np.float32)
    examples = [
        svm.Example(np.flatnonzero(row[:6]), row[:6][row[:6] != 0], row[6:], label_id)
        for row, label_id in zip(inputs, label_ids, strict=True)
    ]
    weights = initial.copy()

    svm.fit_svm(examples, weights[:6], weights[6:])

    solution, signs = torch.tensor(weights, requires_grad=True), torch.tensor(2 * np.eye(3)[label_ids] - 1)
    hinge_losses = (1 - signs * (torch.tensor(inputs) @ solution)).relu().square()
    ((solution - torch.tensor(initial)).square().sum() / 2 + hinge_losses.sum()).backward()
    assert solution.grad.abs().max() < 1e-3
