import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from weather import API, BASE_URL, KEY, MODEL, QUESTIONS, get_weather, report

if API == "messages":
    model = AnthropicModel(MODEL, provider=AnthropicProvider(base_url=BASE_URL, api_key=KEY))
else:
    model_class = {"chat": OpenAIChatModel, "responses": OpenAIResponsesModel}[API]
    model = model_class(MODEL, provider=OpenAIProvider(base_url=f"{BASE_URL}/v1", api_key=KEY))
agent = Agent(model, tools=[get_weather])


async def whole(question, history):
    result = await agent.run(question, message_history=history)
    return result.output, result.all_messages()


async def streamed(question, history):
    async with agent.run_stream(question, message_history=history) as result:
        return await result.get_output(), result.all_messages()


async def main():
    for ask in (whole, streamed):
        history, answers = [], []
        for question in QUESTIONS:
            answer, history = await ask(question, history)
            answers.append(answer)
        report(answers)


asyncio.run(main())
