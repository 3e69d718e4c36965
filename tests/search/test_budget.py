"""On a pretend clock, which each round moves by what it would cost."""

import pytest

from raysearch.errors import InputError
from raysearch.pretraining.outcomes import Scores
from raysearch.search import budget
from raysearch.search.budget import FINISHING_SECONDS, MIN_STEPS, Budget, WithinBudget
from raysearch.search.rules import RULES
from raysearch.search.spaces import load_space

SCORES = Scores(1.0, -1.0, -1.0, 10.0)


class Machine:
    def __init__(self, step=0.01, overhead=0.5, start=10.0):
        self.step, self.overhead, self.now, self.asked = step, overhead, start, []

    def run(
        self, record, seconds, *, searcher="uniformity", max_steps=10**9, stop_after=None, usable=lambda steps: True
    ):
        space = load_space("default")
        time = Budget(seconds, 0.0, lambda: self.now)
        walk = WithinBudget(
            lambda n: RULES[searcher](space.replace(training_steps=n), 0), time, max_steps, record
        ).walk()
        try:
            asked = next(walk)
            while len(self.asked) != stop_after:
                (steps,) = {each.training_steps for each in asked}
                self.asked.append(steps)
                self.now += self.overhead + self.step * steps * len(asked) / 4
                asked = walk.send({each: [SCORES if usable(steps) else None] for each in asked})
        except StopIteration as end:
            return end.value


@pytest.mark.parametrize("searcher", RULES)
@pytest.mark.parametrize(
    ("seconds", "step", "overhead"), [(60, 0.007, 0.5), (600, 0.007, 0.5), (600, 0.3, 8), (3600, 1e-4, 1)]
)
def test_the_budget_is_used_and_kept_with_equal_steps_in_each_round(tmp_path, searcher, seconds, step, overhead):
    machine = Machine(step, overhead)
    pick = machine.run(tmp_path / "budget.json", seconds, searcher=searcher)
    # Each stage of a rule has a fixed cost, which makes short rounds look slow.
    least = 0.6 if searcher in ("balance", "optuna") else 0.8
    assert least * seconds <= machine.now + FINISHING_SECONDS <= seconds
    assert {each.training_steps for each in pick.candidates} == {max(machine.asked)}


@pytest.mark.parametrize(("seconds", "step", "overrun"), [(5, 0.01, 15), (120, 3.0, None), (25, 0.03, None)])
def test_a_short_budget_still_trains_the_minimum_and_says_so(tmp_path, monkeypatch, seconds, step, overrun):
    machine, warnings = Machine(step), []
    monkeypatch.setattr(budget.logger, "warning", lambda text, *values: warnings.append(text % values))
    assert machine.run(tmp_path / "budget.json", seconds).candidates[0].training_steps == MIN_STEPS
    assert sum(machine.asked[:-1]) <= 60
    overrun = overrun or round(machine.now + FINISHING_SECONDS - seconds)
    assert len(warnings) == 1 and f"overrun by about {overrun} s" in warnings[0]


def test_a_run_that_the_first_release_finished_below_the_minimum_keeps_its_pick(tmp_path):
    (tmp_path / "budget.json").write_text('{"rounds": [10, 50], "filled": true}')
    machine = Machine()
    assert machine.run(tmp_path / "budget.json", 25).candidates[0].training_steps == 50
    assert machine.asked == [10, 50]


def test_max_steps_caps_the_minimum(tmp_path):
    assert Machine().run(tmp_path / "budget.json", 5, max_steps=40).candidates[0].training_steps == 40


def test_slow_steps_do_not_overrun_a_budget_that_holds_the_minimum(tmp_path):
    machine = Machine(step=3.0)
    machine.run(tmp_path / "budget.json", 1200)
    assert machine.now + FINISHING_SECONDS <= 1200


def test_a_run_stopped_in_its_last_round_ends_as_an_undisturbed_one(tmp_path):
    undisturbed, resumed = Machine(), Machine(step=0.0)
    pick = undisturbed.run(tmp_path / "first.json", 600)
    Machine().run(tmp_path / "budget.json", 600, stop_after=len(undisturbed.asked) - 1)
    assert resumed.run(tmp_path / "budget.json", 600) == pick and resumed.asked == undisturbed.asked


def test_it_ends_early_at_the_most_steps(tmp_path):
    machine = Machine()
    machine.run(tmp_path / "budget.json", 600, max_steps=700)
    assert machine.asked == [10, 50, 700]


def test_a_last_round_without_a_usable_model_leaves_the_pick_before(tmp_path):
    pick = Machine().run(tmp_path / "budget.json", 600, max_steps=700, usable=lambda steps: steps < 700)
    assert pick.candidates[0].training_steps == 50


def test_a_resumed_run_asks_for_the_same_rounds_on_any_machine(tmp_path):
    stopped, resumed, again = Machine(), Machine(step=0.002), Machine(step=1.0)
    stopped.run(tmp_path / "budget.json", 600, stop_after=3)
    pick = resumed.run(tmp_path / "budget.json", 600)
    assert resumed.asked[:3] == stopped.asked and len(resumed.asked) > 4
    assert again.run(tmp_path / "budget.json", 600) == pick and again.asked == resumed.asked


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), (" 1.5 Minutes", 90)])
def test_times(text, seconds):
    assert Budget.parse(text, 0.0).seconds == seconds


@pytest.mark.parametrize("text", ["10", "", "0s", "-5m", "10ms", "1,5m", "soon"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InputError, match="such as 90s"):
        Budget.parse(text, 0.0)
