"""Connects to a Ray cluster, or starts an embedded Ray that keeps to loopback."""

import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from raysearch.environment import environment, variables_restored
from raysearch.errors import RaysearchError
from raysearch.ray_internals import cluster_mode_off, core_with_own_random, stop_autoscaler, token_loader

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the whole working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Without it Ray listens on the machine's outside address, which it finds by dialling a public DNS server.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_WORKER_SETUP = {"RAY_preload_python_modules": "raysearch.tune.worker_setup"}
_SET_BY_RAY = ("RAY_CLIENT_MODE", "PYTHONBREAKPOINT")


@contextmanager
def ray_session(address: str | None) -> Iterator[bool]:
    """Connect to Ray, or with no address start it here, and yield whether it was started here.

    A Ray that this process already uses is used, and left running.
    """
    with _process_restored(), ExitStack() as stack:
        if is_new := "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
            stack.enter_context(environment(_ALWAYS))
            stack.enter_context(_embedded() if address is None else _connected(address))
        yield is_new and address is None


@contextmanager
def _process_restored() -> Iterator[None]:
    """Undo what Ray does to this process, and keep what the user's program changes meanwhile."""
    on_error, handlers = sys.excepthook, {number: signal.getsignal(number) for number in signal.valid_signals()}
    try:
        with variables_restored(_SET_BY_RAY):
            yield
    finally:
        if _is_from_ray(sys.excepthook):
            sys.excepthook = on_error
        for number, handler in handlers.items():
            if handler is not None and _is_from_ray(signal.getsignal(number)) and _on_main_thread():
                signal.signal(number, handler)


def _is_from_ray(handler: Any) -> bool:
    return str(getattr(handler, "__module__", "")).startswith("ray.")


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def on_loopback() -> Iterator[dict[str, str]]:
    """Keep a Ray that starts in here from the network. Yields the variables to set while its processes start."""
    with environment(_LOOPBACK_ONLY), tempfile.TemporaryDirectory() as home, _token() as token:
        # Ray asks cloud metadata addresses where it runs, unless this file is in its home.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with cluster_mode_off():
            homes = {"HOME": home, "USERPROFILE": home}  # the second is Windows'
            yield _ALWAYS | homes | {"PYTHONUSERBASE": site.getuserbase(), "RAY_AUTH_TOKEN": token}


@contextmanager
def _embedded() -> Iterator[None]:
    with on_loopback() as settings, core_with_own_random(), ExitStack() as stack:
        import joblib
        import ray
        import torch

        stack.callback(ray.shutdown)
        # Unlike Ray, joblib counts only the cores that this process may use.
        devices: dict[str, Any] = {"num_cpus": joblib.cpu_count(), "num_gpus": torch.cuda.device_count()}
        # Workers load raysearch before Ray hands them this process's path, and must not find another copy.
        settings["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        try:
            with environment(settings | _WORKER_SETUP):
                ray.init(address="local", include_dashboard=False, logging_level=logging.WARNING, **devices)
        except Exception as error:
            raise RaysearchError(
                f"Ray cannot start on this machine: {str(error).strip().rstrip('.')}. It keeps its files in the "
                "temporary folder; RAY_TMPDIR names another, which needs free space and a short path."
            ) from error
        stop_autoscaler()
        yield


@contextmanager
def _token() -> Iterator[str]:
    """Yield the user's Ray authentication token, or a new one.

    Ray's processes cannot find it themselves in a temporary home.
    """
    tokens = token_loader()
    with ExitStack() as stack:
        if not tokens.has_token(ignore_auth_mode=True):
            # Or this process would offer the token to a later Ray, which has never heard of it.
            stack.callback(tokens.reset_cache)
            stack.enter_context(environment({"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
        yield tokens.get_raw_token(ignore_auth_mode=True)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray

    with core_with_own_random():
        try:
            ray.init(address=address, logging_level=logging.WARNING)
        except ray.exceptions.AuthenticationError as error:
            raise RaysearchError(
                f"the Ray cluster at {address} needs its token. Put it in RAY_AUTH_TOKEN or ~/.ray/auth_token, or set "
                "RAY_AUTH_MODE=disabled if the cluster has none, or pass --local."
            ) from error
        except ConnectionError as error:
            raise RaysearchError(f"the Ray cluster at {address} does not answer. Start it, or pass --local.") from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """Send standard output and error to a file, by descriptor, since Ray also writes from C++."""
    streams = {1: sys.stdout, 2: sys.stderr}
    originals = {descriptor: os.dup(descriptor) for descriptor in streams}
    with log.open("ab") as file:
        for descriptor, stream in streams.items():
            stream.flush()
            os.dup2(file.fileno(), descriptor)
    try:
        with ExitStack() as stack:
            if sys.platform == "win32":
                # Its console streams fail once their descriptors point at a file.
                text = stack.enter_context(log.open("a", encoding="utf-8"))
                stack.enter_context(redirect_stdout(text))
                stack.enter_context(redirect_stderr(text))
            yield
    finally:
        for descriptor, stream in streams.items():
            with suppress(OSError):  # the log's disk may be full
                stream.flush()
            os.dup2(originals[descriptor], descriptor)
            os.close(originals[descriptor])
