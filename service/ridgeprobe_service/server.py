"""Run the service on a socket."""

import socket
import sys
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from ridgeprobe.base.system import on_hang_up

# Longer than clients keep idle connections, so that no request meets a closing one.
KEEP_ALIVE_SECONDS = 75
DRAIN_SECONDS = 20
# How long a busy thread may keep the event loop from the GIL; Python's default is 5 ms.
SWITCH_SECONDS = 0.0005
# The service never calls out, whatever the environment says.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM, SIGHUP or Ctrl-C; then answer waiting clients and open requests."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # Not uvicorn's own, which raises the signal again and so skips our clean-up.
            self.force_exit, self.should_exit = self.should_exit, True
            if parts := getattr(app.state, "parts", None):
                parts.watcher.closing = True

    sys.setswitchinterval(SWITCH_SECONDS)
    threadpool_limits(1)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = Server(config)
    on_hang_up(server.handle_exit)
    server.run([listener])
