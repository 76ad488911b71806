"""Whole `tokens` commands, from the shell's point of view, against `tokens dev`."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from starlette.types import Receive, Scope, Send

from bench.wide.sites import PLAN, Site, this_month
from bench.wide.timings import Timings, side_by_side
from tests.support.dev import running_dev
from tests.support.store import store_api
from tokens_cli.dev.server import Server

ROUND_TRIP_S = 0.005  # added to each of the store's calls, to show which are made in turn

_ALONE = ("--help", "catalog check")
_ADD_A_MODEL = "catalog add chat gpt-4o --markup 20% --priced-as openai --max-output-tokens 1000 --yes"
_OVER_ALL_ACCOUNTS = (
    "accounts list",
    "usage --by account",
    "margin",
    "audit",
    "export accounts out.csv",
    "export credits out.csv",
    "export requests out.csv",
)
_OTHERS = (
    "openapi",
    "catalog show",
    "catalog diff",
    "catalog apply --yes",
    "admin-keys list",
    "actions",
    "plans ending --days 40",
    "accounts show 'Bench 0'",
    "requests list {account}",
    "requests show {request}",
    "requests replay {request} --file log.json",
    "recount",
    "connect claude-code --key {secret} --model messages",
    "accounts update {new} --rpm 10",
    "accounts suspend {new}",
    "accounts resume {new}",
    "accounts sign-in-link {new}",
    "credits add {new} 2",
    "credits adjust {new} 1",
    "credits refund {new} 1",
    "credits list {new}",
    f"plans grant {{new}} {PLAN}",
    "plans renew {new}",
    "plans renewal {new} on",
    "plans history {new}",
    "plans end {new} --yes",
    "keys list {account}",
    "keys update {new} {key} --cap 5 --project Bench",
    "keys rotate {new} {key}",
    "keys revoke {new} {key}",
    "members add {account} member@example.com",
    "members list {account}",
    "members update {account} member@example.com --budget 100000",
    "members sign-in-link {account} member@example.com",
    "members remove {account} member@example.com",
    "credits add {new} 30 --reference paid",
    "credits chargeback {new} 1 --payment paid",
    "credits statement {account} {month}",
    "payments checkout {account} 20",
    "payments list",
    "payments release {risky} --yes",
    "payments reject {other_risky} --yes",
    "vouchers list",
    "vouchers revoke {batch} --yes",
    "console",
    "console --sign-out",
    "admin-keys revoke {admin_key}",
    "init --account First --email first@example.com --credit 1 --yes",
)


class Shell:
    def __init__(self, site: Site) -> None:
        self.timings = Timings()
        self.ids = {"account": site.store.account_id, "request": site.request_id, "secret": site.store.key}
        self._folder = site.folder

    def run(self, step: str, options: Sequence[str] = ("--data", "data")) -> bytes:
        command = [sys.executable, "-m", "tokens_cli", *shlex.split(step.format(**self.ids)), *options]
        with self.timings.of(f"`tokens {step}`"):
            done = subprocess.run(command, cwd=self._folder, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(f"`tokens {step}` failed: {os.fsdecode(done.stderr or done.stdout)[-500:]}")
        return done.stdout

    def made(self, step: str) -> Any:
        return json.loads(self.run(step, ("--data", "data", "--json")))["id"]


def commands_table(sites: Sequence[Site]) -> Iterator[Sequence[str]]:
    distant = f"{sites[-1].size.name}, store {ROUND_TRIP_S * 1000:g} ms away"
    yield "Command", *(name.capitalize() for name in [*(site.size.name for site in sites), distant])
    yield from side_by_side([*map(_every_command, sites), _with_a_distant_store(sites[-1])])


def _every_command(site: Site) -> Timings:
    shell = Shell(site)
    for step in _ALONE:
        shell.run(step, options=())
    with site.dev():
        shell.ids["new"] = shell.made("accounts create New")
        shell.ids["key"] = shell.made("keys create {new} New")
        shell.ids["admin_key"] = shell.made("admin-keys create New")
        shell.ids["batch"] = shell.made("vouchers create 5 --count 1000")
        risky, other_risky, *_ = json.loads(shell.run("payments list --review", ("--data", "data", "--json")))
        shell.ids |= {"risky": risky["id"], "other_risky": other_risky["id"], "month": this_month()}
        for step in (*_OVER_ALL_ACCOUNTS, *_OTHERS):
            shell.run(step)
    with running_dev(site.folder / "demo") as demo:
        shell.run("smoke --quick", ("--data", str(demo.folder)))
    shutil.copy(site.catalog, site.folder / "copy.yaml")
    shell.run(_ADD_A_MODEL, ("--file", "copy.yaml"))
    return shell.timings


def _with_a_distant_store(site: Site) -> Timings:
    shell, near = Shell(site), store_api(site.store)

    async def distant(scope: Scope, receive: Receive, send: Send) -> None:
        await asyncio.sleep(ROUND_TRIP_S)
        await near(scope, receive, send)

    with site.dev("--aws-endpoint", Server().start(distant).url):
        for step in _OVER_ALL_ACCOUNTS:
            shell.run(step)
    return shell.timings
