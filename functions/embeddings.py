"""OpenAI's embeddings."""

from starlette.routing import Router

from shared.deployment import Deployment
from shared.gateway.inference import Inference
from shared.runtime.buffered import lambda_handler
from shared.wire.embeddings import EMBEDDINGS
from shared.wire.format import ApiFormat

FORMATS: dict[str, ApiFormat] = {"/v1/embeddings": EMBEDDINGS}


def create_app(deployment: Deployment) -> Router:
    return Inference(deployment).app(FORMATS)


handler = lambda_handler(create_app)
