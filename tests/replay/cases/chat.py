"""Chat answers. The provider in a name is one that is known to send that shape."""

from tests.replay.cases.case import failure, streamed, whole
from tests.translate.support import CHAT_TOOLS, PNG, call, calling, text, tool, user

DONE = "data: [DONE]\n\n"
USAGE = {"prompt_tokens": 21, "completion_tokens": 8, "total_tokens": 29}
CITY = '{"city": "Khulna"}'
THINKING_PART = {"type": "thinking", "thinking": [text("Rivers, so rain.")]}
HI = {"model": "m", "messages": [user("Will it rain?")]}
WITH_TOOLS = HI | {"tools": CHAT_TOOLS}
ODD_HISTORY = WITH_TOOLS | {
    "messages": [
        {"role": "developer", "content": [text("Be brief.")]},
        user({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{PNG}"}}),
        calling(call("", arguments=""), reasoning_content="A look first."),
        tool("", ""),
        {"role": "system", "content": "Answer now."},
    ]
}


def answer(finish_reason="stop", usage=USAGE, **message):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return {"id": "c1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "c1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}


def fragment(index, arguments, **fields):
    function = {"arguments": arguments} | ({"name": "weather"} if fields else {})
    return chunk(tool_calls=[{"index": index, "function": function, **fields}])


LAST = chunk() | {"choices": [], "usage": USAGE}

CASES = [
    whole("a history with an empty id and a late system message", ODD_HISTORY, answer(content="Yes.")),
    whole(
        "DeepSeek: reasoning beside the text, and cache hits under their own name",
        HI,
        answer(content="Yes.", reasoning_content="Monsoon.", usage=USAGE | {"prompt_cache_hit_tokens": 16}),
    ),
    whole(
        "Mistral: content as a list of parts, and its own name for cached tokens",
        HI,
        answer(content=[THINKING_PART, text("Yes.")], usage=USAGE | {"num_cached_tokens": 5}),
    ),
    whole(
        "Gemini: a call with an empty id and a signature, and reasoning counted only in the total",
        WITH_TOOLS,
        answer(
            tool_calls=[call("", arguments=CITY, extra_content={"google": {"thought_signature": "c2ln"}})],
            usage=USAGE | {"total_tokens": 140},
        ),
    ),
    whole(
        "OpenRouter: a call with no arguments field, and the operator's cost in the usage",
        WITH_TOOLS,
        answer(
            "tool_calls",
            tool_calls=[call() | {"function": {"name": "weather"}}],
            usage=USAGE | {"cost": 0.002, "is_byok": False},
        ),
    ),
    whole("Snowflake: an empty finish reason", HI, answer("", content="Yes.")),
    whole("an answer that ran out of tokens", HI, answer("length", content="It wi")),
    whole("a 200 that is not JSON", HI, "<p>The service has moved.</p>"),
    whole("a 200 that is JSON but no answer", HI, {"greeting": "hello"}),
    streamed(
        "OpenAI: two calls, then the usage in a chunk with no choices",
        WITH_TOOLS,
        fragment(0, CITY[:5], id="call_a", type="function"),
        fragment(0, CITY[5:]),
        fragment(1, "", id="call_b", type="function"),
        chunk("tool_calls"),
        LAST,
        DONE,
    ),
    streamed(
        "OpenRouter: comment lines, and reasoning details in pieces",
        HI,
        ": still working\n\n",
        chunk(reasoning="Mon", reasoning_details=[{"type": "reasoning.text", "text": "Mon", "index": 0}]),
        chunk(reasoning_details=[{"type": "reasoning.text", "signature": "c2ln", "index": 0}]),
        chunk(content="হ্যাঁ\u2028বৃষ্টি"),
        chunk("stop"),
        chunk() | {"usage": USAGE},
        DONE,
    ),
    streamed(
        "Groq: the usage only under x_groq",
        HI,
        chunk(reasoning="Monsoon.", channel="analysis"),
        chunk(content="Yes."),
        chunk("stop") | {"x_groq": {"usage": USAGE}},
        DONE,
    ),
    streamed(
        "Mistral: deltas that are lists of parts",
        HI,
        chunk(content=[THINKING_PART]),
        chunk("stop", content="Yes.") | {"usage": USAGE},
        DONE,
    ),
    streamed("Snowflake: no finish reason", HI, chunk(content="Yes."), LAST, DONE),
    streamed("no usage at all", HI, chunk(content="Yes."), chunk("stop"), DONE),
    streamed(
        "Groq: an error event after a 200, and no end marker",
        WITH_TOOLS,
        chunk(reasoning="A call, then."),
        'event: error\ndata: {"error": {"message": "The call did not fit its schema."}}\n\n',
    ),
    streamed(
        "OpenRouter: an error inside an ordinary chunk, with the end marker behind it",
        HI,
        chunk(content="It"),
        chunk("length") | {"error": {"code": 502, "message": "The host went away."}},
        DONE,
    ),
    failure("a rejected field", HI, 400, "The field 'colour' means nothing here.", param="colour"),
    failure("an unknown model", HI, 404, "No model is called m.", code="model_not_found"),
    failure("the provider's own rate limit", HI, 429, "Slow down, account 12345."),
]
