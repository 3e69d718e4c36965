"""Training steps a second, counted for each model, without validation. On a CPU everything has one thread."""

import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, cycle

import torch

from benchmarks.speed import baselines, ceilings, samples
from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import Contender, against_target, rates
from raysearch.pretraining import graphs
from raysearch.pretraining.acceleration import tensor_cores
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import own_stream
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.optimiser import PackAdam
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.schedule import steps_per_epoch
from raysearch.pretraining.stepper import Stepper
from raysearch.search.devices import claim_device
from raysearch.search.placement import CPU_PACK, GPU_PACK

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def contrastive(setting: Setting) -> None:
    """Contrastive steps against a plain loop (A), a plain pack (C), the ceilings, and ts3l if it is installed."""
    rows, width = _rows(setting), setting.width
    pack = setting.candidates("paper-defaults", 2 if setting.tiny else GPU_PACK if setting.on_gpu else CPU_PACK)
    n_models = len(pack)
    contenders = {"memory traffic alone": ceilings.memory_traffic(rows.n_inputs, width, n_models, setting.device)}
    for name, dtype in PRECISIONS.items():
        rough = name == "bfloat16"
        contenders |= {
            f"A, {name}": _plain(baselines.Contrastive(rows.train, width, bfloat16=rough)),
            f"C, {name}": _plain(baselines.Contrastive(rows.train, width, n_models=n_models, bfloat16=rough), n_models),
            f"raysearch, {name}": _Ours([each.replace(precision=name) for each in pack], rows),
            f"products alone, {name}": ceilings.matrix_products(rows.n_inputs, width, n_models, dtype, setting.device),
        }
    contenders |= _compiled("raysearch, compiled", [each.replace(precision="bfloat16") for each in pack], rows, setting)
    if find_spec("ts3l"):
        from benchmarks.speed.ts3l_scarf import Ts3lScarf

        contenders["ts3l"] = _plain(Ts3lScarf(rows.train, width))

    with tensor_cores():
        rate = rates(contenders, f"Steps of one model, in packs of {n_models},", setting)
    for name in (name for name in rate if name.startswith("raysearch")):
        ours, precision = rate[name], "float32" if "float32" in name else "bfloat16"
        ratios = [f"{1e6 / ours:,.1f} microseconds"]
        ratios += [f"{ours / rate[f'{baseline}, {precision}']:.2f}x {baseline}" for baseline in "AC"]
        ratios += [f"{ours / rate[f'products alone, {precision}']:.0%} of the products' rate"]
        ratios += [f"{rate['memory traffic alone'] / ours:.1f}x the memory traffic's time"]
        target = "15 microseconds, 2x C" if setting.on_gpu else "1.4x A, 75% of the products' rate"
        against_target(f"A contrastive step, {name}", ", ".join(ratios), target)
    _report_fallbacks()


def stab(setting: Setting) -> None:
    """STab steps against per-row masks in plain PyTorch, all in float32."""
    rows, contenders = _rows(setting), {}
    contenders["per-row masks"] = _plain(baselines.Stab(rows.train, setting.width))
    # On a CPU a full pack with exact masks would take seconds a step.
    for mask, n_on_cpu in (("gaussian", CPU_PACK), ("dropconnect", 2)):
        n_models = 2 if setting.tiny else GPU_PACK if setting.on_gpu else n_on_cpu
        pack = setting.candidates("stab", n_models, mask=mask, precision="float32")
        contenders[mask] = _Ours(pack, rows)
        contenders |= _compiled(f"{mask}, compiled", pack, rows, setting)

    with tensor_cores():
        rate = rates(contenders, "STab steps of one model", setting, turns=3)
    plain = rate.pop("per-row masks")
    for name, ours in rate.items():
        target = "50x" if "gaussian" in name else "10x" if setting.on_gpu else "none on a CPU"
        against_target(f"STab steps, {name}", f"{ours / plain:.1f}x per-row masks", target)
    _report_fallbacks()


def _rows(setting: Setting) -> DeviceMatrix:
    """The process is set up as a trial's is, for the baselines too. All batches are full."""
    rows = DeviceMatrix.from_matrix(samples.matrix(setting.tiny), claim_device(1.0 if setting.on_gpu else 0.0))
    return replace(rows, train=rows.train[: len(rows.train) // baselines.BATCH_SIZE * baselines.BATCH_SIZE])


def _plain(learner: baselines.Learner, n_models: int = 1) -> Contender:
    batches = cycle(learner.batches())

    def step() -> int:
        learner.step(next(batches))
        return n_models

    return step


class _Ours:
    """The trainer's own stepper, a few steps at a time."""

    def __init__(self, pack: Sequence[Candidate], rows: DeviceMatrix) -> None:
        method = METHODS[pack[0].method](pack, rows, RandomStream(0))
        # So short a schedule leaves compiling to the candidate's own field.
        schedule = replace(method.schedule(1), patience=None)
        self._stepper = Stepper(method, PackAdam(method.initial_weights(), 1e-3), schedule, RandomStream(0))
        self._device, self._epochs = rows.train.device, count(0, steps_per_epoch(method.n_rows, schedule.batch_size))
        # Exact masks take too long for an epoch at a time. Four steps include the capture.
        on_gpu = 30 if schedule.relative_cost < 10 else 4
        self._n_steps = min(len(rows.train) // schedule.batch_size, on_gpu if rows.train.is_cuda else 2)

    def losses(self) -> torch.Tensor:
        """Read them back, as the trainer does. Or a turn would queue many seconds of replays."""
        with own_stream(self._device):
            return self._stepper.run_epoch(next(self._epochs), self._n_steps)[:, :-1].cpu()

    def __call__(self) -> int:
        return self.losses().numel()


def _compiled(name: str, pack: Sequence[Candidate], rows: DeviceMatrix, setting: Setting) -> dict[str, Contender]:
    """Return the compiled contender, or none if it is not asked for, fails or gives other losses."""
    if not setting.compiled:
        return {}
    ours, started = _Ours([each.replace(compiled=True) for each in pack], rows), time.perf_counter()
    try:
        losses = ours.losses()[:, :4]
        seconds = time.perf_counter() - started
        torch.testing.assert_close(losses, _Ours(pack, rows).losses()[:, :4], atol=0.02, rtol=0)
    except Exception as error:
        against_target(name, f"FAILED with {error!r:.500}", "the losses of a pack that is not compiled")
        return {}
    print(f"{name}: compiled in {seconds:.0f} s, with the same losses", flush=True)
    return {name: ours}


def _report_fallbacks() -> None:
    for message in graphs.failures.values():
        against_target("Graphs", f"FAILED: {message}", "every step is replayed")
