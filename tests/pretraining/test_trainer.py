from dataclasses import dataclass, replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from raysearch.pretraining.augmentations import AUGMENTATIONS
from raysearch.pretraining.masks import draw_noise, kept_weights
from raysearch.pretraining.methods.contrastive import PAPER_RATES, Contrastive, ContrastiveCandidate
from raysearch.pretraining.methods.stab import Stab, StabCandidate
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.schedule import Schedule
from raysearch.pretraining.trainer import train
from tests.pretraining.plain import assert_same_network, plain_info_nce, plain_network, plain_steps
from tests.samples import tumour_rows

SMALL = {"width": 16, "batch_size": 32}
SCHEDULE = Schedule(max_steps=7, patience=None, batch_size=32, learning_rate=1e-3, precision="float32")


def check_against_plain_training(method, plain_loss):
    initial = method.initial_weights()
    packed, histories = train(method, initial, SCHEDULE, method.random_stream)
    for model, candidate in enumerate(method.candidates):
        encoder = plain_network(initial, "encoder", model, linear_output=False)
        head = plain_network(initial, "head", model, linear_output=True)
        optimiser, losses = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=1e-3), []
        for batch_rows, random_stream in plain_steps(method, SCHEDULE):
            loss = plain_loss(candidate, encoder, head, batch_rows, random_stream)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        assert histories[model].losses == pytest.approx(losses, rel=1e-8)
        assert_same_network(plain_network(packed, "encoder", model, linear_output=False), encoder)
        assert_same_network(plain_network(packed, "head", model, linear_output=True), head)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_each_contrastive_model_of_a_pack_equals_plain_torch(batch_norm):
    rows, shape = tumour_rows(torch.float64), SMALL | {"batch_norm": batch_norm}
    candidates = [
        ContrastiveCandidate(augmentations=(name,), corruption_rate=(0.2 + place / 10,), **shape)
        for place, name in enumerate(AUGMENTATIONS)
    ] + [ContrastiveCandidate(augmentations=("JM", "GN"), corruption_rate=PAPER_RATES, temperature=0.2, **shape)]

    def loss(candidate, encoder, head, batch_rows, random_stream):
        batch = rows.train[batch_rows]
        positives = Contrastive([candidate], rows, RandomStream(3)).positives(batch, random_stream, batch_rows)[0]
        return plain_info_nce(*head(encoder(torch.cat([batch, positives]))).chunk(2), candidate.temperature)

    check_against_plain_training(Contrastive(candidates, rows, RandomStream(3)), loss)


def masked_layer(mask, linear, x, drop, random_stream):
    noise = draw_noise(mask, len(x), linear.in_features, linear.out_features, random_stream)
    if mask == "dropconnect":
        (kept,) = kept_weights(noise, linear.in_features, torch.tensor([drop], dtype=x.dtype))
        masked = (row @ (own * linear.weight.T) for row, own in zip(x, kept, strict=True))
        return torch.stack(list(masked)) / (1 - drop) + linear.bias
    if mask == "dropout":
        return linear(x * (noise >= drop) / (1 - drop))
    return linear(x) + (drop / (1 - drop) * F.linear(x * x, linear.weight**2)).sqrt() * noise


@pytest.mark.parametrize("mask", ["dropconnect", "gaussian", "dropout"])
def test_each_stab_model_of_a_pack_equals_plain_torch(mask):
    rows = tumour_rows(torch.float64)
    rates = [((0.05,), (0.2,)), ((0.1, 0.2, 0.3, 0.4), (0.3,))]

    def view(candidate, encoder, x, number, random_stream):
        layer, drops = 0, candidate.drop_rates[number] * 4
        for module in encoder:
            if isinstance(module, nn.Linear):
                x, layer = masked_layer(mask, module, x, drops[layer], random_stream.of(4 * number + layer)), layer + 1
            else:
                x = module(x)
        return x

    def loss(candidate, encoder, head, batch_rows, random_stream):
        z1, z2 = (view(candidate, encoder, rows.train[batch_rows], number, random_stream) for number in (0, 1))
        return -(F.cosine_similarity(head(z1), z2.detach()) + F.cosine_similarity(head(z2), z1.detach())).mean() / 2

    candidates = [StabCandidate(drop_rates=each, mask=mask, **SMALL) for each in rates]
    check_against_plain_training(Stab(candidates, rows, RandomStream(3)), loss)


@dataclass
class Scripted:
    """One step an epoch raises each weight by the learning rate; validation is best at a given weight."""

    best: torch.Tensor
    broken_after: torch.Tensor
    sizes: list
    n_rows = 2

    def batch(self, batch_rows, random_stream):
        return random_stream.step

    def loss(self, weights, step):
        self.sizes.append(len(weights["w"]))
        return -weights["w"] * torch.where(step >= self.broken_after, torch.nan, 1.0)

    def validation_loss(self, weights):
        return (weights["w"] - self.best).abs()

    def of_models(self, positions):
        return Scripted(self.best[positions], self.broken_after[positions], self.sizes)


def test_each_model_stops_on_its_own_keeps_its_best_weights_and_leaves_the_pack():
    objective = Scripted(torch.tensor([5.0, 2, 99, 99]), torch.tensor([99, 99, 2, 99]), [])
    schedule = replace(SCHEDULE, max_steps=9, patience=2, learning_rate=1.0)
    kept, histories = train(objective, {"w": torch.zeros(4)}, schedule, RandomStream(0))
    assert kept["w"].tolist() == pytest.approx([5, 2, 2, 9], abs=1e-4)
    assert [(len(each.losses), each.kept_step, each.diverged) for each in histories] == [
        (7, 5, False),
        (4, 2, False),
        (3, 2, True),
        (9, 9, False),
    ]
    assert objective.sizes == [4, 4, 4, 3, 2, 2, 2, 1, 1]


@pytest.mark.parametrize(("n_rows", "sizes"), [(70, [32, 32, 6]), (65, [32, 32]), (20, [20])])
def test_epochs_shuffle_afresh_and_leave_out_a_last_batch_of_one(n_rows, sizes):
    objective, batches = Scripted(torch.zeros(1), torch.tensor([99]), []), []
    objective.n_rows, objective.batch = (
        n_rows,
        lambda rows, random_stream: batches.append((int(random_stream.step), rows)) or 0,
    )
    train(objective, {"w": torch.zeros(1)}, SCHEDULE, RandomStream(0))
    steps, rows = zip(*batches, strict=True)
    assert [len(each) for each in rows] == (7 * sizes)[:7]
    assert len(torch.cat(rows[: len(sizes)]).unique()) == sum(sizes)
    assert not torch.equal(rows[0], rows[len(sizes)])
    assert steps == tuple(range(7))
