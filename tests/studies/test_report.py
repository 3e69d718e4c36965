import base64
import json
import math
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import pytest

from raysearch.errors import InputError
from raysearch.runs.folder import RunFolder
from raysearch.studies.analysis import figures
from raysearch.studies.report import headline, write_report
from tests.studies.made_up import finished_study, grid, manifest

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["<b>bold</b> & co", r"$\nosuch{$", "\N{CJK UNIFIED IDEOGRAPH-8868}", "007"]
DETAILS = {"command_line": "raysearch cc18 --datasets '<b>'", "reductions": ["Splits: 2 instead of 10."]}


class Parsed(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed((folder.path / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def summary_of(folder):
    return json.loads((folder.path / "summary.json").read_bytes())


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    def one_diverges(table, seed, candidate):
        if candidate.method == "control":
            return {"extra_trees_accuracy": 0.83, "default_accuracy": 0.85, "default_models": 4, "default_steps": 40}
        return {"status": "diverged"} if (table, seed, candidate.label) == ("007", 0, "MM+GN 0.2") else None

    path = tmp_path_factory.mktemp("run")
    folder = finished_study(path, one_diverges, tables=NAMES, splits=2, without_gn=NAMES[:1], details=DETAILS)
    settings = dict(dict.items(matplotlib.rcParams))
    write_report(folder)
    assert dict(dict.items(matplotlib.rcParams)) == settings
    return folder


def test_the_page_holds_the_figures_and_needs_nothing_else(reported):
    page = Parsed(reported)
    sources = [link.removeprefix("data:image/png;base64,") for link in page.links if not link.startswith("#")]
    files = list((reported.path / "figures").iterdir())
    assert len(files) == 7
    assert sorted(base64.b64decode(each, validate=True) for each in sources) == sorted(
        each.read_bytes() for each in files
    )
    assert not page.tags & {"script", "link", "iframe"}


def test_names_stay_text(reported):
    page = Parsed(reported)
    assert set(NAMES) <= set(page.texts)
    assert "b" not in page.tags
    labels = figures.pair_chart(NAMES, {}, ["JM"]).axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == NAMES


def test_the_page_opens_with_the_result_and_how_it_was_run(reported):
    text = "".join(Parsed(reported).texts)
    opening = text[: text.index("From Khoeini")]
    for fact in (
        *headline(reported),
        DETAILS["command_line"],
        *DETAILS["reductions"],
        "cpu",
        "1 diverged and 0 collapsed",
    ):
        assert fact in opening


def test_the_headline(reported):
    # The rule trains 6 of 6 models on the table without GN, and 8 of 12 on the three others.
    assert headline(reported)[:2] == [
        "On 4 tables and 2 splits, reduced from the paper's protocol, the balance rule's pair has a mean test "
        f"accuracy of 80.00%, for {30 / 42:.0%} of the exhaustive grid's pretraining steps.",
        "The rule's pair is level with the grid's best by validation labels; 4 tables cannot tell that from noise.",
    ]


def test_the_default_and_extra_trees_stand_beside_the_rule(reported):
    summary = summary_of(reported)
    expected = {"regret/fused_default": -5, "steps/fused_default": 40, "regret/extra_trees": -3, "steps/extra_trees": 0}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert "probe_accuracy/extra_trees" not in summary
    assert "fused default is 5.00 points above the rule's fine-tuned pair" in headline(reported)[-3]


def test_verdicts_are_marked_and_their_statistics_folded(reported):
    html = (reported.path / "report.html").read_text(encoding="utf-8")
    shown, _, folded = html[html.index("From Khoeini") : html.index("</details>")].partition("<details>")
    assert "Wilcoxon" in folded and "Wilcoxon" not in shown
    marked = {row.split("</td>")[0].split("<td>")[1] for row in shown.split("<tr>") if " *</span>" in row}
    assert "MM gives the best alignment." in marked
    assert "The choice of augmentation changes alignment." not in marked


def test_the_summary_is_fit_for_mlflow(reported):
    summary = summary_of(reported)
    assert all(re.fullmatch(r"\w+(/\w+)?", name, re.ASCII) and math.isfinite(value) for name, value in summary.items())
    expected = {"tables": 4, "regret/control": 20, "accuracy_rank/balance": 1, "probe_accuracy/raw_features": 75}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)


def test_the_smallest_study(tmp_path):
    folder = finished_study(tmp_path, space=grid(["DO"], rates=[0.35]))
    write_report(folder)
    assert "The grid has no pairs to rank the rule's among." in Parsed(folder).texts
    assert summary_of(folder)["regret/control"] == 10
    assert not {"regret_low/control", "regret/fused_default", "regret/extra_trees"} & summary_of(folder).keys()


def test_a_study_in_which_everything_diverged(tmp_path):
    folder = finished_study(tmp_path, lambda table, seed, candidate: {"status": "diverged"})
    write_report(folder)
    assert headline(folder)[0] == "On 1 table and 1 split, the balance rule found no usable model."
    assert not re.search(r"\bnan\b", " ".join(Parsed(folder).texts))
    assert summary_of(folder)["models/diverged"] == summary_of(folder)["models/trained"] == 15


@pytest.mark.parametrize("entry", [write_report, headline])
@pytest.mark.parametrize(("command", "words"), [("select", "made by `select`"), ("cc18", "has not finished")])
def test_only_a_finished_study_has_a_report(tmp_path, entry, command, words):
    folder = RunFolder(tmp_path)
    with folder.claim(manifest(["a"], 1, command=command)), pytest.raises(InputError, match=words):
        entry(folder)


def test_a_study_being_extended_has_not_finished(tmp_path):
    folder = finished_study(tmp_path)
    with folder.claim(manifest(["a"], 2)), pytest.raises(InputError, match="has not finished"):
        write_report(folder)


def test_failed_or_missing_models_are_refused(tmp_path):
    folder = finished_study(tmp_path, lambda table, seed, each: {"status": "failed"} if each.method == "stab" else None)
    with pytest.raises(InputError, match="failed or are missing"):
        write_report(folder)
    folder.journal.path.unlink()
    with pytest.raises(InputError, match="failed or are missing"):
        write_report(folder)
    assert not (tmp_path / "report.html").exists()


def test_importing_loads_neither_plotting_nor_statistics():
    code = "import sys, raysearch.studies.report; print(sorted({'matplotlib', 'scipy.stats'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
