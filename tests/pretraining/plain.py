"""One model at a time with torch.nn modules, to check the packed code against."""

import torch
import torch.nn.functional as F
from torch import nn

from raysearch.pretraining.schedule import steps_per_epoch
from raysearch.pretraining.stepper import epoch_order

_NORM_PARTS = {"scale": "weight", "shift": "bias", "running_mean": "running_mean", "running_var": "running_var"}


def plain_network(weights, name, model, *, linear_output):
    n_layers = sum(key.startswith(name) and key.endswith(".weight") for key in weights)
    layers = []
    for layer in range(n_layers):
        own = {key.split(".")[2]: value[model] for key, value in weights.items() if key.startswith(f"{name}.{layer}.")}
        linear = nn.Linear(*own["weight"].shape, dtype=own["weight"].dtype)
        linear.load_state_dict({"weight": own["weight"].T, "bias": own["bias"][0]})
        layers.append(linear)
        if "scale" in own:
            norm = nn.BatchNorm1d(linear.out_features, dtype=own["weight"].dtype)
            norm.load_state_dict({theirs: own[ours] for ours, theirs in _NORM_PARTS.items()}, strict=False)
            layers.append(norm)
        if layer < n_layers - 1 or not linear_output:
            layers.append(nn.ReLU())
    return nn.Sequential(*layers)


def plain_steps(method, schedule):
    """Each step's rows and draws."""
    per_epoch = steps_per_epoch(method.n_rows, schedule.batch_size)
    for step in range(schedule.max_steps):
        order = torch.from_numpy(epoch_order(method.n_rows, method.random_stream, step - step % per_epoch))
        yield order.split(schedule.batch_size)[step % per_epoch], method.random_stream.of("step").at(torch.tensor(step))


def plain_info_nce(anchor, positive, temperature):
    views = torch.cat([anchor, positive])
    logits = F.cosine_similarity(views[:, None], views[None], dim=-1) / temperature
    partners = (torch.arange(len(views)) + len(anchor)) % len(views)
    return F.cross_entropy(logits.masked_fill(torch.eye(len(views), dtype=torch.bool), -torch.inf), partners)


def assert_same_network(first, second):
    states = [{k: v for k, v in each.state_dict().items() if "num_batches" not in k} for each in (first, second)]
    torch.testing.assert_close(*states, atol=1e-8, rtol=1e-7)
