from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from weather import API, BASE_URL, KEY, MODEL, QUESTIONS, get_weather, report

if API == "messages":
    model = ChatAnthropic(model=MODEL, base_url=BASE_URL, api_key=KEY)
else:
    model = ChatOpenAI(
        model=MODEL, base_url=f"{BASE_URL}/v1", api_key=KEY, use_responses_api=API == "responses"
    )
agent = create_agent(model, [get_weather])


def whole(state):
    return agent.invoke(state)


def streamed(state):
    """Asking for `messages` makes the agent stream from its model."""
    *_, (_, last_state) = agent.stream(state, stream_mode=["messages", "values"])
    return last_state


for ask in (whole, streamed):
    messages, answers = [], []
    for question in QUESTIONS:
        messages = ask({"messages": [*messages, {"role": "user", "content": question}]})["messages"]
        answers.append(messages[-1].text)
    report(answers)
