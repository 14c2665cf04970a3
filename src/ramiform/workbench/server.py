"""Serve the workbench on this computer alone."""

import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from ramiform.errors import RamiformError, UsageError
from ramiform.runner import Runner
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.guard import MAX_UPLOAD, Guard
from ramiform.workbench.jobs import Jobs
from ramiform.workbench.routes.analysis import analysis_routes
from ramiform.workbench.routes.case import case_routes
from ramiform.workbench.routes.cohort import cohort_routes
from ramiform.workbench.routes.replies import answer_errors

LOOPBACK = "127.0.0.1"
STATIC = Path(__file__).with_name("static")


def create_app(bench: Workbench, jobs: Jobs, max_upload: int) -> FastAPI:
    # Some Windows registries call scripts plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(openapi_url=None)
    app.state.bench = bench
    editors = Editors(bench)
    app.include_router(cohort_routes(bench, jobs, max_upload), prefix="/api")
    app.include_router(case_routes(bench, editors), prefix="/api")
    app.include_router(analysis_routes(bench, editors, jobs), prefix="/api")
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_api_route("/", lambda: FileResponse(STATIC / "index.html"))
    answer_errors(app)
    return app


class Server:
    """A workbench that listens on the loopback address. ``url`` holds this run's token."""

    def __init__(
        self,
        folder: str | Path,
        port: int = 0,
        threads: int | None = None,
        max_upload: int = MAX_UPLOAD,
    ) -> None:
        self.bench, self._jobs = Workbench(folder), Jobs(threads)
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            self.bench.close()
            raise UsageError(
                f"Port {port} cannot be used ({error.strerror}). Leave out --port."
            ) from None
        # Otherwise a reply's body waits 40 ms for the acknowledgement of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._socket.getsockname()[1]
        guard = Guard(create_app(self.bench, self._jobs, max_upload), port, max_upload)
        self.url = f"http://{LOOPBACK}:{port}/{guard.token}/"
        self.ticket_url = f"http://{LOOPBACK}:{port}/{guard.ticket}"
        config = uvicorn.Config(
            guard, log_level="error", access_log=False, lifespan="off", ws="none",
            proxy_headers=False, server_header=False, timeout_graceful_shutdown=3,
        )  # fmt: skip
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until interrupted or stopped."""
        threading.Thread(target=self._list_ahead, daemon=True).start()
        try:
            self._uvicorn.run([self._socket])
        finally:
            self._jobs.cancel()
            self._socket.close()
            self.bench.close()

    def _list_ahead(self) -> None:
        """List the folder while the browser starts. The page's own request reports any fault."""
        with suppress(RamiformError, OSError):
            self.bench.rescan()

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def serve(
    folder: str | Path,
    *,
    port: int = 0,
    browser: bool = True,
    runner: Runner | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Open the workbench on a folder, which is created if need be, until interrupted.

    Parameters
    ----------
    folder
        The folder of images or trees. Results go into its ``ramiform-results``.
    port
        The port on 127.0.0.1; 0 takes a free one.
    browser
        Whether to open the page in the default browser.
    runner
        Its ``jobs`` limit the threads. The work always stays on this computer.
    ready
        Called with the page's address once it can be opened.
    """
    server = Server(folder, port, (runner or Runner()).jobs)
    ready(server.url)
    if browser:  # some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[server.ticket_url], daemon=True).start()
    server.run()
