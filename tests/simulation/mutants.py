"""The product with one safeguard taken out. The simulation must fail on each."""

import ast
import re
from pathlib import Path
from unittest import mock

import shared
from shared.billing.admission import Approval
from shared.gateway.billing import Billing, Caller
from shared.store.documents import Documents
from shared.store.update import AccountUpdate


def clauses():
    """The name of every clause in the source, so that one which no run reaches cannot escape either."""
    calls = (call for path in Path(shared.__file__).parent.rglob("*.py") for call in _calls(path))
    named = (
        call.args[0] for call in calls if re.search(r"\.require\w*$|^Condition$", ast.unparse(call.func))
    )
    return sorted({name.value for name in named if isinstance(name, ast.Constant)})


def _calls(path):
    source = path.read_text(encoding="utf-8")
    nodes = ast.walk(ast.parse(source)) if "AccountUpdate" in source or "Condition(" in source else ()
    return [node for node in nodes if isinstance(node, ast.Call)]


def _without_clause(name):
    require = AccountUpdate.require

    def weakened(update, reason, condition):
        # Always true, and still uses its placeholders, as DynamoDB demands.
        require(update, reason, f"({condition} OR NOT {condition})" if reason == name else condition)

    return mock.patch.object(AccountUpdate, "require", weakened)


def _overwriting_entries():
    write = Documents.write
    return mock.patch.object(
        Documents, "write", lambda *args, **options: write(*args, **options | {"if_absent": False})
    )


def _unnumbered_attempts():
    hold = Approval.hold
    return mock.patch.object(
        Approval, "hold", lambda approval, attempt, expires_at: hold(approval, 0, expires_at)
    )


def _one_revision_for_all_keys():
    remember = Billing._remember

    def refreshing(billing, account):
        for digest, caller in billing._callers.items():
            if caller.key.account_id == account.id:
                billing._callers[digest] = Caller(caller.key, digest, account.revision, caller.member)
        return remember(billing, account)

    return mock.patch.object(Billing, "_remember", refreshing)


def mutants():
    """Patches by name."""
    return {name: _without_clause(name) for name in clauses()} | {
        "put if absent": _overwriting_entries(),
        "attempt number": _unnumbered_attempts(),
        "revision per key": _one_revision_for_all_keys(),
    }
