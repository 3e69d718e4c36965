"""Sending the command being run to a cluster's head."""

import os
import shlex
import sys
from collections.abc import Mapping
from enum import Enum
from functools import partial
from pathlib import Path

import typer

from raysearch.cluster.job import TYPED

# On the head the destination is settled, and MLflow runs are made here, from the run folder that comes home.
ON_THE_HEAD = {"local": False, "cluster": None, "no_mlflow": True}


def run_remotely(cluster_file: Path, context: typer.Context, inputs: Mapping[str, Path], output: Path) -> int:
    """Run this command on the head, with the files of the parameters in `inputs`. Returns its exit status."""
    # These import Ray, which a run on this machine must not do yet.
    from raysearch.cluster.head import Head
    from raysearch.cluster.remote_run import Command, run_on_head

    command = Command(partial(arguments_of, context), inputs, output, command_line(), dry_run=context.params["dry_run"])
    return run_on_head(Head(cluster_file), command)


def command_line() -> str:
    """Return the command as the user typed it, also when it runs on a head."""
    return os.environ.get(TYPED) or shlex.join(["raysearch", *sys.argv[1:]])


def arguments_of(context: typer.Context, paths: Mapping[str, str]) -> list[str]:
    """Return Python's arguments for the command of `context`, with `paths` in place of those parameters."""
    values = context.params | ON_THE_HEAD | dict(paths)
    options, positionals = [], []
    for parameter in context.command.params:
        value = values.get(parameter.name or "")
        if value is None:
            continue
        if isinstance(value, bool):
            options += parameter.opts[:1] if value else parameter.secondary_opts[:1]
            continue
        each = value if isinstance(value, list | tuple) else [value]
        texts = [str(item.value if isinstance(item, Enum) else item) for item in each]
        if parameter.param_type_name == "argument":
            positionals += texts
        else:
            # Joined by "=", so that a column named "--help" stays a value.
            options += [f"{max(parameter.opts, key=len)}={text}" for text in texts]
    return ["-m", "raysearch", str(context.info_name), *options, *(["--", *positionals] if positionals else [])]
