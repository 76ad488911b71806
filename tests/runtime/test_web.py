"""What a host of many requests may do to the app, which uvicorn does not."""

import asyncio
import signal

import pytest

from shared.runtime.web import WebApp


@pytest.fixture(autouse=True)
def process_state(monkeypatch):
    monkeypatch.setenv("TOKENS_TABLE", "unused")
    monkeypatch.setattr("gc.freeze", lambda: None)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_request_runs_on_when_the_host_cancels_it():
    async def scenario():
        started, may_end, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def app(*_):
            started.set()
            await may_end.wait()
            ended.set()

        hosts_task = asyncio.create_task(WebApp(lambda _: app)({"type": "http"}, None, None))
        await started.wait()
        hosts_task.cancel()
        await asyncio.wait([hosts_task])
        may_end.set()
        await asyncio.wait_for(ended.wait(), 10)
        return hosts_task.cancelled()

    assert asyncio.run(scenario())


def test_the_host_gets_sigterm_only_after_running_requests_have_ended_and_new_ones_are_refused():
    happened = []
    signal.signal(signal.SIGTERM, lambda *_: happened.append("the host's handler"))

    async def send(message):
        happened.append(message.get("status"))

    async def app(*_):
        signal.raise_signal(signal.SIGTERM)
        try:
            await asyncio.Event().wait()
        finally:
            await web({"type": "http"}, None, send)
            happened.append("recorded")

    async def scenario():
        await web({"type": "http"}, None, None)
        await asyncio.sleep(0.01)

    web = WebApp(lambda _: app)
    asyncio.run(scenario())

    assert happened == [500, None, "recorded", "the host's handler"]
