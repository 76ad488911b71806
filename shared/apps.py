"""What the FastAPI apps of the pages, the admin API and payments have in common."""

from typing import Any

from fastapi import FastAPI, Request


def new_app(**options: Any) -> FastAPI:
    return FastAPI(
        redirect_slashes=False,  # the redirect would lose API Gateway's stage
        # With an OpenTelemetry layer installed, FastAPI would export queries, which hold sign-in tokens,
        # and exceptions' text.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        **options,
    )


def requested_base_url(request: Request) -> str:
    """The gateway's address as this request gave it. It can be forged, so show it to nobody else."""
    return f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
