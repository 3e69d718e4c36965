"""What a user could run instead of the paper's method: raysearch's fused default, and extra trees."""

from dataclasses import replace

import torch
from torch import Tensor

from raysearch.encoder.fusion import Fusion
from raysearch.encoder.rank_scaling import RankScaler
from raysearch.encoder.saved import SavedModel
from raysearch.prediction.finetuning import Labelled
from raysearch.prediction.rivals import extra_trees
from raysearch.pretraining.candidates import Precision
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.search.spaces import load_space
from raysearch.studies.probes import fit_probes

# As many as `select` fits its ranks and its projection on.
_FUSION_ROWS = 8_192


def extra_trees_accuracy(training: Labelled, test: Labelled) -> float:
    classes, codes = training.labels.cpu().unique(return_inverse=True)
    probabilities = extra_trees(training.rows.cpu().numpy(), codes.numpy(), test.rows.cpu().numpy(), len(classes))
    return (classes[torch.from_numpy(probabilities).argmax(1)] == test.labels.cpu()).double().mean().item()


def fused_default_metrics(
    rows: DeviceMatrix, training: Labelled, test: Labelled, *, seed: int, precision: Precision, max_steps: int | None
) -> dict[str, float]:
    """Pretrain and fuse the `default` space without labels, then test logistic regression on its embedding."""
    sample = rows.train[:_FUSION_ROWS].cpu()
    scaler = RankScaler.fit(sample, rows.numeric.cpu())

    def scaled(part: Tensor) -> Tensor:
        return scaler.scale(part.cpu()).to(part.device)

    scaled_rows = replace(rows, train=scaled(rows.train[:]), validation=scaled(rows.validation[:]))
    candidates, members, steps = load_space("default").replace(precision=precision).candidates, [], 0
    for candidate in candidates:
        weights, (outcome,) = pretrain([candidate], scaled_rows, seed, max_steps)
        steps += outcome.steps
        if outcome.status == "ok":
            model = SavedModel(candidate, {name: tensor.cpu() for name, tensor in weights.items()})
            members.append(model.as_function(rows.source.cpu().numpy()))
    metrics: dict[str, float] = {"default_models": len(candidates), "default_steps": steps}
    if members:
        with torch.no_grad():
            fusion = Fusion.fit(scaler, members, sample, RandomStream(seed))
            known, new = (fusion(members, part.rows.cpu())[None].to(part.rows.device) for part in (training, test))
        # The embedding's scale is made for this penalty.
        probe = fit_probes(known, training.labels, standardise=False)
        (metrics["default_accuracy"],) = probe.accuracy(new, test.labels)
    return metrics
