"""The model lists, an account's usage, the health check, and the 404 for every other path."""

from starlette.routing import Router

from shared.deployment import Deployment
from shared.gateway.app import api_app
from shared.gateway.context import RequestContext
from shared.gateway.gateway import Endpoint, Gateway
from shared.gateway.listings import Listings
from shared.runtime.buffered import lambda_handler


def create_app(deployment: Deployment) -> Router:
    gateway = Gateway(deployment)
    return api_app(gateway, endpoints(gateway))


def endpoints(gateway: Gateway) -> dict[tuple[str, str], Endpoint]:
    listings = Listings(gateway)
    return {
        ("GET", "/v1/models"): Endpoint(gateway, "models", listings.models),
        ("GET", "/v1/models/{alias:path}"): Endpoint(gateway, "model", listings.model),
        ("GET", "/v1/tokens/usage"): Endpoint(gateway, "usage", listings.usage),
        ("GET", "/api/models"): Endpoint(gateway, "prices", listings.prices),
        ("GET", "/health"): Endpoint(gateway, "health", _health),
    }


async def _health(context: RequestContext) -> None:
    await context.response.end(b'{"status":"ok"}')


handler = lambda_handler(create_app)
