"""`select`: one search on the user's table, which ends in a saved encoder and a report."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.errors import InputError, RaysearchError
from raysearch.reporting.report import write_report
from raysearch.runs.fingerprints import save_fingerprints
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Record, Selection
from raysearch.runs.table_summary import summarise_table
from raysearch.search.executor import InProcess
from raysearch.tune.running import Compute
from raysearch.workflows.plan import run_plan
from raysearch.workflows.select_plan import SelectPlan

logger = logging.getLogger(__name__)


def select(
    plan: SelectPlan,
    folder: RunFolder,
    compute: Compute | InProcess,
    on_progress: Callable[[int], None],
    *,
    mlflow: bool = True,
    report: bool = True,
) -> tuple[Selection, list[Record]]:
    """Run the search, save the encoder and the report, and return the selection and the picked models."""
    if plan.within_budget:
        rule = plan.within_budget(folder.path / "budget.json")
        plan = replace(plan, searches=[replace(plan.searches[0], rule=rule)])
    with run_plan(plan, folder, compute, on_progress, mlflow=mlflow) as (selection,):
        records = {model.key: record for model, record in folder.journal.latest().items()}
        unusable = [records[key] for key in selection.tried if records[key].outcome.status != "ok"]
        if not selection.picks:
            if report:
                write_report(folder)
            raise RaysearchError(f"no model can be picked: {_tally(unusable)}. {_remedies(unusable, folder)}")
        if unusable:
            logger.warning("Some models cannot be picked: %s. %s", _tally(unusable), _remedies(unusable, folder))
        models = [SavedModel.load(pick, folder.weights_path(pick.key)) for pick in selection.picks]
        encoder = _unchanged_encoder(plan, selection, folder) or encoder_from(plan, models)
        if encoder.options is not None:  # one of format 1 stays as it is
            replace(encoder, options=plan.options).save(folder.path)
        describe_table(plan, encoder, folder)
        if report:
            write_report(folder)
    return selection, [records[pick.key] for pick in selection.picks]


def encoder_from(plan: SelectPlan, models: Sequence[SavedModel]) -> SavedEncoder:
    """Build the encoder from trained models, with the plan's options."""
    return plan.table.encoder(models, plan.options)


def _unchanged_encoder(plan: SelectPlan, selection: Selection, folder: RunFolder) -> SavedEncoder | None:
    """Return the folder's encoder if the picks are the same. Fusing them again could round differently."""
    try:
        saved = SavedEncoder.load(folder.path)
    except InputError:
        return None
    same = saved.preprocessor == plan.preprocessor and {each.candidate for each in saved.models} == set(selection.picks)
    return saved if same else None


def describe_table(plan: SelectPlan, encoder: SavedEncoder, folder: RunFolder) -> None:
    """Save the table's summary for the report, and its rows' hashes for `evaluate`."""
    n_training, n_validation = len(plan.matrix.train), len(plan.matrix.validation)
    summarise_table(plan.columns.columns, encoder, plan.sample, n_training, n_validation).save(folder.path)
    save_fingerprints(folder.path, plan.table.fingerprints)


def _tally(records: list[Record]) -> str:
    counts = Counter(record.outcome.status for record in records)
    examples = {record.outcome.status: record for record in reversed(records)}
    return "; ".join(
        f"{count} {status} ({examples[status].candidate.label}: {examples[status].outcome.reason})"
        for status, count in counts.items()
    )


def _remedies(records: list[Record], folder: RunFolder) -> str:
    remedies = {
        "diverged": "A lower learning_rate or a higher temperature helps against divergence.",
        "collapsed": "batch_norm, milder rates or a lower temperature help against collapse.",
        "failed": f"The same command tries failed models again; {folder.ray_log} has their errors.",
    }
    return " ".join(remedies[status] for status in dict.fromkeys(record.outcome.status for record in records))
