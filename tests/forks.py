"""Real processes that cost little: each is forked from one server, which has imported the package once."""

import gc
import multiprocessing
import os
import socket
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["cosd_hf.labeling.predict", "cosd_hf.training.cosd.run", "cosd_hf.training.dan.run", "helpers"]
)
GLOO = {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"} | (
    {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _call(env, function, arguments, options):
    gc.freeze()  # As in conftest.py.
    os.environ.update(env)
    sys.exit(function(*arguments, **options))


def _exit_codes(envs, function, arguments, options):
    children = [_context.Process(target=_call, args=(env, function, arguments, options)) for env in envs]
    for child in children:
        child.start()
    for child in children:
        child.join(300)
        child.terminate()  # If it hangs.
    return [child.exitcode for child in children]


def exit_code_of(function, *arguments, **options):
    return _exit_codes([{}], function, arguments, options)[0]


def on_two_ranks(function, *arguments, **options):
    """Two CPU processes over gloo, on loopback, with the variables that a launcher sets."""
    shared = {
        **GLOO,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    envs = [{**shared, "RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    assert _exit_codes(envs, function, arguments, options) == [0, 0]
