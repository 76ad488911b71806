"""`tokens smoke`: a few real requests that show whether a deployment works, and if not, why."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from tokens_cli.failure import Failure
from tokens_cli.session import Session, connected


@connected
def smoke(
    session: Session,
    model: Annotated[
        str | None, typer.Option(help="The alias to call. Default: the cheapest chat model.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Skip the stream of more than 30 seconds.")] = False,
    five_minutes: Annotated[
        bool, typer.Option("--five-minutes", help="Also try a stream of more than five minutes.")
    ] = False,
    api_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Send the requests here: the stack's WebUrl, or a `tokens serve`."),
    ] = None,
) -> None:
    """Check a deployment with real requests. They are paid from a test account that holds $1."""
    from tokens_cli.smoke.run import run_checks

    results = []
    for result in run_checks(session, model, api_url, quick=quick, five_minutes=five_minutes):
        results.append(result)
        if not session.as_json:
            typer.echo(f"{result.status:<8}{result.name:<20}{result.detail}")
    failed = [result.name for result in results if result.status == "failed"]
    if session.as_json:
        typer.echo(json.dumps({"ok": not failed, "checks": list(map(asdict, results))}, indent=2))
    if failed:
        raise Failure(f"These checks failed: {', '.join(failed)}.")
