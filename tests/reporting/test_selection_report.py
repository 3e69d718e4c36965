import re

import numpy as np
import pandas as pd
import pytest

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.outcomes import Outcome
from raysearch.reporting.report import headline, write_report, write_row_map
from raysearch.reporting.selection import figures
from raysearch.reporting.selection.listings import MAX_COLUMNS, column_listing
from raysearch.reporting.selection.search import FinishedSearch
from raysearch.runs.records import Record
from raysearch.runs.table_summary import ColumnReading, TableSummary
from raysearch.search.spaces import load_space
from raysearch.tables.splits import split_rows
from raysearch.workflows.map_rows import map_rows
from tests.samples import tumours
from tests.selected import contrastive, scored, selected
from tests.studies.test_report import Parsed

pytestmark = pytest.mark.filterwarnings("error")
STAB = next(each for each in load_space("stab").candidates if isinstance(each, StabCandidate))
DIVERGED = Record("table", 0, contrastive("JR"), Outcome("diverged", "the loss stopped being finite"))
RECORDS = [
    scored(contrastive("MR"), 2.0, -0.40),
    scored(STAB, 1.0, -0.10, validation=()),
    scored(contrastive("JM"), 1.92, -0.41),
    scored(contrastive("MM"), 1.88, -0.39),
    scored(contrastive("GN"), 2.5, -0.43),
    scored(contrastive("MR", width=64), 1.1, -0.09),
    scored(contrastive("GN", width=64), 2.0, -0.01, "collapsed"),
    DIVERGED,
]


def text_of(folder):
    write_report(folder)
    return " ".join(Parsed(folder).texts)


def test_a_report_with_several_picks_keeps_names_and_values_as_text(tmp_path):
    frame = tumours().drop(columns="target").add_prefix(r"<b>$\nosuch{$ ")
    frame["kind"] = np.resize(["<script>a</script>", "<i>"], len(frame))
    folder = selected(tmp_path, frame, RECORDS, n_picks=2, name="<u>.csv", command_line="raysearch select '<u>.csv'")
    text = text_of(folder)
    assert not Parsed(folder).tags & {"b", "script", "i", "u", "best"}
    for part in (
        r"<b>$\nosuch{$ mean radius",
        "<script>a</script>",
        "raysearch select '<u>.csv'",
        "It has the <best> ranks.",
        "tried 8 models, without labels, and picked 2",
        f"2. {STAB.label}",
        "the loss stopped being finite",
        "Not shown: 1 model without scores",
    ):
        assert part in text
    assert not re.search(r"\b(nan|None)\b", text)
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"score-plane", "loss-curves", "embedding-map"}


@pytest.mark.parametrize(("n_picks", "near"), [(1, ["JM 0.2"]), (2, ["JM 0.2", "MR 0.2, width 64"])])
def test_a_near_tie_is_usable_and_keeps_up_with_one_pick_in_both_scores(tmp_path, n_picks, near):
    search = FinishedSearch.read(selected(tmp_path, tumours(), RECORDS, n_picks=n_picks))
    assert [model.name for model in search.near_ties] == near
    points = np.concatenate([dots.get_offsets() for dots in figures.score_plane(search).axes[0].collections])
    scores = [each.outcome.scores for each in RECORDS[:-1]]
    assert sorted(map(tuple, points)) == sorted((each.uniformity, each.shared_alignment) for each in scores)


def test_one_model_in_a_folder_without_a_table_summary(tmp_path):
    folder = selected(tmp_path, tumours())
    (tmp_path / "table.json").unlink()
    text = text_of(folder)
    assert headline(folder) == ["The balance searcher tried 1 model, without labels, and picked MR 0.2."]
    assert all(
        part in text
        for part in ("No other usable model", "has no table.json", "--searcher uniformity --keep 4 --seed 0")
    )
    (tmp_path / "table.json").write_text("{")
    with pytest.raises(InputError, match=r"table\.json is damaged"):
        write_report(folder)


def test_a_search_without_a_usable_model_says_so(tmp_path):
    text = text_of(selected(tmp_path, tumours(), [DIVERGED], n_picks=0))
    assert "found none usable" in text and "stopped being finite" in text and "Near ties" not in text


