"""`cosd serve`."""

import logging
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Any

from ..loading import ModelSource, load_pipeline
from ..models.errors import StanceError
from .batching import Batcher

logger = logging.getLogger(__name__)
HOST, PORT = "127.0.0.1", 7860


def serve(model: ModelSource = None, *, host: str = HOST, port: int = PORT, exact: bool = False) -> None:
    """Serve a page and `POST /predict` until Ctrl-C. It needs the extra `serve`.

    ```python
    cosd_hf.serve("fast", port=8000)
    ```

    Args:
        model: A name, a folder, a model or a pipeline; the default general model if `None`.
        host: `"0.0.0.0"` lets in all who can reach this computer, without a password.
        port: 0 takes a free one.
    """
    with suppress(KeyboardInterrupt), running(model, host=host, port=port, exact=exact) as url:
        print(f"Serving on {url}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(3600)


@contextmanager
def running(model: ModelSource = None, *, host: str = HOST, port: int = PORT, exact: bool = False) -> Iterator[str]:
    """The address of a server that is ready, and that runs in a thread until the end of `with`."""
    if not all(map(find_spec, ("gradio", "fastapi", "uvicorn"))):
        raise StanceError("Serving needs the extra 'serve'. Add it with: pip install 'gradio<7' fastapi uvicorn")
    from .app import application

    with _listen(host, port) as listener:  # First, as loading takes long.
        address, port = listener.getsockname()[:2]
        name, names = f"[{address}]" if ":" in address else address, ["*"]
        if ip_address(address).is_loopback:  # Any other name would be that of a site which points at this computer.
            names = ["localhost", "127.0.0.1", "[::1]", name, host]
        else:
            logger.warning(f"There is no password: all who can reach port {port} of this computer can use the model.")
        batcher = Batcher(load_pipeline(model, exact=exact))
        with application(batcher, names) as app, _in_a_thread(app, listener), closing(batcher):
            yield f"http://{name}:{port}"  # The jobs end first, as the server would wait for them.


@contextmanager
def _in_a_thread(app: Any, listener: socket.socket) -> Iterator[None]:
    import uvicorn

    def before_the_stop(_: logging.LogRecord) -> bool:
        return not server.should_exit  # Then each open page's connection is cut, which is no error.

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
    with ExitStack() as at_end:
        (errors := logging.getLogger("uvicorn.error")).addFilter(before_the_stop)
        at_end.callback(errors.removeFilter, before_the_stop)
        run = at_end.enter_context(ThreadPoolExecutor(1)).submit(server.run, [listener])
        at_end.callback(setattr, server, "should_exit", True)
        while not server.started:
            with suppress(TimeoutError):
                run.result(0.02)  # Raises if it could not start.
        yield


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # To a socket, that means every address.
        raise StanceError("--host is empty. Leave it out, or name an address such as 0.0.0.0.")
    if not 0 <= port <= 65535:
        raise StanceError(f"--port: {port} is not a port. Use a number from 0 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StanceError(f"Cannot listen there: {error.strerror}. Choose another --port or --host.") from None
