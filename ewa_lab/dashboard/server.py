"""Serve the page to this machine alone, with nothing fetched from or sent to any other."""

import asyncio
import errno
import logging
import os
import socket
import warnings
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any

from ewa_agents import show_progress
from ewa_lab.dashboard import views
from ewa_lab.dashboard.snapshot import Source
from ewa_lab.dashboard.state import DashboardState
from ewa_lab.dashboard.theories import Theory

HOST = "127.0.0.1"
EXTRA = ("solara", "solara-assets")
# Those of Solara's routes that the page uses. The rest report on the process, or serve other kinds of app.
ROUTES = (
    "/",
    "/jupyter/api/kernels/{kernel_id}/{name}",
    "/_solara/api/close/{kernel_id}",
    "/jupyter/nbextensions",
    "/static/assets",
    "/static",
)
# Solara reads these when it is first imported.
SOLARA_SETTINGS = {
    "SOLARA_APP": "ewa_lab.dashboard.page",
    "SOLARA_MODE": "production",  # in development mode the page reports to solara.dev
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "False",
    "SOLARA_TELEMETRY_SERVER_USER_ID": "none",
    "SOLARA_ASSETS_PROXY": "True",
    "SOLARA_ASSETS_CDN": "offline:",
    "SOLARA_ASSETS_FONTAWESOME_ENABLED": "False",
    "SOLARA_THEME_SHOW_BANNER": "False",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_VARIANT": "light",
    "SOLARA_THEME_TITLE": "Learning in games",
}


def serve(source: Source, theories: Sequence[Theory], port: int, on_ready: Callable[[str], None]) -> None:
    """Run until interrupted. Port 0 is any free one, and `on_ready` is given the address."""
    _check_extra()
    with _listen(port) as listener, show_progress(False):
        new_state = partial(DashboardState, source, theories)
        _warm_up(new_state())
        application = _application(new_state)
        import uvicorn

        on_ready(f"http://{HOST}:{listener.getsockname()[1]}")
        config = uvicorn.Config(application, log_level="warning", workers=1, timeout_graceful_shutdown=2)
        logging.getLogger("uvicorn.error").addFilter(_is_not_cancelled)
        uvicorn.Server(config).run([listener])


def _is_not_cancelled(record: logging.LogRecord) -> bool:
    """A request that waits for a long action is cancelled when the server stops, which needs no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _check_extra() -> None:
    try:
        for name in EXTRA:
            distribution(name)
    except PackageNotFoundError:
        raise ValueError(
            f'The dashboard needs {name}, which is not installed. Install it with: pip install "ewa-agents[dashboard]"'
            ' (or, in a copy of the source: pip install ".[dashboard]")'
        ) from None


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise ValueError(f"Cannot listen on port {port}: {cause}. Use another, or --port 0 for any free one.") from None


def _warm_up(state: DashboardState) -> None:
    """Play one period, so that a bad setup is refused at the command line and the first click need not compile."""
    state.session.go_to(1)
    views.opened_agent(state)


def _application(new_state: Callable[[], DashboardState]) -> Any:
    os.environ.update(SOLARA_SETTINGS)
    warnings.filterwarnings("ignore", r"(?s).*Cookies with samesite=none")  # they matter only inside a frame
    from solara.server import settings, starlette
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    from ewa_lab.dashboard import page
    from ewa_lab.dashboard.same_origin import SameOriginMiddleware

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        """Solara's own blocks the event loop until an action ends, while the action waits for the loop to answer."""
        starlette.on_startup()
        yield
        await asyncio.to_thread(starlette.on_shutdown)

    page.new_state = new_state
    # Solara's own route would download any file that it does not find here.
    installed = StaticFiles(directory=settings.assets.proxy_cache_dir, follow_symlink=True)
    needed = [route for route in starlette.routes if getattr(route, "path", None) in ROUTES]
    return Starlette(
        routes=[Mount("/_solara/cdn", installed), *needed],
        middleware=[
            # A site that points its own name at this machine (DNS rebinding) passes the second check, but not this.
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
            Middleware(SameOriginMiddleware),
        ],
        lifespan=lifespan,
    )
