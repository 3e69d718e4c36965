"""Folders as `select` leaves them, made without Ray: the scores are made up and the encoder is untrained."""

from raysearch.encoder.saved import SavedEncoder
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.pretraining.random_streams import RandomStream
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Record, Selection
from raysearch.search.spaces import load_space
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select import describe_table
from raysearch.workflows.select_plan import plan_select

CURVE = ((10, 3.0), (20, 2.0), (30, 1.5))


def contrastive(augmentation, **settings):
    return ContrastiveCandidate(augmentations=(augmentation,), corruption_rate=(0.2,), **settings)


def scored(candidate, uniformity=2.0, shared_alignment=-0.4, status="ok", steps=30, validation=CURVE):
    scores = Scores(uniformity, -0.25, shared_alignment, 12.0)
    return Record("table", 0, candidate, Outcome(status, "", scores, steps, steps, CURVE, validation))


def selected(path, frame, records=None, *, n_picks=1, name="table", command_line=None, width=16, **choices):
    """The first `n_picks` records are the picks."""
    records = records or [scored(contrastive("MR"))]
    plan = plan_select(frame, name, ColumnChoices(**choices), load_space("paper"), command_line=command_line)
    candidate = ControlCandidate(width=width, depth=1)
    weights = encoder_of(candidate, len(plan.preprocessor.source)).initial_weights(RandomStream(0))
    encoder = SavedEncoder.of_model(plan.preprocessor, candidate, weights)
    picks, tried = tuple(each.candidate for each in records[:n_picks]), tuple(each.id.key for each in records)
    folder = RunFolder(path)
    with folder.claim(plan.manifest):
        folder.journal.append(records)
        folder.finish([Selection("balance", name, (0,), picks, ("It has the <best> ranks.",), tried)])
        encoder.save(path)
        describe_table(plan, encoder, folder)
    return folder
