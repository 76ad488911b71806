"""Linked files, the provider's own tools, and output that no limit covers."""

from decimal import Decimal

import pytest

from shared.billing.money import to_usd
from tests.support.catalog import model
from tests.support.provider import Raw

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}
LINKED = [
    {
        "role": "user",
        "content": [{"type": "document", "source": {"type": "url", "url": "https://a.example/b"}}],
    }
]


@pytest.fixture(autouse=True)
def _models(stack):
    price = {"input": "4.8", "output": "24", "cache_write": "6", "web_search": "0.012"}
    dear = {"context_window": 10**6, "max_output_tokens": 128_000, "price": price}
    stack.change_catalog(
        models={
            "dear": model("messages", **dear),
            "test/messages": {"price": {"web_search": "0.01"}},
            "test/openai": {"price": {"web_search": "0.01"}},
        },
        plans={"pro": {"models": ["dear", "test/messages", "test/openai"]}},
    )


def held_usd(customer, response):
    assert response.status_code == 200, response.text
    return to_usd(customer.entry(response).hold.nanos)


def responses(customer, **fields):
    return customer.http.post("/v1/responses", json={"model": "test/openai", "input": "Hi", **fields})


def test_a_linked_file_is_held_for_the_whole_context_window(customer):
    assert held_usd(customer, customer.messages(messages=LINKED)) == Decimal("0.2502")


def test_a_linked_file_that_could_cost_more_than_a_whole_window_is_refused(stack):
    response = stack.customer(0, plan="pro").messages("dear", messages=LINKED)

    assert (response.status_code, response.headers["x-should-retry"]) == (429, "false")
    assert stack.provider.requests == []


def test_a_fetch_is_held_for_a_pdf_that_fills_the_context_window_and_for_one_more_try(stack):
    customer = stack.customer("0.6")

    assert held_usd(customer, customer.messages(tools=[FETCH])) > Decimal("0.5")
    assert stack.provider.last.body["tools"] == [FETCH | {"max_uses": 1, "max_content_tokens": 100_000}]
    assert stack.customer("0.05").messages(tools=[FETCH]).status_code == 402


@pytest.mark.parametrize(
    ("usd", "asked", "sent"),
    [(100, 8, 8), (100, 10**30, 100), (100, None, 10), ("0.9", 8, 5), (1, None, 3), ("0.1", 8, 1)],
)
def test_a_search_is_sent_the_bound_that_the_funds_buy(stack, usd, asked, sent):
    assert stack.customer(usd).messages(tools=[SEARCH | {"max_uses": asked}]).status_code == 200
    assert stack.provider.last.body["tools"] == [SEARCH | {"max_uses": sent}]


def test_a_search_that_is_added_in_the_middle_of_a_conversation_is_bounded_too(stack, customer):
    addition = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}

    customer.messages(messages=[{"role": "user", "content": [addition]}])

    assert stack.provider.last.body["messages"][0]["content"][0]["tool"]["definition"]["max_uses"] in range(
        1, 11
    )


@pytest.mark.parametrize(("asked", "sent"), [(2, 2), (None, 3), (50, 6)])
def test_responses_is_sent_one_bound_for_all_its_tools(stack, asked, sent):
    responses(stack.customer(1), tools=[{"type": "web_search"}], max_tool_calls=asked, max_output_tokens=100)

    assert stack.provider.last.body["max_tool_calls"] == sent


@pytest.mark.parametrize("max_tokens", [32_000, 128_000])
def test_claude_codes_web_search_runs_on_a_five_dollar_window_with_a_dear_model(stack, max_tokens):
    customer = stack.customer(0, plan="pro")

    response = customer.messages("dear", tools=[SEARCH | {"max_uses": 8}], max_tokens=max_tokens)

    assert held_usd(customer, response) <= 5
    assert stack.provider.last.body["tools"][0]["max_uses"] >= 6
    assert stack.provider.last.body["max_tokens"] >= 8192


def test_a_batch_of_prompts_is_lowered_to_fit_a_window(stack):
    customer = stack.customer(0, plan="pro")
    body = {"model": "test/openai", "prompt": ["a"] * 2048, "n": 4, "max_tokens": 4000}

    assert held_usd(customer, customer.http.post("/v1/completions", json=body)) <= 5
    assert stack.provider.last.body["max_tokens"] == 304


@pytest.mark.parametrize("best_of", [5, 10**120, 0, "2"])
def test_best_of_is_from_one_to_four(customer, best_of):
    assert customer.chat(best_of=best_of).json()["error"]["param"] == "best_of"


def test_reasoning_that_the_limit_does_not_cover_is_held_for_the_models_maximum(stack, customer):
    grok = model("chat", "grok-4.7")
    stack.change_catalog(providers={"chat": {"profile": "xai"}}, models={"grok": grok})

    assert held_usd(customer, customer.chat("grok", max_tokens=16)) > Decimal("0.064")


def test_tool_calls_that_the_limit_does_not_cover_are_held_for_the_models_maximum(stack, customer):
    stack.change_catalog(models={"grok": model("chat", "grok-4.20-non-reasoning")})
    tools = [{"type": "function", "function": {"name": "write"}}]

    assert held_usd(customer, customer.chat("grok", max_tokens=16)) < Decimal("0.003")
    assert held_usd(customer, customer.chat("grok", max_tokens=16, tools=tools)) > Decimal("0.064")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"tools": [FETCH]}, "Tools that the provider runs"), ({"messages": LINKED}, "A linked file")],
)
def test_a_refusal_says_why_a_short_request_needs_so_much(stack, fields, reason):
    error = stack.customer("0.05").messages(**fields).json()["error"]

    assert (error["code"], error["message"][: len(reason)]) == ("insufficient_credits", reason)


def test_a_prediction_is_held_as_output_too(customer):
    prediction = {"type": "content", "content": "1 " * 5000}

    assert held_usd(customer, customer.chat(prediction=prediction, max_tokens=16)) > Decimal("0.03")


def test_a_compaction_is_held_as_a_second_run(customer):
    plain = held_usd(customer, customer.messages())
    setting = {"edits": [{"type": "compact_20260112"}]}

    assert held_usd(customer, customer.messages(context_management=setting)) > 2 * plain


def test_compacting_a_conversation_is_held_for_the_models_maximum_and_sent_no_bound(stack, customer):
    stack.provider.queue(Raw({"output": [], "usage": {"input_tokens": 10}}))
    body = {"model": "test/openai", "input": "Hi", "tools": [{"type": "web_search"}]}

    assert held_usd(customer, customer.http.post("/v1/responses/compact", json=body)) > Decimal("0.064")
    assert stack.provider.last.body.keys() == body.keys()
