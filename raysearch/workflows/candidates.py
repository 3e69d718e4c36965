"""Load any model that a `select` trained as an encoder of its own."""

import difflib
from dataclasses import replace
from pathlib import Path

from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.reporting.selection.search import FinishedSearch
from raysearch.runs.folder import MANIFEST, RunFolder

_MAX_LISTED = 12


def load_encoder(run: Path, candidate: str | None = None) -> SavedEncoder:
    """Load a folder's encoder, or the one network that `candidate` names, with the input scaling it was trained on.

    `candidate` is a model's name in the report, or its `label` or `key` in results.parquet. A folder from
    `TabularEncoder.save` holds only the picked models.
    """
    pick = SavedEncoder.load(run)
    if candidate is None:
        return pick
    if (run / MANIFEST).exists():
        model = _trained_model(RunFolder(run), candidate)
    else:
        saved = {model.candidate: model for model in pick.models}
        model = saved[_find(candidate, {each: each.label for each in saved}, f"{run}, which keeps only the pick,")]
    return replace(pick, models=(model,), fusion=None, rank_scaler=pick.input_scaler)


def _trained_model(folder: RunFolder, name: str) -> SavedModel:
    outcomes = {record.candidate: record.outcome for record in folder.journal.latest().values()}
    names = {model.record.candidate: model.name for model in FinishedSearch.read(folder).models}
    # After a space has grown, the results can hold models that the report no longer shows.
    names |= {each: each.key for each in outcomes if each not in names}
    found = _find(name, names, str(folder.path))
    if (outcome := outcomes[found]).status != "ok":
        raise InputError(f"the model {name!r} {outcome.status} ({outcome.reason}), so its weights were not kept.")
    return SavedModel.load(found, folder.weights_path(found.key))


def _find(name: str, names: dict[Candidate, str], where: str) -> Candidate:
    """Return the one candidate with this key or name, or else with this label."""
    found = [each for each, shown in names.items() if name in (each.key, shown)]
    found = found or [each for each in names if each.label == name]
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(f"{names[each]!r} (key {each.key})" for each in found[:_MAX_LISTED])
        raise InputError(f"{where} has {len(found)} models labelled {name!r}. Name one of them, such as {choices}.")
    close = difflib.get_close_matches(name, names.values(), n=_MAX_LISTED, cutoff=0)
    raise InputError(f"{where} has no model {name!r}. The closest names are {', '.join(map(repr, close))}.")
