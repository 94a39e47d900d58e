import torch

from s2s_hub.training.muon import MuonAdamW, orthogonalize


def test_orthogonalize_approximates_polar_factor():
    matrices = torch.randn(2, 24, 8, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalize(matrices) - left @ right, ord=2).max() < 0.35


def test_only_given_matrices_differ_from_adamw():
    results = []
    for uses_muon in (False, True):
        torch.manual_seed(0)
        layer, inputs = torch.nn.Linear(8, 8), torch.randn(16, 8)
        groups = [{"params": list(layer.parameters())}]
        optimizer = MuonAdamW(groups, [layer.weight], 0.01) if uses_muon else torch.optim.AdamW(groups, 0.01)
        loss = layer(inputs).square().mean()
        loss.backward()
        optimizer.step()
        assert layer(inputs).square().mean() < loss
        results.append(layer)
    assert torch.equal(results[0].bias, results[1].bias)
    assert not torch.allclose(results[0].weight, results[1].weight, atol=1e-3)
