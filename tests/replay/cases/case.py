import json

from tests.support.provider import frame


def whole(name, request, response, status=200):
    body = response if isinstance(response, str) else json.dumps(response)
    return {"name": name, "status": status, "stream": False, "request": request, "response": body}


def streamed(name, request, *events):
    """An event that is a string is sent as it is."""
    body = "".join(event if isinstance(event, str) else frame(event).decode() for event in events)
    return whole(name, request | {"stream": True}, body) | {"stream": True}


def failure(name, request, status, message, **fields):
    return whole(name, request, {"error": {"message": message, **fields}}, status)
