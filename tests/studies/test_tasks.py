import re

import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.studies.tcga.tasks import TaskRows, draw_tasks, read_questions

# The paper's five cohorts.
COHORTS = {"LUAD": 507, "BRCA": 1051, "PAAD": 131, "PRAD": 498, "KIRC": 534}


def patients(cohorts=COHORTS):
    kinds = np.repeat(list(cohorts), list(cohorts.values()))
    return pd.DataFrame(
        {"type": kinds, "relapse": np.resize(["no", "yes", "no", ""], len(kinds)), "id": range(len(kinds))}
    )


def questions(frame, *asked, target="type"):
    return read_questions(frame, target, asked, "t.csv")[0]


def test_the_papers_cohorts_fill_its_tasks_with_the_right_classes_and_parts_that_share_no_row():
    frame = patients()
    asked = questions(frame)
    used, tasks = draw_tasks(asked, TaskRows(), 0)
    assert len(tasks) == 10 and len(used) < 700
    for task in tasks:
        rows, labels = (np.concatenate(each) for each in zip(*task.parts, strict=True))
        assert len(set(rows)) == 250 and [len(part.rows) for part in task.parts] == [100, 50, 100]
        assert [part.labels.sum() for part in task.parts] == ([50, 25, 50] if task.balanced else [25, 12, 25])
        kinds = frame["type"].to_numpy()[used[rows]]
        assert ((kinds == asked[task.number - 1].name[:4]) == labels).all() and len(set(kinds)) == 5
    assert np.array_equal(used, draw_tasks(asked, TaskRows(), 0)[0])
    assert not np.array_equal(used, draw_tasks(asked, TaskRows(), 1)[0])


def test_by_default_the_five_largest_types_are_asked_and_rows_without_one_are_no_negatives():
    asked = questions(patients(COHORTS | {"rare": 20, "": 600}))
    assert [each.name.split()[0] for each in asked] == ["BRCA", "KIRC", "LUAD", "PRAD", "PAAD"]
    assert np.unique(asked[0].answers, return_counts=True)[1].tolist() == [600, 2721 + 20 - 1051, 1051]


def test_a_task_within_a_type_takes_the_rarer_value_as_positive():
    frame = patients()
    (question,), columns = read_questions(frame, "Type", ["brca:Relapse"], "t.csv")
    assert (question.name, columns) == ("relapse is yes in BRCA", ["type", "relapse"])
    expected = frame["relapse"].map({"no": 0, "yes": 1}).where(frame["type"] == "BRCA").fillna(-1)
    assert question.answers.tolist() == expected.tolist()


@pytest.mark.parametrize("cohorts", [{"a": 52, "b": 400}, {"a": 130, "b": 140}, {"a": 11, "b": 300}])
def test_sizes_that_cannot_be_filled_are_refused_with_sizes_that_can(cohorts):
    asked = questions(patients(cohorts))
    with pytest.raises(InputError, match=rf"the table has {cohorts['a']}\. Pass --task-rows") as error:
        draw_tasks(asked, TaskRows(), 0)
    smaller = TaskRows.parse(re.search(r"Pass --task-rows ([\d,]+),", str(error.value))[1])
    assert all([len(part.rows) for part in task.parts] == list(smaller) for task in draw_tasks(asked, smaller, 0)[1])


@pytest.mark.parametrize(
    ("asked", "target", "message"),
    [
        ((), "typ", "no column 'typ', which --target names. Did you mean 'type'"),
        ((), "id", "looks like a measurement or an id"),
        (("COAD",), "type", "--task names 'COAD', which is not in column 'type'. It holds 'BRCA'"),
        (("BRCA:id",), "type", "column 'id' has 1,051 in the rows of 'BRCA'"),
        (("BRCA:stage",), "type", "no column 'stage', which --task names"),
    ],
)
def test_a_task_that_the_table_lacks_is_refused(asked, target, message):
    with pytest.raises(InputError, match=message):
        questions(patients(), *asked, target=target)


def test_one_type_has_no_rest():
    with pytest.raises(InputError, match=r"needs 188 negative rows, and the table has 0\. Choose other tasks"):
        draw_tasks(questions(patients({"a": 300})), TaskRows(), 0)


@pytest.mark.parametrize("text", ["100", "100,50", "a,b,c", "100,3,100", "100,-50,100", "1.5,50,100"])
def test_malformed_sizes_are_refused(text):
    with pytest.raises(InputError, match="such as 100,50,100"):
        TaskRows.parse(text)
