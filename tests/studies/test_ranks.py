import pytest

from raysearch.studies.analysis.ranks import CONTROL, MEAN, PAIR, chosen_pairs
from tests.studies.made_up import OFF_GRID, findings_of, grid, name_of


def test_singles_are_ranked_with_the_rules_pair_and_control(tmp_path):
    findings = findings_of(tmp_path)
    assert findings.ranks["accuracy"].means[MEAN].to_dict() == {"JM": 2, "MM": 3, "GN": 4, PAIR: 1, CONTROL: 5}
    assert findings.ranks["uniformity"].means[MEAN].to_dict() == {"JM": 1.5, "MM": 3, "GN": 4, PAIR: 1.5}
    assert findings.singles["alignment"].means[MEAN].to_dict() == {"JM": 3, "MM": 1, "GN": 2}
    assert findings.pairs.means[MEAN].to_dict() == {"JM+MM": 1.5, "JM+GN": 3.5, "MM+GN": 3.5, PAIR: 1.5}


def test_ranks_are_taken_within_a_rate_and_a_split(tmp_path):
    def gn_wins_once(table, seed, candidate):
        if (seed, candidate.label) == (1, "GN 0.4"):
            return {"accuracy": 0.99}

    means = findings_of(tmp_path, gn_wins_once, splits=2).ranks["accuracy"].means
    assert means.loc["GN"].to_dict() == {"0.2": 4, "0.4": 2.5, MEAN: 3.25}


def test_models_off_the_grid_are_not_ranked(tmp_path):
    findings = findings_of(tmp_path, lambda table, seed, each: {"accuracy": 1.0} if each == OFF_GRID else None)
    assert findings.ranks["accuracy"].rates == ["0.2", "0.4"]
    assert OFF_GRID.key not in findings.points.index.unique("key")


def test_temperatures_do_not_compete(tmp_path):
    def colder_is_worse(table, seed, candidate):
        return {"accuracy": 0.1} if getattr(candidate, "temperature", 1) < 1 else None

    means = findings_of(tmp_path, colder_is_worse, space=grid(temperatures=(0.1, 1.0))).ranks["accuracy"].means
    # In the cold, Control is first and the four others tie.
    assert means[MEAN].to_dict() == {"JM": 2.75, "MM": 3.25, "GN": 3.75, PAIR: 2.25, CONTROL: 3}


def test_a_table_without_gn_has_the_same_range_of_ranks(tmp_path):
    ranks = findings_of(tmp_path, tables="ab", without_gn="b").singles["uniformity"]
    assert ranks.at().loc["b"].dropna().to_dict() == {"JM": 1, "MM": 3}
    assert ranks.means[MEAN].to_dict() == {"JM": 1, "MM": 2.5, "GN": 3}


@pytest.mark.parametrize(("status", "accuracy_rank"), [("diverged", 5), ("collapsed", 2)])
def test_an_unusable_model_ranks_last_in_what_it_lacks(tmp_path, status, accuracy_rank):
    findings = findings_of(tmp_path, lambda table, seed, each: {"status": status} if each.label == "MM 0.2" else None)
    assert findings.singles["alignment"].means.loc["MM", "0.2"] == 3
    # The rule now chooses JM+GN, which is less accurate than any single.
    assert findings.ranks["accuracy"].means.loc["MM", "0.2"] == accuracy_rank
    assert findings.summary()[f"models/{status}"] == 1


def test_one_leader_is_its_own_pair_and_costs_no_more(tmp_path):
    findings = findings_of(tmp_path, lambda table, seed, each: {"alignment": 0.0} if name_of(each) == "JM" else None)
    assert chosen_pairs(findings.study) == {"a": "JM"}
    assert findings.ranks["accuracy"].means.loc[["JM", PAIR], MEAN].tolist() == [1.5, 1.5]
    assert findings.choices["balance"].mean("models") == 6
