from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.reading.__main__ import CHECK, SEARCH
from benchmarks.reading.models import EXPRESSION_TABLE, Design, Models, Reading
from benchmarks.stab_rules import chosen_on_other_tables
from raysearch.runs.folder import RunFolder
from raysearch.runs.journal import Journal
from raysearch.search.readings import space_to_continue
from raysearch.search.spaces import load_space
from raysearch.studies.cc18.plan import plan_cc18
from raysearch.studies.labelled import labelled_table
from raysearch.studies.openml.catalogue import PAPER_TABLES
from raysearch.studies.protocol import Protocol
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select_plan import plan_select
from tests.samples import tumours


def started(path, space, precision=None):
    plan = plan_cc18([labelled_table("tumours", tumours(), "target")], space, Protocol(1, precision=precision))
    with RunFolder(path).claim(plan.manifest):
        return path


@pytest.mark.parametrize(("name", "precision"), [("paper", None), ("tcga", "bfloat16"), ("ft-transformer", "float32")])
def test_a_folder_continues_with_the_reading_that_it_began_with(tmp_path, name, precision):
    current, earlier = load_space(name), load_space(f"{name}-defaults")
    old = started(tmp_path / "old", replace(earlier, name=name), precision)
    assert space_to_continue(current, old) == earlier
    started(old, earlier, precision)
    assert space_to_continue(current, old) == earlier
    assert space_to_continue(current, started(tmp_path / "new", current, precision)) == current
    assert space_to_continue(current, tmp_path / "none") == current
    own = replace(current, candidates=current.candidates[:2])
    assert space_to_continue(own, old) == own


def test_the_earlier_reading_has_the_released_keys():
    assert load_space("paper-defaults").candidates[0].key == "113d6dd7f067"


def test_the_reading_is_checked_on_tables_that_did_not_choose_it():
    assert set(SEARCH.tables) & set(CHECK.tables) == {EXPRESSION_TABLE}
    assert {*SEARCH.tables, *CHECK.tables} == {*PAPER_TABLES, EXPRESSION_TABLE}


def test_readings_share_the_models_that_they_do_not_change(tmp_path):
    tumours().to_parquet(tmp_path / "tumours.parquet")
    design, journal = Design(("tumours",), rates=(0.4,), steps=1, seed=0), Journal(tmp_path / "journal")
    first, second = (
        Models(tmp_path, journal).under(reading, design).set_index("augmentations")["alignment"]
        for reading in (Reading(), Reading(noise_std=2.0))
    )
    assert list(first.index[first != second]) == ["GN"]
    assert second["GN"] < first["GN"]
    assert len(journal.read_from(0)[0]) == 2 * (6 + 1)


def test_a_stab_rule_is_scored_on_the_table_that_did_not_choose_it():
    accuracy = pd.DataFrame({"lucky": [99, 50, 50], "steady": [60, 61, 62]}, index=["a", "b", "c"])
    assert chosen_on_other_tables(accuracy).to_dict() == {"a": 60, "b": 50, "c": 50}


def test_select_resumes_a_folder_of_the_earlier_reading(tmp_path):
    def manifest(space):
        return plan_select(tumours(), "tumours", ColumnChoices(), space, fuse=False, run=tmp_path).manifest

    assert manifest(None).details["space"] == "paper"
    with RunFolder(tmp_path).claim(manifest(replace(load_space("paper-defaults"), name="paper"))):
        assert RunFolder(tmp_path).continued_by(manifest(None)).details["space"] == "paper-defaults"
