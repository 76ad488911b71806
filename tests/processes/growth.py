"""Measures how a streaming loop's time and memory grow with ten times the input. Linux only.

Run it as `python -m tests.processes.growth`.
"""

import re
import tempfile
import time
from pathlib import Path

from tests.processes.loops import Loops, chat
from tests.support.clock import Clock
from tests.support.provider import Provider, Reply, ToolCall
from tests.support.stack import Stack
from tests.support.store import InspectableStore

RUNS = 5
ROUTES = {"native": "test/chat", "translated": "test/messages"}


def said(content):
    return {"messages": [{"role": "user", "content": content}]}, Reply()


def tool_loop(rounds):
    messages = [{"role": "user", "content": "Fix the bug."}]
    for index in range(rounds):
        call = {"id": f"call_{index}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": call["id"], "content": "x = 1 # line\n" * 350}
        messages += [{"role": "assistant", "tool_calls": [call]}, result]
    return {"messages": messages}, Reply()


def image(kilobytes):
    url = "data:image/png;base64," + "A" * 1000 * kilobytes
    return said([{"type": "image_url", "image_url": {"url": url}}])


# The usual size, and the request's fields and the reply for a size.
WORK = {
    "Prompt of {:,} KB": (300, lambda kilobytes: said("word " * 200 * kilobytes)),
    "Image of {:,} KB": (400, image),
    "{:,} tool round trips": (60, tool_loop),
    "Stream of {:,} events": (5000, lambda count: ({}, Reply("word " * count))),
    "Tool arguments of {:,} KB": (
        100,
        lambda size: ({}, Reply("", [ToolCall("f", {"a": "x" * 1000 * size})])),
    ),
}


def cpu_ms(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6
    )


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(loop, customer, alias, fields, reply):
    """The least CPU time of a request, and the process's peak memory so far."""
    customer.stack.provider.default = reply
    times = []
    for _ in range(RUNS):
        before = cpu_ms(loop.process.pid)
        assert loop.invoke(chat(customer, model=alias, **fields)).body.endswith(b"[DONE]\n\n")
        times.append(cpu_ms(loop.process.pid) - before)
    return f"{min(times):.0f} ms, {peak_mb(loop.process.pid):.0f} MB"


def main():
    store, clock = InspectableStore(), Clock()
    clock.now = time.time()
    stack = Stack(store.table(), Provider(), clock)
    customer = stack.customer(usd="1000", rpm=10_000)
    print("| Work | Route | Usual size | Ten times |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for name, (usual, make) in WORK.items():
            for route, alias in ROUTES.items():
                loops = Loops(store, Path(directory))
                try:
                    loop = loops.start()
                    results = [measure(loop, customer, alias, *make(size)) for size in (usual, 10 * usual)]
                finally:
                    loops.close()
                print(f"| {name.format(usual)} | {route} | {' | '.join(results)} |", flush=True)
    stack.close()


if __name__ == "__main__":
    main()
