"""A client that times each request that it makes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx

from bench.wide.sites import Site
from bench.wide.timings import Timings


@dataclass(frozen=True)
class Visitor:
    site: Site
    http: httpx.Client
    timings: Timings
    clock: Callable[[], float] = time.perf_counter

    @cached_property
    def sign_up_tokens(self) -> Iterator[str]:
        return iter(self.site.sign_up_tokens)

    def ask(self, step: str, ids: dict[str, str] | None = None, **request: Any) -> httpx.Response:
        """`step` is a method and a path, in which `{account}`, `{request}` and `ids` are filled in.

        Any words after the path tell two uses of it apart.
        """
        known = {"account": self.site.store.account_id, "request": self.site.request_id, **(ids or {})}
        method, path, *_ = step.format(**known).split()
        with self.timings.of(f"`{step}`", self.clock):
            return answer(self.site, self.http, method, path, **request)


def answer(site: Site, http: httpx.Client, method: str, path: str, **request: Any) -> httpx.Response:
    key = site.admin_key if path.startswith("/admin") else site.store.key
    headers = {"authorization": f"Bearer {key}", **request.pop("headers", {})}
    response = http.request(method, path, headers=headers, **request)
    turned_away = response.headers.get("location", "").partition("?")[0].endswith(
        "/sign-in"
    ) and not path.endswith("/sign-out")
    if response.is_error or turned_away:
        raise RuntimeError(f"{method} {path} answered {response.status_code}: {response.text[-300:]}")
    return response
