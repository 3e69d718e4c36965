"""Ways of choosing a model: what each scores on test rows, what it loses to the exhaustive best, and its cost."""

from dataclasses import dataclass

import pandas as pd

from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import SPLIT, Study

BEST, DEFAULT, EXTRA_TREES = "exhaustive_best", "fused_default", "extra_trees"


@dataclass(frozen=True)
class Choice:
    """The results of one way of choosing a model.

    `by_split` has a row for each (table, seed). Accuracies are percentages, and NaN where nothing was usable.
    """

    label: str
    uses_labels: bool
    by_split: pd.DataFrame

    def mean(self, column: str) -> float:
        return float(self.by_table(column).mean())

    def by_table(self, column: str) -> pd.Series:
        return self.by_split[column].groupby("table").mean()

    def estimate(self, column: str) -> Estimate:
        return Estimate.of(self.by_table(column))

    def gain_over(self, other: "Choice") -> Estimate:
        """Estimate the gain in accuracy over `other`.

        It is paired split by split, so a split that either lacks counts for neither.
        """
        return Estimate.of((self.by_split["accuracy"] - other.by_split["accuracy"]).groupby("table").mean())


def choices_of(study: Study) -> dict[str, Choice]:
    grid, pair, control = study.tried("exhaustive"), study.picked("balance"), study.tried("control")
    best = best_on_validation(grid)

    def percent(models: pd.DataFrame) -> pd.DataFrame:
        return 100 * models.groupby(SPLIT)[["accuracy", "probe_accuracy", "raw_probe_accuracy"]].mean()

    best_accuracy, raw_accuracy = percent(best)["accuracy"], percent(control)["raw_probe_accuracy"]

    def choice(label: str, picks: pd.DataFrame, cost: pd.DataFrame, tuned: pd.DataFrame | None = None) -> Choice:
        """Evaluate one way of choosing a model.

        Several `picks` in a split count as their mean. `tuned` are the models fine-tuned in order to choose.
        """
        scored = percent(picks)
        by_split = cost.assign(
            accuracy=scored["accuracy"],
            regret=best_accuracy - scored["accuracy"],
            probe_accuracy=scored["probe_accuracy"],
            probe_gain=scored["probe_accuracy"] - raw_accuracy,
            fine_tuning_steps=0.0 if tuned is None else tuned.groupby(SPLIT)["fine_tuning_steps"].sum(),
        )
        return Choice(label, tuned is not None, by_split)

    def cost_of(searcher: str) -> pd.DataFrame:
        return study.tried(searcher).groupby(SPLIT).agg(models=("key", "size"), steps=("steps", "sum"))

    exhaustive, balance = cost_of("exhaustive"), cost_of("balance")
    choices = {
        BEST: choice("Exhaustive best, chosen on validation labels", best, exhaustive, grid),
        "balance": choice("Balance rule, mean over rates", pair, balance),
        "balance_tuned": choice(
            "Balance rule, rate chosen on validation labels", best_on_validation(pair), balance, pair
        ),
        "exhaustive": choice("Exhaustive, label-free pick", study.picked("exhaustive"), exhaustive),
        "optuna": choice("Optuna, label-free pick", study.picked("optuna"), cost_of("optuna")),
        "random": choice("Random pick from the grid", grid, exhaustive.div(exhaustive["models"], axis=0)),
        "stab": choice("STab, label-free pick", study.picked("stab"), cost_of("stab")),
        "control": choice("Control, no pretraining", control, cost_of("control")),
    }
    # Run folders of raysearch 0.1 have neither.
    if control["default_accuracy"].notna().any():
        accuracy = control["default_accuracy"]
        cost = control.groupby(SPLIT).agg(models=("default_models", "sum"), steps=("default_steps", "sum"))
        picks = control.assign(accuracy=accuracy, probe_accuracy=accuracy)
        choices[DEFAULT] = choice("raysearch's fused default, frozen", picks, cost)
    if control["extra_trees_accuracy"].notna().any():
        picks = control.assign(accuracy=control["extra_trees_accuracy"], probe_accuracy=float("nan"))
        choices[EXTRA_TREES] = choice("Extra trees on the raw features", picks, cost_of("control"))
    return choices


def best_on_validation(models: pd.DataFrame) -> pd.DataFrame:
    """Pick one model for each split: the best validation accuracy, then the lowest validation loss."""
    judged = models.dropna(subset="validation_accuracy")
    ordered = judged.sort_values(["validation_accuracy", "validation_loss", "key"], ascending=[False, True, True])
    return ordered.drop_duplicates(SPLIT)


def raw_probe_accuracy(study: Study) -> pd.Series:
    """Return the accuracy of logistic regression on the preprocessed columns, in percent, by table."""
    return 100 * study.tried("control").groupby("table")["raw_probe_accuracy"].mean()
