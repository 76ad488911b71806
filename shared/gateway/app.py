"""The FastAPI app around a function's endpoints."""

from fastapi import FastAPI
from starlette.routing import Match, Route
from starlette.types import Scope

from shared.apps import new_app
from shared.errors import GatewayError
from shared.gateway.context import RequestContext
from shared.gateway.gateway import Endpoint, Gateway


def api_app(gateway: Gateway, routes: dict[tuple[str, str], Endpoint]) -> FastAPI:
    """`routes` is keyed by method and path. Any other method or path gets our 404."""
    served = [_ExactRoute(method, path, endpoint) for (method, path), endpoint in routes.items()]
    app = new_app(routes=served, openapi_url=None)
    app.router.default = Endpoint(gateway, "unsupported", _refuse)
    # An endpoint answers its own errors. FastAPI's middleware would only add steps to every event.
    app.middleware_stack = app.router
    return app


class _ExactRoute(Route):
    """Matches one method. Starlette's own route would add HEAD to GET, and answer other methods with 405."""

    def __init__(self, method: str, path: str, endpoint: Endpoint) -> None:
        super().__init__(path, endpoint)
        self.methods = {method}

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        return (match, found) if match is Match.FULL else (Match.NONE, {})


async def _refuse(context: RequestContext) -> None:
    method, path = context.incoming.method, context.incoming.path
    if path.startswith("/v1/v1/"):
        advice = "Anthropic's SDKs add /v1 themselves, so take it off the base URL."
    elif not path.startswith("/v1/"):
        advice = "The API is under /v1, so the base URL for OpenAI's SDKs must end with it."
    else:
        advice = (
            "It serves POST to /v1/chat/completions, /v1/messages, /v1/messages/count_tokens, /v1/responses, "
            "/v1/responses/compact, /v1/completions and /v1/embeddings, and GET of /v1/models, "
            "/v1/models/{id} and /v1/tokens/usage."
        )
    raise GatewayError("unsupported_endpoint", f"This gateway does not serve {method} {path[:200]}. {advice}")
