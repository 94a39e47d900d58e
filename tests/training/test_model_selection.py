import torch

from s2s_hub.evaluation.metrics import ExactMatch
from s2s_hub.training.model_selection import load_best_snapshot
from s2s_hub.training.trainer_state import WeightSnapshot

METRICS = {"exact_match": ExactMatch()}


def test_best_scoring_snapshot_is_loaded():
    model = torch.nn.Linear(1, 1, bias=False)
    for last_weight, earlier_weight, expected_step in ((2, 1, 9), (1, 2, 3), (2, 2, 9)):
        snapshots = [
            WeightSnapshot(step, loss, {"weight": torch.tensor([[float(weight)]])})
            for step, loss, weight in ((9, 0.5, last_weight), (3, 0.4, earlier_weight))
        ]
        best = load_best_snapshot(
            model, lambda _: [str(int(model.weight.item()))], snapshots, ["x"], ["2"], METRICS, None
        )
        assert (model.weight.item(), best.snapshot.step, best.scores) == (2, expected_step, {"exact_match": 100})


def test_deadline_sets_timeout_on_each_search():
    def predict(inputs, max_time=float("inf")):
        timeouts.append(max_time)
        return inputs

    timeouts, snapshots = [], [WeightSnapshot(step, 1.0, {}) for step in (9, 3)]
    load_best_snapshot(torch.nn.Identity(), predict, snapshots, ["x"], ["x"], METRICS, deadline=0)
    assert timeouts == [1, 1]
