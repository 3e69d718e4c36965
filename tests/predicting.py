"""Real but small runs and learners, for the tests of `suggest`, `train` and `predict`."""

from raysearch.encoder.saved import SavedEncoder
from raysearch.prediction import rivals
from raysearch.runs.folder import RunFolder
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select import select
from raysearch.workflows.select_plan import plan_select
from tests.in_process import ONE_CPU


def fused_run(path, frame, *, space=None, max_steps=2, keep=None, **choices):
    plan = plan_select(frame, "table", ColumnChoices(**choices), space, max_steps=max_steps, keep=keep)
    select(plan, RunFolder(path), ONE_CPU, lambda done: None, mlflow=False, report=False)
    return SavedEncoder.load(path)


def small_forests(monkeypatch):
    for name, n_trees in (("_TREES", 10), ("_TREES_IN_A_FOLD", 4), ("_BAGGED_TREES", 15)):
        monkeypatch.setattr(f"raysearch.prediction.trees.{name}", n_trees)
    monkeypatch.setattr("raysearch.prediction.networks._MIN_STEPS", 5)


def quick_comparisons(monkeypatch):
    """For tests that read no score of `evaluate`: one draw of folds, and two penalties."""
    monkeypatch.setattr("raysearch.prediction.comparison.MAX_REPEATS", 1)
    monkeypatch.setattr(rivals, "PENALTIES", rivals.PENALTIES[:2])
