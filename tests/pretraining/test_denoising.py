"""VIME and SubTab, each against one model at a time in plain torch."""

from itertools import combinations

import pytest
import torch
import torch.nn.functional as F

from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.methods.subtab import SubtabCandidate
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.trainer import train
from tests.pretraining.plain import assert_same_network, plain_info_nce, plain_network, plain_steps
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_rows

# The sample table's inputs: eight numbers, then one-hot codes of three and of four categories.
COLUMNS = [*(slice(first, first + 1) for first in range(8)), slice(8, 11), slice(11, 15)]
SUBSETS = [slice(0, 7), slice(1, 8), slice(5, 12), slice(8, 15)]


def plain_vime(networks, clean, copies):
    (noisy,) = copies
    mask_logits, values = networks["head"](networks["encoder"](noisy)).split([10, 15], dim=1)
    changed = torch.stack([(noisy != clean)[:, column].any(1) for column in COLUMNS], dim=1)
    errors = [F.mse_loss(values[:, column], clean[:, column]) for column in COLUMNS[:8]]
    errors += [F.cross_entropy(values[:, column], clean[:, column].argmax(1)) for column in COLUMNS[8:]]
    return F.binary_cross_entropy(mask_logits.sigmoid(), changed.double()) + 2 * sum(errors) / 10


def plain_subtab(networks, clean, copies):
    encoded = [networks["encoder"](copy[:, subset]) for copy, subset in zip(copies, SUBSETS, strict=True)]
    rebuilding = [F.mse_loss(networks["decoder"](each), clean, reduction="sum") / len(clean) for each in encoded]
    agreement = [
        plain_info_nce(first, second, 0.1) + 0.5 * (2 - 2 * F.cosine_similarity(first, second)).mean()
        for first, second in combinations(map(networks["head"], encoded), 2)
    ]
    return sum(rebuilding) / 4 + sum(agreement) / 6


@pytest.mark.parametrize(
    ("name", "changes", "plain_loss"), [("vime", {}, plain_vime), ("subtab", {"distance_weight": 0.5}, plain_subtab)]
)
def test_a_pack_trains_as_plain_torch_does(name, changes, plain_loss):
    method = METHODS[name](
        [each.replace(**changes) for each in PACKS[name]], tumour_rows(torch.float64), RandomStream(0)
    )
    initial, schedule = method.initial_weights(), method.schedule(3)
    trained, histories = train(method, initial, schedule, method.random_stream)

    for model, history in enumerate(histories):
        parts = {key.split(".")[0] for key in initial}
        networks, packed = (
            torch.nn.ModuleDict(
                {part: plain_network(each, part, model, linear_output=part != "encoder") for part in parts}
            )
            for each in (initial, trained)
        )
        optimiser, losses = torch.optim.Adam(networks.parameters(), lr=1e-3), []
        for batch_rows, random_stream in plain_steps(method, schedule):
            clean, *copies = method.batch(batch_rows, random_stream)
            loss = plain_loss(networks, clean, [copy[model] for copy in copies])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        assert history.losses == pytest.approx(losses, rel=1e-9)
        assert_same_network(packed, networks)


def test_cells_are_swapped_at_each_models_rate_for_cells_of_their_own_column():
    rows = tumour_rows(n_train=400)
    clean, *copies = METHODS["subtab"](PACKS["subtab"], rows, RandomStream(0)).batch(
        torch.arange(400), RandomStream(0).on("cpu")
    )
    noisy = copies[0]
    assert (noisy != clean)[..., 1:6].double().mean((1, 2)).tolist() == pytest.approx([0.1, 0.5], abs=0.03)
    assert all(torch.isin(noisy[..., column], clean[:, column]).all() for column in COLUMNS)
    assert all((noisy[..., column].sum(-1) == 1).all() for column in COLUMNS[8:])
    assert not torch.equal(noisy, copies[1])


@pytest.mark.parametrize("training", [False, True])
def test_subtabs_embedding_is_the_mean_over_its_subsets(training):
    rows, encoder = tumour_rows(), encoder_of(PACKS["subtab"][0], 15)
    weights = encoder.initial_weights(RandomStream(0))
    plain = plain_network(weights, "encoder", 0, linear_output=False)
    mean = sum(plain(rows.train[:, subset]) for subset in SUBSETS) / 4
    torch.testing.assert_close(encoder(weights, rows.train, training=training)[0], mean)


@pytest.mark.parametrize(("n_subsets", "overlap"), [(2, 1.0), (4, 0.75), (7, 0.0)])
def test_subsets_are_of_one_size_and_leave_no_input_out(n_subsets, overlap):
    for n_inputs in range(1, 40):
        subsets = SubtabCandidate(n_subsets=n_subsets, overlap=overlap).mlp(n_inputs).subsets
        inputs = [range(n_inputs)[subset] for subset in subsets]
        assert len(inputs) == n_subsets and len(set(map(len, inputs))) == 1
        assert set().union(*inputs) == set(range(n_inputs))
