"""Log probabilities can make an answer of 30 MB, which a 256 MB function must still pass on."""

import tracemalloc

from shared.wire.json import decode, decode_answer, encode
from tests.support.answers import accepted
from tests.support.provider import Raw

TOKEN = {"token": "word", "logprob": -0.25, "bytes": [119, 111, 114, 100]}
LOGPROBS = {"content": [TOKEN | {"top_logprobs": [TOKEN] * 20}] * 1000}
ANSWER = {
    "model": "upstream-chat",
    "choices": [{"message": {"content": "word " * 20_000}, "logprobs": LOGPROBS, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 5},
}


def test_decoding_them_takes_less_memory_than_the_answer_and_changes_nothing():
    sent = encode(ANSWER)

    tracemalloc.start()
    answer = decode_answer(sent)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < len(sent)
    assert decode(encode(answer)) == ANSWER


def test_the_caller_gets_them_whole_and_is_charged(customer, provider):
    provider.queue(Raw(ANSWER))

    response = accepted(customer.chat())

    assert response.json()["choices"][0]["logprobs"] == LOGPROBS
    assert response.headers["x-tokens-cost-usd"] == "0.00002"
