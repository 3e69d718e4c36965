"""The accuracy benchmark, shrunk to one bundled table and a few steps."""

from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import cases, labels
from benchmarks.accuracy.embedding import measure_embedding
from benchmarks.accuracy.summary import print_tables
from benchmarks.accuracy.tables import CHOSE_THE_EMBEDDING, CLASSIFICATION, UNTUNED
from tests.predicting import small_forests


def test_a_third_of_the_tables_is_untuned():
    assert (len(set(CLASSIFICATION)), len(UNTUNED)) == (38, 13) and not set(UNTUNED) & set(CHOSE_THE_EMBEDDING)


def test_a_case_is_measured_on_rows_that_nothing_saw(tmp_path, monkeypatch, capsys):
    small_forests(monkeypatch)
    monkeypatch.setattr(cases, "plan_select", partial(cases.plan_select, max_steps=2))
    monkeypatch.setattr(labels, "ROUNDS", (40, 100))
    monkeypatch.setattr(labels, "ExtraTreesRegressor", partial(labels.ExtraTreesRegressor, 10))
    for n in cases.DRAWS:
        monkeypatch.setitem(cases.DRAWS, n, 1)
    case = cases.Case.load("diabetes_progression", 0, Path())
    assert not set(case.seen.index) & set(case.test.index)
    parts = {"labels": labels.measure_labels, "embedding": measure_embedding}
    results = pd.DataFrame(row | {"part": part} for part, measure in parts.items() for row in measure(case, tmp_path))
    assert results.query("method == 'train' and labels >= 200")["score"].between(20, 70).all()
    print_tables(results.assign(table=case.name, split=0))
    assert "| suggest and train |" in capsys.readouterr().out
