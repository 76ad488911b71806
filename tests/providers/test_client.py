import asyncio
import gzip
import json
import socket
import time
from email.utils import formatdate

import pytest

from shared.catalog.schema import Provider
from shared.errors import GatewayError
from shared.providers import client, connections
from shared.providers.credentials import Credentials
from tests.support.provider import DROP, Raw


def call(provider, times=1, max_bytes=10_000):
    """What each call gave, in turn: its body, or its error."""
    providers = client.Providers(Credentials({}.get), connect_s=30, silence_s=30)
    entry = Provider(base_url=provider.url, speaks=("chat",))
    request = client.ProviderRequest(entry, f"{provider.url}/chat/completions", {}, b'{"model": "m"}')

    async def once():
        try:
            async with providers.call(request) as answer:
                return (
                    await answer.read(max_bytes)
                    if answer.status == 200
                    else (await answer.failure()).masked({})
                )
        except GatewayError as error:
            return error

    async def in_turn():
        return [await once() for _ in range(times)]

    return asyncio.run(in_turn())


def test_a_pooled_connection_that_died_is_replaced_unnoticed(provider, monkeypatch):
    monkeypatch.setattr(connections, "_DEAD_CONNECTION_S", 60)
    provider.queue(Raw("first"), DROP, Raw("second"))

    assert call(provider, times=2) == [b"first", b"second"]


def test_a_fresh_connection_that_drops_is_not_sent_the_request_again(provider):
    provider.queue(DROP)

    assert [error.code for error in call(provider)] == ["upstream_unreachable"]
    assert len(provider.requests) == 1


def test_a_refused_connection_is_known_not_to_be_the_requests_fault(provider):
    provider.close()

    assert isinstance(call(provider)[0], client.Unreachable)


def test_connections_send_tcp_keepalive_probes(provider, monkeypatch):
    probing, connect = [], socket.socket.connect

    def note_and_connect(opened, address):
        probing.append(bool(opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        connect(opened, address)

    monkeypatch.setattr(socket.socket, "connect", note_and_connect)
    provider.queue(Raw("first"), Raw("second"))

    assert (call(provider, times=2), probing) == ([b"first", b"second"], [True])


def test_a_redirect_is_not_followed(provider, new_provider):
    elsewhere = new_provider()
    provider.queue(Raw(status=307, headers={"location": f"{elsewhere.url}/chat/completions"}))

    assert call(provider)[0].status == 502
    assert elsewhere.requests == []


def test_a_cookie_is_not_kept_for_the_next_caller(provider):
    provider.url = provider.url.replace("127.0.0.1", "localhost")  # jars ignore an address's cookies anyway
    provider.queue(Raw(headers={"set-cookie": "session=1"}), Raw())

    call(provider, times=2)

    assert "cookie" not in provider.last.headers


def test_an_answer_is_unpacked_and_its_true_size_is_limited(provider):
    provider.queue(
        *(Raw(gzip.compress(b"x" * size), headers={"content-encoding": "gzip"}) for size in (100, 101))
    )

    fits, too_large = call(provider, times=2, max_bytes=100)

    assert (fits, too_large.code) == (b"x" * 100, "upstream_error")


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("0.2", 1), ("soon", 5), ("inf", 5), ("nan", 5)])
def test_retry_after_is_whole_seconds(provider, header, seconds):
    provider.queue(Raw("<html>", 429, {"retry-after": header}))

    assert call(provider)[0].retry_after_s == seconds


def test_retry_after_may_be_a_date(provider):
    provider.queue(Raw(json.dumps({}), 429, {"retry-after": formatdate(time.time() + 3600, usegmt=True)}))

    assert 3000 < call(provider)[0].retry_after_s <= 3600
