from typing import Annotated

from typer import Argument, Option, Typer

from tokens_cli.commands.arguments import AccountName, account_id, if_unsure
from tokens_cli.commands.members import member_id
from tokens_cli.failure import ExitCode, Failure
from tokens_cli.output import aside, details, report, report_table
from tokens_cli.session import Json, Session, connected

app = Typer(no_args_is_help=True, help="Customers' API keys.")

KeyId = Annotated[str, Argument(help="The key's id, from `tokens keys list`.")]
Cap = Annotated[str | None, Option(help="The most that it may spend in a UTC month, in USD.")]
Models = Annotated[list[str] | None, Option(help="A model that it may call. Repeat for more.")]
Expires = Annotated[str | None, Option(help="A date, or a time like 2027-03-01T12:00Z.")]
Rpm = Annotated[int | None, Option(help="Its own requests a minute, within the account's.")]
Concurrency = Annotated[int | None, Option(help="Its own requests at once, within the account's.")]
Project = Annotated[str | None, Option(help="A label that reports group by.")]

# Each option's field in the admin API.
_FIELDS = {
    "cap": "monthly_spend_cap_usd",
    "model": "allowed_models",
    "expires": "expires_at",
    "rpm": "rpm",
    "concurrency": "concurrency",
    "project": "project",
}
_COLUMNS = {
    "id": "Id",
    "name": "Name",
    "hint": "Ends in",
    "status": "Status",
    "spent_this_month_usd": "Spent",
    "monthly_spend_cap_usd": "Monthly cap",
    "rpm": "A minute",
    "concurrency": "At once",
    "expires_at": "Expires",
    "project": "Project",
    "allowed_models": "Models",
}


@app.command()
@connected
def create(
    session: Session,
    account: AccountName,
    name: Annotated[str, Argument(help="What the key is for.")],
    cap: Cap = None,
    model: Models = None,
    expires: Expires = None,
    rpm: Rpm = None,
    concurrency: Concurrency = None,
    project: Project = None,
    member: Annotated[
        str | None, Option(help="The email address or id of the member whose key it is.")
    ] = None,
) -> None:
    """Create a key."""
    body = _given(cap=cap, model=model, expires=expires, rpm=rpm, concurrency=concurrency, project=project)
    path = "accounts", (found := account_id(session, account)), "keys"
    body |= {"name": name, "member_id": member and member_id(session, found, member)}
    with if_unsure(
        "If `tokens keys list` has the key, `tokens keys rotate` gives it a secret that you can see."
    ):
        show_issued(session, session.call("POST", *path, body=body))


@app.command("list")
@connected
def list_keys(session: Session, account: AccountName) -> None:
    """List an account's keys, newest first."""
    report_table(
        session, session.items("accounts", account_id(session, account), "keys"), _COLUMNS, "No keys."
    )


@app.command()
@connected
def update(
    session: Session,
    account: AccountName,
    key: KeyId,
    name: Annotated[str | None, Option(help="A new name.")] = None,
    cap: Cap = None,
    model: Models = None,
    expires: Expires = None,
    rpm: Rpm = None,
    concurrency: Concurrency = None,
    project: Project = None,
    clear: Annotated[
        list[str] | None, Option(help=f"A setting to remove: {', '.join(_FIELDS)}. Repeat for more.")
    ] = None,
) -> None:
    """Change a key, from its next request on. Its secret stays the same."""
    changes = _given(cap=cap, model=model, expires=expires, rpm=rpm, concurrency=concurrency, project=project)
    for option in dict.fromkeys(clear or ()):
        if option not in _FIELDS:
            raise Failure(f"--clear takes one of {', '.join(_FIELDS)}, not '{option}'.", ExitCode.USAGE)
        if _FIELDS[option] in changes:
            raise Failure(f"Give --{option} or --clear {option}, not both.", ExitCode.USAGE)
        changes[_FIELDS[option]] = None
    if name is not None:
        changes["name"] = name
    if not changes:
        raise Failure("Give something to change. See `tokens keys update --help`.", ExitCode.USAGE)
    changed = session.call("PATCH", "accounts", account_id(session, account), "keys", key, body=changes)
    report(session, changed, *details(changed, _COLUMNS))


@app.command()
@connected
def rotate(session: Session, account: AccountName, key: KeyId) -> None:
    """Give a key a new secret. The old one stops at once."""
    path = "accounts", account_id(session, account), "keys", key
    with if_unsure("The old secret may have stopped, so rotate the key again."):
        show_issued(session, session.call("POST", *path, "rotate"))


@app.command()
@connected
def revoke(session: Session, account: AccountName, key: KeyId) -> None:
    """Stop a key for good."""
    revoked = session.call("DELETE", "accounts", account_id(session, account), "keys", key)
    report(session, revoked, f"{revoked['name']} ({revoked['id']}) is revoked.")


def _given(**options: object) -> Json:
    return {_FIELDS[option]: value for option, value in options.items() if value not in (None, [])}


def show_issued(session: Session, key: Json) -> None:
    report(session, key, f"{key['name']} ({key['id']}). Its secret is shown only now:", key["secret"])
    if key.get("status") == "expired":
        aside(f"It expired at {key['expires_at']}, so it will be refused.")
