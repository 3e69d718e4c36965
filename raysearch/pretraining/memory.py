"""An upper estimate of the memory that a pack's tensors take."""

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.ft_transformer import CHUNK_FLOATS, FtTransformer
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.methods.contrastive import VALIDATION_POSITIVES
from raysearch.tables.compact_rows import CompactRows
from raysearch.tables.matrix import Matrix

# Initial, current and best weights, gradients, Adam's two moments, and two copies of three to check a graph.
_WEIGHT_COPIES = 12
# For each layer of a batch: what the backward pass keeps, under a mask and batch norm.
_ACTIVATION_COPIES = 8
# Scoring holds the validation embeddings, twice in double precision.
_EMBEDDING_COPIES = 10
# Uniformity holds about five blocks, each with the distances from 256 rows to every validation row.
_DISTANCES_A_ROW = 5 * 256


def table_bytes(matrix: Matrix) -> int:
    """Estimate the memory that all models of a pack share.

    It holds the table, a study's test rows, the validation rows' random numbers, and DropConnect's masks.
    """
    return 2 * matrix.train.nbytes + 10 * matrix.validation.nbytes + 2**28


def model_bytes(candidate: Candidate, matrix: Matrix) -> int:
    n_validation, n_inputs = matrix.validation.shape
    width, n_layers, n_views = candidate.width, candidate.depth + 2, 2 * candidate.batch_size
    weights = (n_inputs + (n_layers - 1) * width) * width
    step = n_views * (2 * n_inputs + _ACTIVATION_COPIES * n_layers * width + 4 * n_views)
    validation = n_validation * (_EMBEDDING_COPIES * width + _DISTANCES_A_ROW)
    if METHODS[candidate.method].limits(candidate, len(matrix.train))[1] is not None:
        # A GPU takes the loss of all positives of a batch at once.
        step = max(step, VALIDATION_POSITIVES * n_views * (4 * width + 3 * n_views))
        # The static positives are copied once when the pack shrinks.
        n_kept = candidate.batch_size if isinstance(matrix.validation, CompactRows) else n_validation
        validation += n_kept * 2 * VALIDATION_POSITIVES * n_inputs
    more_weights, more_step = METHODS[candidate.method].extra_floats(candidate, n_inputs)
    if isinstance(encoder := encoder_of(candidate, n_inputs, matrix.source), FtTransformer):
        # A block has eight matrices of about width x width, and each input has two vectors.
        more_weights += (8 * candidate.depth * width + n_inputs) * width
        # A study's test rows are twice its validation rows.
        row = encoder.floats_a_row(int(matrix.source.max()) + 1)
        more_step += max(row, min(CHUNK_FLOATS, row * max(VALIDATION_POSITIVES * n_views, 2 * n_validation)))
    return 4 * (_WEIGHT_COPIES * (weights + more_weights) + step + more_step + validation)
