"""Stands in for API Gateway: hands each request to the function that the template routes it to."""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from shared.deployment import Deployment
from tokens_cli.dev.template import routes


class LocalApi:
    """A function is loaded by its first request, as on Lambda. `stage` is a prefix such as `/live`."""

    def __init__(
        self, deployment: Deployment, stage: str = "", on_load: Callable[[], None] = lambda: None
    ) -> None:
        self._deployment = deployment
        self._stage = stage
        self._on_load = on_load
        self._apps: dict[str, ASGIApp] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope["path"] + "/").startswith(self._stage + "/"):
            # API Gateway answers this itself, before any function runs.
            refusal = JSONResponse({"message": f"Forbidden: the API is under {self._stage}."}, 403)
            return await refusal(scope, receive, send)
        path = scope["path"].removeprefix(self._stage) or "/"
        app = self._app(_module_serving(scope["method"], path))
        return await app({**scope, "path": path, "root_path": self._stage}, receive, send)

    def _app(self, module: str) -> ASGIApp:
        if module not in self._apps:
            create_app: Callable[[Deployment], ASGIApp] = import_module(module).create_app
            self._apps[module] = create_app(self._deployment)
            self._on_load()
        return self._apps[module]


@lru_cache
def _module_serving(method: str, path: str) -> str:
    return next(route.module for route in routes() if route.matches(method, path))
