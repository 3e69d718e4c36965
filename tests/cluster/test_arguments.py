from pathlib import Path

import pytest
import typer

from raysearch.cli.app import app
from raysearch.cli.remote import arguments_of

COMMANDS = typer.main.get_command(app).commands
TRAINING = [name for name, command in COMMANDS.items() if any(each.name == "cluster" for each in command.params)]


def parsed(name, arguments):
    return COMMANDS[name].make_context(name, list(arguments))


def reissued(context, paths):
    flag, module, name, *arguments = arguments_of(context, paths)
    assert (flag, module) == ("-m", "raysearch")
    return parsed(name, arguments).params


@pytest.mark.parametrize("name", TRAINING)
def test_every_training_command_means_the_same_on_the_head(name):
    required = [each for each in COMMANDS[name].params if each.required]
    given = ["x" if each.param_type_name == "argument" else f"{each.opts[0]}=x" for each in required]
    context = parsed(name, [*given, "--cluster=c.yaml", "--gpus-per-trial=0", "--dry-run", "-o", "mine"])
    assert reissued(context, {"output": "/job"}) == context.params | {
        "cluster": None,
        "no_mlflow": True,
        "output": Path("/job"),
    }


def test_names_that_look_like_options_stay_values():
    context = parsed("select", ["--ignore=--help", "--ignore=a=b c", "--id=", "--", "-t.csv"])
    params = reissued(context, {})
    assert (list(params["ignore"]), list(params["ids"]), params["table"]) == (["--help", "a=b c"], [""], Path("-t.csv"))
