import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from raysearch.cli.app import app as program
from raysearch.cli.remote import arguments_of
from raysearch.cli.tables import embed, inspect
from raysearch.runs.manifest import Manifest
from raysearch.tables.files.reading_options import ReadingOptions
from tests.tables.samples import people
from tests.workflows.test_embed import save_untrained

app = typer.Typer()
app.command()(inspect)
app.command()(embed)
COMMANDS = typer.main.get_command(program).commands


def parameters(command):
    return {parameter.name for parameter in command.params}


def test_inspect_shows_every_decision_as_plain_text(tmp_path):
    people().rename(columns={"age": "[/bold]age"}).assign(label=1).to_csv(tmp_path / "t.csv", index=False)
    result = CliRunner().invoke(app, ["inspect", str(tmp_path / "t.csv"), "--id", "id", "--ignore", "score"])
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert lines[1:3] == ["id id", "[/bold]age numeric 0 18 to 78"]
    assert "score left out named in --ignore" in lines
    assert lines[-1] == "Left out 'label': named like a label (--use trains on it)."


def test_embed_says_what_it_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_untrained(tmp_path / "run", people())
    people().to_csv("t.csv", index=False)
    assert CliRunner().invoke(app, ["embed", "run", "t.csv", "-o", "z.csv"]).output == "Wrote 40 rows to z.csv.\n"
    assert pd.read_csv("z.csv").shape == (40, 9)


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if "table" in parameters(command)])
def test_every_command_that_reads_a_table_has_the_reading_options(name):
    assert {"sep", "encoding", "sheet", "header", "transpose"} <= parameters(COMMANDS[name])


def test_reading_options_reach_a_clusters_head():
    typed = ["--sep=\t", "--encoding=cp1251", "--sheet=Q 2", "--header=none", "--transpose"]
    assert set(typed) <= set(arguments_of(COMMANDS["select"].make_context("select", ["t.csv", *typed]), {}))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_untrained(tmp_path / "run", people())
    return lambda *arguments: CliRunner().invoke(app, ["embed", "run", *arguments])


def test_embed_replaces_a_table_only_when_forced(run):
    people().to_csv("t.csv", index=False)
    people().to_csv("kept.csv", index=False)
    assert "--force" in str(run("t.csv", "-o", "kept.csv").exception)
    assert "income" in pd.read_csv("kept.csv")
    assert run("t.csv", "-o", "kept.csv", "--force").exit_code == 0
    assert "z0" in pd.read_csv("kept.csv")


def test_whole_number_ids_join_with_the_table(run):
    people().assign(id=range(100, 140)).to_csv("t.csv", index=False)
    run("t.csv", "-o", "z.parquet")
    assert len(pd.read_csv("t.csv").merge(pd.read_parquet("z.parquet"), on="id")) == 40


def test_the_options_of_select_carry_over_to_its_own_table_alone(run, monkeypatch):
    warned = []
    monkeypatch.setattr("raysearch.cli.files.logger.warning", lambda text, *values: warned.append(text % values))
    details = {"reading": ReadingOptions(sheet="second").given()}
    manifest = Manifest(command="select", tables={"t.xlsx": ""}, settings={}, scope={}, details=details)
    Path("run/run.json").write_text(manifest.model_dump_json())
    with pd.ExcelWriter("t.xlsx") as book:
        people()[:35].to_excel(book, sheet_name="first", index=False)
        people().to_excel(book, sheet_name="second", index=False)
    assert "Wrote 40 rows" in run("t.xlsx", "-o", "z.csv").output
    assert "Wrote 35 rows" in run("t.xlsx", "-o", "z.csv", "--sheet", "first").output
    assert not warned
    Path("t.xlsx").rename("other.xlsx")
    assert "Wrote 35 rows" in run("other.xlsx", "-o", "z.csv").output
    assert "--sheet second" in warned[0]


def test_output_redirected_on_windows_survives_a_name_that_its_code_page_lacks(tmp_path):
    people().rename(columns={"age": "年齢"}).to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "raysearch", "inspect", tmp_path / "t.csv"]
    assert b"??" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
