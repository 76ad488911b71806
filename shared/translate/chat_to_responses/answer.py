"""A Responses answer as a chat answer."""

from shared.translate.chat_to_responses.output import SUMMARY_SEPARATOR, ResponseBody
from shared.translate.chat_to_responses.reasoning import reasoning_detail
from shared.translate.chat_writer import ChatWriter, assistant_message
from shared.translate.reading import read_answer
from shared.wire.json import Json


def whole_answer(body: Json, writer: ChatWriter, origin: str) -> Json:
    response = read_answer(body, ResponseBody)
    output = response.output or []
    messages = [item for item in output if item.type == "message"]
    reasoning = [item for item in output if writer.shows_reasoning and item.type == "reasoning"]
    calls = [
        writer.tool_call(item.call_id, item.name or "", item.call_text) for item in output if item.is_call
    ]
    details = (
        reasoning_detail(item.encrypted_content, item.text, origin, index)
        for index, item in enumerate(reasoning)
    )
    message = assistant_message(
        text="".join(item.text for item in messages),
        calls=calls,
        reasoning=SUMMARY_SEPARATOR.join(filter(None, (item.shown_reasoning for item in reasoning))),
        details=[detail for detail in details if detail],
        refusal="".join(item.refusal for item in messages),
    )
    reason = response.finish_reason(called=bool(calls))
    return writer.completion(response.id, message, reason, response.chat_usage())
