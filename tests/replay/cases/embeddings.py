"""Embeddings answers."""

from tests.replay.cases.case import failure, whole

HI = {"model": "m", "input": "Rain", "encoding_format": "base64"}


def answer(embedding, **usage):
    data = [{"object": "embedding", "index": 0, "embedding": embedding}]
    return {"object": "list", "model": "m", "data": data, "usage": usage}


CASES = [
    whole("base64, as it was asked for", HI, answer("AAAAPwAAgL4=", prompt_tokens=2, total_tokens=2)),
    whole("floats in place of base64, and only a total", HI, answer([0.5, -0.25], total_tokens=2)),
    failure("an unknown model", HI, 404, "No model is called m.", code="model_not_found"),
]
