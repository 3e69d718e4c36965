import pytest

from tests.studies.made_up import OFF_GRID, findings_of, name_of


def by_label(changes):
    return lambda table, seed, candidate: changes.get(candidate.label)


def means(findings, column):
    return {name: choice.mean(column) for name, choice in findings.choices.items()}


def test_each_choice_has_its_accuracy_regret_and_cost(tmp_path):
    findings = findings_of(
        tmp_path,
        by_label(
            {
                "GN 0.2": {"validation_accuracy": 0.95, "accuracy": 0.85},
                "GN 0.4": {"accuracy": 0.99},  # the best on test rows, which no choice may see
                "JM+MM 0.2": {"validation_accuracy": 0.9, "accuracy": 0.70, "steps": 300},
                "JM+MM 0.4": {"accuracy": 0.82, "uniformity": 4.0, "alignment": 0.0},
                OFF_GRID.label: {"validation_accuracy": 1.0, "accuracy": 0.5},
            }
        ),
    )
    random = (85 + 99 + 70 + 82 + 2 * 76 + 2 * 74 + 4 * 70) / 12
    expected = {
        # name: (accuracy, models, pretraining steps, fine-tuning steps)
        "exhaustive_best": (85, 12, 1400, 120),
        "balance": (76, 8, 1000, 0),
        "balance_tuned": (70, 8, 1000, 20),
        "exhaustive": (82, 12, 1400, 0),
        "optuna": (50, 1, 100, 0),
        "random": (random, 1, 1400 / 12, 0),
        "stab": (65, 1, 100, 0),
        "control": (60, 1, 0, 0),
    }
    for name, choice in findings.choices.items():
        found = [choice.mean(column) for column in ("accuracy", "models", "steps", "fine_tuning_steps", "regret")]
        assert found == pytest.approx([*expected[name], 85 - expected[name][0]]), name
    assert [name for name, each in findings.choices.items() if each.uses_labels] == ["exhaustive_best", "balance_tuned"]


@pytest.mark.parametrize("winner", ["JM 0.2", "GN 0.4"])
def test_validation_loss_breaks_ties(tmp_path, winner):
    changes = {label: {"validation_accuracy": 0.9} for label in ("JM 0.2", "GN 0.4")}
    changes[winner] |= {"validation_loss": 0.5, "accuracy": 0.33}
    changes["MM 0.2"] = {"validation_loss": 0.1}
    assert means(findings_of(tmp_path, by_label(changes)), "accuracy")["exhaustive_best"] == pytest.approx(33)


def test_splits_are_averaged_before_tables_are(tmp_path):
    def control(table, seed, candidate):
        if candidate.method == "control":
            return (
                {"status": "diverged"}
                if (table, seed) == ("b", 1)
                else {"accuracy": [0.5, 0.7][seed] + (table == "b") / 5}
            )

    regret = findings_of(tmp_path, control, tables="ab", splits=2).choices["control"].estimate("regret")
    # Table a loses 30 and 10 points, and table b 10 in its one split. Student's t for one degree of freedom is 12.706.
    assert (regret.n_units, regret.mean, regret.high) == (2, 15, pytest.approx(15 + 12.706 * 5, abs=0.01))


def test_the_best_is_chosen_in_each_split(tmp_path):
    def lucky(table, seed, candidate):
        if candidate.label == ["JM 0.2", "GN 0.4"][seed]:
            return {"validation_accuracy": 1.0, "accuracy": 0.9}

    assert means(findings_of(tmp_path, lucky, splits=2), "accuracy")["exhaustive_best"] == pytest.approx(90)


def test_probes_are_set_against_raw_features(tmp_path):
    gains = means(findings_of(tmp_path), "probe_gain")
    assert (gains["balance"], gains["control"]) == pytest.approx((70 - 75, 50 - 75))


def test_a_diverged_model_costs_steps_but_is_never_the_choice(tmp_path):
    findings = findings_of(
        tmp_path, lambda table, seed, each: {"status": "diverged"} if name_of(each) in ("JM+GN", "stab") else None
    )
    assert means(findings, "accuracy")["random"] == pytest.approx((80 + 76 + 74 + 72 + 70) / 5)
    assert means(findings, "steps")["exhaustive"] == 1200
    assert findings.choices["stab"].estimate("regret").n_units == 0


def test_a_collapsed_control_still_counts(tmp_path):
    assert means(findings_of(tmp_path, by_label({"control": {"status": "collapsed"}})), "accuracy")["control"] == 60
