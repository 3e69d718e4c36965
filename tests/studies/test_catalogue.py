import subprocess
import sys

import pytest

from raysearch.errors import InputError
from raysearch.studies.openml.catalogue import DATA_IDS, PAPER_TABLES, resolve_names


def test_the_papers_21_tables_are_among_the_72():
    assert len(set(DATA_IDS.values())) == 72
    assert len(set(PAPER_TABLES) & set(DATA_IDS)) == len(PAPER_TABLES) == 21


def test_every_table_is_found_by_name_in_any_case_and_by_id():
    assert resolve_names([name.swapcase() for name in DATA_IDS]) == DATA_IDS
    assert resolve_names([str(data_id) for data_id in DATA_IDS.values()]) == DATA_IDS


def test_repeats_collapse_in_the_order_given():
    tables = resolve_names(["61", " sick", "31", "", "SICK", "credit-g", "openml-61", "openml-31"])
    assert list(tables.items()) == [("openml-61", 61), ("sick", 38), ("credit-g", 31)]


def test_every_typo_gets_its_suggestion():
    with pytest.raises(InputError, match=r"'credit_g'.*'credit-g'\?.*'gesture'.*'GesturePhaseSegmentationProcessed'\?"):
        resolve_names(["credit_g", "sick", "gesture"])


@pytest.mark.parametrize("names", [[], [" "], ["0"], ["-31"], ["3.1"], ["²"], ["../zzz"]])
def test_what_is_neither_name_nor_id_is_refused(names):
    with pytest.raises(InputError, match="Give CC18 names or OpenML data ids"):
        resolve_names(names)


def test_the_catalogue_imports_nothing_heavy():
    code = "import sys, raysearch.studies.openml.catalogue; print({'numpy', 'pandas', 'openml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
