"""A Prefect server that ends with this process.

Prefect's own would start only once the flow is imported, and its client would import the whole
server too. This one starts meanwhile, on a socket that holds requests until it is ready.
"""

import atexit
import os
import socket
import sys
from contextlib import ExitStack, suppress

from liptell.core.startup import tune_process
from liptell.workspace.tether import tethered

NO_BLOCKS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    # Or `liptell up`, which shares the database, would take them as registered.
    "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}


def start_temporary_server() -> str:
    """Returns its API's address at once."""
    running = ExitStack()
    atexit.register(running.close)  # Prefect sends a run's last events on the way out
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
        running.enter_context(
            tethered(command, os.environ | NO_BLOCKS, pass_fds=[listener.fileno()])
        )
        return f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def _serve(listener: socket.socket) -> None:
    tune_process()
    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_level="error")).run([listener])


if __name__ == "__main__":
    with suppress(ModuleNotFoundError):  # the command itself names the extra to install
        _serve(socket.socket(fileno=int(sys.argv[1])))
