import json
from dataclasses import replace

from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.tracking.layout import Layout
from tests.tracking.folders import CANDIDATES, HIGH, LOW, MIDDLE, contrastive, run_folder, selection, trained

ODD_NAME = 'Bob\'s *<b>* "50%"'


def test_a_search_is_a_parent_with_a_child_for_each_model(store, tmp_path):
    store.log(run_folder(tmp_path / "run", map(trained, CANDIDATES), [selection([HIGH], CANDIDATES)]))

    assert store.names() == ["JM+GN 0.2", "JM+GN 0.4", "JM+GN 0.8", "select sick -o run"]
    (pick,) = store.runs("tags.picked = 'true'")
    assert pick.info.run_name == "JM+GN 0.8"
    assert pick.data.params.items() >= {"augmentations": "JM+GN", "corruption_rate": "0.8", "key": HIGH.key}.items()
    assert pick.data.metrics.items() >= {"uniformity": 2.5, "alignment": -0.25, "steps": 30}.items()
    assert store.history(pick, "pretraining/loss") == [(10, 3.0), (20, 2.0), (30, 1.5)]
    search = store.parent(pick)
    assert search.data.params == {"table": "sick", "max-steps": "30", "space": "paper", "run": "run"}
    assert search.data.tags["pick"] == "JM+GN 0.8"
    assert "It has the best ranks." in search.data.tags["mlflow.note.content"]


def test_searches_of_one_table_differ_in_name_settings_and_scores(store, tmp_path):
    records = [trained(LOW, uniformity=1), trained(MIDDLE, uniformity=2), trained(HIGH, uniformity=4)]
    store.log(run_folder(tmp_path / "one", records, [selection([LOW], CANDIDATES)]))
    store.log(run_folder(tmp_path / "fused", records, [selection([MIDDLE, HIGH], CANDIDATES)], space="default"))

    one, fused = store.run("select sick -o one").data, store.run("select sick -o fused").data
    assert (one.params["space"], one.metrics["uniformity"], one.tags["pick.corruption_rate"]) == ("paper", 1, "0.2")
    assert (fused.params["space"], fused.metrics["uniformity"], fused.metrics["picks"]) == ("default", 3, 2)
    assert (fused.tags["pick.corruption_rate"], fused.tags["pick.method"]) == ("0.4, 0.8", "contrastive")


def test_a_renamed_folder_with_a_wider_space_keeps_its_run(store, tmp_path):
    store.log(run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])]))
    renamed = (tmp_path / "run").rename(tmp_path / "renamed")
    store.log(run_folder(renamed, [trained(HIGH, uniformity=3)], [selection([HIGH], [LOW, HIGH])], space="wider"))

    (search,) = (run.data for run in store.runs("tags.level = 'search'"))
    assert (search.params["space"], search.tags["space"], search.metrics["uniformity"]) == ("paper", "wider", 3)


def test_a_large_backlog_gives_runs_to_picks_and_table_rows_to_all(store, tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.tracking.layout.MAX_BACKLOG", 2)
    store.log(run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])], command="cc18"))
    records = [trained(each, seed=1, accuracy=0.5 + number / 8) for number, each in enumerate(CANDIDATES)]
    picks = [selection([HIGH], CANDIDATES, seeds=(1,))]
    folder = run_folder(tmp_path / "run", [trained(MIDDLE), *records], picks, command="cc18")
    store.log(folder)

    assert store.names("tags.level = 'model'") == ["JM+GN 0.2 on sick, split 0", "JM+GN 0.8 on sick, split 1"]
    assert store.names("tags.picked = 'true'") == ["JM+GN 0.8 on sick, split 1"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    table = store.client.load_table(store.run("sick").info.experiment_id, "models.json").sort_values(["seed", "label"])
    assert len(table) == 5
    assert table[["accuracy", "picked_by"]][2:].to_numpy().tolist() == [[0.5, ""], [0.625, ""], [0.75, "balance"]]

    store.log(folder, all_models=True)
    assert len(store.names("tags.level = 'model'")) == 5


def test_a_study_nests_by_table_and_split_and_can_be_filtered(store, tmp_path):
    single, stab = contrastive(0.6, ["MR"]), StabCandidate(drop_rates=((0.1,), (0.5,)))
    records = [trained(each, seed=0, accuracy=0.75) for each in (LOW, HIGH, single, stab, ControlCandidate())]
    records += [trained(LOW, seed=1), trained(LOW, ODD_NAME)]
    selections = [selection([LOW], [LOW], seeds=(0, 1)), selection([LOW], CANDIDATES, "exhaustive", seeds=(1,))]
    store.log(run_folder(tmp_path / "run", records, selections, command="cc18", tables=("sick", ODD_NAME)))

    run, lineage = store.run(f"JM+GN 0.2 on {ODD_NAME}, split 0"), []
    while run := store.parent(run):
        lineage.append(run.info.run_name)
    assert lineage == [f"{ODD_NAME}, split 0", ODD_NAME, "cc18 -o run"]
    newest_first = [run.data.tags["level"] for run in store.runs()]
    assert newest_first == ["study"] + 2 * ["table"] + 3 * ["split"] + 7 * ["model"]

    assert store.names("params.table = 'sick' and params.method = 'control'") == ["control on sick, split 0"]
    assert store.names("params.augmentations LIKE '%JM%' and metrics.corruption_rate >= 0.4") == [
        "JM+GN 0.8 on sick, split 0"
    ]
    assert store.names("metrics.drop_rate_high > 0.3 and metrics.accuracy > 0.7") == [f"{stab.label} on sick, split 0"]
    assert store.names("tags.picked_by LIKE '%balance%'") == [f"JM+GN 0.2 on sick, split {seed}" for seed in (0, 1)]
    assert store.names("tags.picked_by LIKE '%exhaustive%'") == ["JM+GN 0.2 on sick, split 1"]

    (experiment,) = store.client.search_experiments(filter_string="name LIKE 'raysearch cc18 %'")
    picks_view = json.loads(json.loads(experiment.tags["mlflow.sharedViewState.picks"])["state"])
    assert len(store.runs(picks_view["searchFilter"])) == 2


def test_the_report_goes_with_the_study_and_a_new_one_replaces_it(store, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])], command="cc18")
    (folder.path / "figures").mkdir()
    (folder.path / "figures" / "regret.png").write_bytes(b"png")
    for text, regret in (("first", 2.0), ("second", 1 / 3)):
        (folder.path / "report.html").write_text(text)
        (folder.path / "summary.json").write_text(json.dumps({"regret/balance": regret, "JM+GN [%]": 1, "p": None}))
        store.log(folder)

    study = store.run("cc18 -o run")
    assert study.data.metrics == {"regret/balance": 0.333333, "JM_GN ___": 1}
    assert store.history(study, "JM_GN ___") == [(0, 1)]
    store.client.download_artifacts(study.info.run_id, "", str(tmp_path))
    assert (tmp_path / "report.html").read_text() == "second"
    assert (tmp_path / "figures" / "regret.png").read_bytes() == b"png"


def test_a_long_curve_is_thinned_but_keeps_its_kept_and_last_points(tmp_path):
    curve = tuple((step, 1 / step) for step in range(1, 1001))
    record = replace(trained(LOW), outcome=Outcome("ok", "", Scores(1, None, 1, 1), 1000, 995, (), curve))
    (entry,) = Layout(run_folder(tmp_path / "run")).below_top([record])

    thinned = entry.curves["pretraining/validation_loss"]
    assert len(thinned) <= 27
    assert {curve[0], curve[994], curve[-1]} <= set(thinned)
    assert "alignment" not in entry.metrics