def test_the_map_is_the_embedding_along_its_directions_of_most_variance(tmp_path):
    frame = tumours()
    selected(tmp_path, frame)
    encoder, (first, second) = SavedEncoder.load(tmp_path), TableSummary.load(tmp_path).components
    inputs = encoder.preprocessor.transform(frame.iloc[split_rows(len(frame), 0).train])
    embedding = encoder.embed(inputs)
    left, values, _ = np.linalg.svd(embedding - embedding.mean(axis=0), full_matrices=False)
    for index, component in enumerate((first, second)):
        assert abs(np.corrcoef(component.coordinates, left[:, index])[0, 1]) > 0.999
        assert component.variance_share == pytest.approx(values[index] ** 2 / (values**2).sum(), abs=1e-4)
    correlations = pd.DataFrame(inputs).corrwith(pd.Series(first.coordinates)).abs()
    assert first.closest_column == encoder.preprocessor.columns[encoder.preprocessor.source[correlations.idxmax()]]
    assert first.correlation == pytest.approx(correlations.max(), abs=1e-3)


def test_a_wide_table_lists_the_surprising_columns_first():
    genes = [ColumnReading(f"gene {n}", "numeric", 0, "0 to 9", "") for n in range(17_000)]
    silent = [ColumnReading(f"silent {n}", "left out", 0, "", "constant") for n in range(999)]
    listing = column_listing([*genes, *silent, ColumnReading("class", "left out", 0, "", "named like a label")])
    assert len(listing.rows) == MAX_COLUMNS and "of 18,000 columns" in listing.caption
    assert listing.rows[0][0].text == "class"


def test_the_folder_keeps_no_cell_of_a_column_that_is_not_used(tmp_path):
    frame = tumours().assign(patient=[f"secret-{n}" for n in range(200)], note=[f"secret {n}" for n in range(200)])
    selected(tmp_path, frame, ids=("patient",))
    assert [each.kind for each in TableSummary.load(tmp_path).columns[-2:]] == ["id", "left out"]
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def dots_of(folder):
    html = (folder.path / "report.html").read_text()
    return re.findall(r'<circle cx="(\S+)" cy="(\S+)" r="\S+" fill="(\S+)"><title>(.*?)</title>', html, re.DOTALL)


def test_the_map_of_a_table_is_coloured_by_a_column_and_its_ids_stay_text(tmp_path):
    frame = tumours().assign(patient=[f"</title><script>{n}" for n in range(200)])
    frame["target"] = frame["target"].map({0: "<b>bad", 1: "good"}).mask(frame.index < 5)
    folder = selected(tmp_path / "run", frame, ids=("patient",))
    frame.to_csv(table := tmp_path / "table.csv", index=False)
    written = write_row_map(folder, map_rows(folder.path, table, colour="Target"))
    assert not (folder.path / "report.html").exists()
    written.rename(folder.path / "report.html")
    page, dots = Parsed(folder), dots_of(folder)
    assert not page.tags & {"script", "b"} and "row 7\npatient: </title><script>7\ntarget: " in " ".join(page.texts)
    assert len(dots) == 200 and len({(colour, title.rpartition(": ")[2]) for *_, colour, title in dots}) == 3
    assert len({colour for *_, colour, _ in dots}) == 3 and " missing" in page.texts

    areas = map_rows(folder.path, table, colour="mean area")
    assert [float(text) for text, _ in areas.legend[::4]] == [frame["mean area"].min(), frame["mean area"].max()]
    x, y, area = np.array([(dot.x, dot.y, float(dot.title.rpartition(": ")[2])) for dot in areas.dots]).T
    assert max(abs(np.corrcoef(along, area)[0, 1]) for along in (x, y)) > 0.7
    assert map_rows(folder.path, table, colour="patient").legend[-1][0] == "other"
    with pytest.raises(InputError, match="no column 'nope', which --color names"):
        map_rows(folder.path, table, colour="nope")


def test_the_few_labelled_rows_of_a_large_table_are_on_the_map_and_on_top(tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.workflows.map_rows.MAP_ROWS", 20)
    selected(tmp_path / "run", frame := tumours())
    frame.assign(target=frame["target"][:6]).to_csv(table := tmp_path / "table.csv", index=False)
    found = map_rows(tmp_path / "run", table, colour="target")
    assert found.legend_title == "target" and len({dot.title for dot in found.dots}) == 20
    assert {dot.title.split()[1] for dot in found.dots[-6:]} == set("012345")
