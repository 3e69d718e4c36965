from raysearch.studies.analysis.verdicts import ClaimVerdict
from raysearch.studies.cc18.claims import claims_of
from raysearch.studies.cc18.headline import headline_of
from tests.studies.made_up import findings_of, grid, name_of, usual

TABLES = "abcdefgh"


def claim(claims, words):
    (found,) = [each for each in claims if words in each.text]
    return found


def test_claims_hold_on_scores_that_bear_them_out(tmp_path):
    def accuracy_follows_scores(table, seed, candidate):
        scores = usual(candidate)
        if candidate.method == "contrastive":
            return {"accuracy": 0.7 + 0.05 * scores["uniformity"] + 0.2 * scores["alignment"]}

    findings = findings_of(tmp_path, accuracy_follows_scores, tables=TABLES)
    claims = claims_of(findings)
    assert [each.text for each in claims if each.verdict is not ClaimVerdict.HELD] == [
        "DO's rank in uniformity depends most on the rate.",
        "GN's rank in alignment depends most on the rate.",
    ]
    assert claim(claims, "DO's rank").verdict is ClaimVerdict.UNTESTED
    assert headline_of(findings)[-1].startswith(
        "Of 13 claims in the paper, 11 held, 1 stayed within noise, 1 could not be tested."
    )


def test_claims_fail_on_scores_that_contradict_them(tmp_path):
    def upside_down(table, seed, candidate):
        gn_aligns = {"alignment": 0.0} if name_of(candidate) == "GN" else {}
        return {"accuracy": 1 - usual(candidate)["uniformity"] / 10, **gn_aligns}

    claims = claims_of(findings_of(tmp_path, upside_down, tables=TABLES))
    for words in (
        "than any single",
        "every corruption rate",
        "than Control",
        "other pair",
        "with uniformity",
        "MM gives",
    ):
        assert claim(claims, words).verdict is ClaimVerdict.REFUTED, words
    found = claim(claims, "MM gives")
    assert found.evidence == "MM takes place 2 of 3; it is ahead of GN on 0 of 8 tables and behind on 8."
    assert found.statistics.startswith("Its lead over GN in mean rank is -1.00 (95% interval")


def test_a_lead_on_five_tables_of_eight_is_within_noise(tmp_path):
    def control_wins_three(table, seed, candidate):
        return {"accuracy": 0.99} if candidate.method == "control" and table in "abc" else None

    found = claim(claims_of(findings_of(tmp_path, control_wins_three, tables=TABLES)), "than Control")
    assert found.verdict is ClaimVerdict.AGREES
    assert found.evidence == "The pair is ahead of Control on 5 of 8 tables and behind on 3."


def test_a_tie_is_not_told_as_a_first_place(tmp_path):
    claims = claims_of(findings_of(tmp_path, lambda *_: {"accuracy": 0.7}, tables=TABLES))
    assert claim(claims, "than Control").evidence == "The pair is level with Control on 8 of 8 tables."
    assert claim(claims, "than any single").evidence.startswith("The pair shares place 1 of 4; it is level with")
    assert claim(claims, "every corruption rate").evidence.startswith("The pair alone is first at 0 of 2 rates;")


def test_the_verdicts_that_change_with_the_reading_are_marked(tmp_path):
    claims = claims_of(findings_of(tmp_path, lambda *_: {}, tables=TABLES))
    assert all(claim(claims, text).changes_with_reading for text in ("taken together", "JM gives", "MM gives"))
    assert not any(claim(claims, text).changes_with_reading for text in ("than Control", "changes uniformity"))


def test_the_rank_that_moves_most_with_the_rate(tmp_path):
    def gn_fades(table, seed, candidate):
        return {"GN 0.2": {"alignment": 0.0}, "GN 0.4": {"alignment": -1.0}}.get(candidate.label)

    assert claim(claims_of(findings_of(tmp_path, gn_fades, tables=TABLES)), "GN's rank").verdict is ClaimVerdict.HELD


def test_many_splits_of_one_table_prove_nothing(tmp_path):
    claims = claims_of(findings_of(tmp_path, splits=8, space=grid(pairs=False)))
    assert {each.verdict for each in claims} == {ClaimVerdict.TOO_FEW, ClaimVerdict.UNTESTED}
    assert claim(claims, "other pair").verdict is ClaimVerdict.UNTESTED
