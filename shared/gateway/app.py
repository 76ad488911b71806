"""The FastAPI app around a function's endpoints."""

from fastapi import FastAPI
from starlette.routing import Route

from shared.apps import new_app
from shared.errors import GatewayError
from shared.gateway.context import RequestContext
from shared.gateway.gateway import Endpoint, Gateway


def api_app(gateway: Gateway, routes: dict[tuple[str, str], Endpoint]) -> FastAPI:
    """`routes` is keyed by method and path. Any other method or path gets our 404."""
    unsupported = Endpoint(gateway, "unsupported", _refuse)
    served = [_route(method, path, endpoint) for (method, path), endpoint in routes.items()]
    app = new_app(routes=[*served, Route("/{path:path}", unsupported)], openapi_url=None)
    app.router.default = unsupported  # for the odd path that even the last route does not match
    # An endpoint answers its own errors. FastAPI's middleware would only add steps to every event.
    app.middleware_stack = app.router
    return app


def _route(method: str, path: str, endpoint: Endpoint) -> Route:
    route = Route(path, endpoint)
    route.methods = {method}  # the constructor would add HEAD to GET
    return route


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
