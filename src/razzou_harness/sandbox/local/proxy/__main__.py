"""`python -m razzou_harness.sandbox.local.proxy FOLDER LISTENER_FD`, as `Proxy.ensure` starts it."""

import asyncio
import resource
import socket
import sys
from pathlib import Path

from razzou_harness.sandbox.local.proxy.server import Server
from razzou_harness.sandbox.local.proxy.state import State

if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold keys
    asyncio.run(Server(State(Path(sys.argv[1]))).run(socket.socket(fileno=int(sys.argv[2]))))
