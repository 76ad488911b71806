"""The running gateway, seen only through its public and admin APIs."""

import time
from decimal import Decimal

import httpx

from tests.support.provider import PATIENCE_S


class Gateway:
    def __init__(self, dev):
        self.url = dev.url
        self._admin_key = dev.admin_key

    def account(self, usd=None, **fields):
        path = "/admin/accounts/" + self.admin("POST", "/admin/accounts", name="Agent", **fields)["id"]
        if usd:
            self.admin("POST", f"{path}/credits", amount=usd, currency="USD", reference="first")
        return Account(self, path, self.admin("POST", f"{path}/keys", name="Agent")["secret"], usd)

    def admin(self, method, path, **body):
        return self.call(method, path, self._admin_key, body or None)

    def call(self, method, path, key, body=None):
        headers = {"authorization": f"Bearer {key}"}
        response = httpx.request(
            method, self.url + path, headers=headers, json=body, timeout=PATIENCE_S, trust_env=False
        )
        assert response.is_success, response.text
        return response.json(parse_float=Decimal)


class Account:
    def __init__(self, gateway, path, key, usd):
        self.url = gateway.url
        self.key = key
        self._gateway = gateway
        self._path = path
        self._credit = Decimal(usd or 0)

    def usage(self):
        """Once all is settled: an agent may exit with a background request still running."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            usage = self._gateway.call("GET", "/v1/tokens/usage", self.key)
            if not (usage["wallet"] and usage["wallet"]["heldUsd"]):
                assert self._gateway.admin("GET", f"{self._path}/audit")["ok"]
                return usage
            assert time.monotonic() < deadline, "a hold was left behind"
            time.sleep(0.05)

    def requests(self):
        self.usage()
        return self._gateway.admin("GET", f"{self._path}/requests")["data"]

    def spent_usd(self):
        return self._credit - self.usage()["wallet"]["balanceUsd"]
