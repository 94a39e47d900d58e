import pytest

from s2s_hub.training.lr_scheduler import BudgetSchedule, PlateauSchedule


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


def simulate_schedule(schedule, clock=None, seconds_per_step=0.0, loss=lambda step: 1.0):
    """Return the learning rate factor of each step, and the steps that were followed by validation."""
    rates, validation_steps = [], []
    while not (rates and schedule.is_finished(len(rates))):
        rates.append(schedule.get_lr_factor(len(rates)))
        if clock:
            clock.now += seconds_per_step
        if schedule.is_validation_due(len(rates)):
            validation_steps.append(len(rates))
            schedule.record_validation(len(rates), loss(len(rates)), 0.0)
    return rates, validation_steps


def test_step_budget_has_warmup_constant_rate_and_decay():
    rates, validation_steps = simulate_schedule(BudgetSchedule(200, None))
    assert len(rates) == 200
    assert [rates[step] for step in (0, 9, 60, 130, 199)] == pytest.approx([0.1, 1, 1, 0.5, 1 / 140])
    assert validation_steps == list(range(25, 201, 25))


def test_time_budget_ends_at_deadline_with_rate_near_zero():
    clock = FakeClock()
    rates, _ = simulate_schedule(BudgetSchedule(None, 100, clock), clock, 0.5)
    assert clock.now == 100
    assert max(rates) == 1
    assert rates[-1] < 0.01


def test_clock_has_no_effect_on_step_budget_unless_deadline_is_earlier():
    clock = FakeClock()
    assert simulate_schedule(BudgetSchedule(200, 100, clock), clock, 0.3) == simulate_schedule(
        BudgetSchedule(200, None)
    )
    clock = FakeClock()
    rates, _ = simulate_schedule(BudgetSchedule(200, 100, clock), clock, 1.0)
    assert len(rates) == 100
    assert rates[-1] < 0.02


def test_plateau_schedule_decays_after_validation_stalls():
    rates, _ = simulate_schedule(
        PlateauSchedule(100, max_stalled_validations=3), loss=lambda step: max(1000 - step, 500)
    )
    assert rates[100:801] == [1] * 701
    assert len(rates) == 1200
    assert rates[1000] == 0.5
