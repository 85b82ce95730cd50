"""Chat Completions requests as agents send them. Their text is Python's own manual."""

import json
from pydoc_data.topics import topics

from tests.support.pictures import data_uri

REPLY = "I see it."

# Node is faster on a body that is all ASCII, so this favours the peer.
_MANUAL = "".join(topics.values()).encode("ascii", "ignore").decode()


def texts(count, length):
    starts = (n * length % (len(_MANUAL) - length) for n in range(count))
    return [_MANUAL[start : start + length] for start in starts]


def request(messages, **more):
    body = {"model": "m", "messages": messages, **more}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def talk(count, length):
    """Return an even number of messages, by the user and the assistant in turn."""
    roles = ["user", "assistant"] * (count // 2)
    return [{"role": r, "content": t} for r, t in zip(roles, texts(count, length), strict=True)]


def ask(text="And?"):
    return {"role": "user", "content": text}


def look(*images):
    uris = (data_uri(one, "image/jpeg" if one[:1] == b"\xff" else "image/png") for one in images)
    blocks = [{"type": "image_url", "image_url": {"url": uri}} for uri in uris]
    return ask([{"type": "text", "text": "What is wrong here?"}, *blocks])


def answered(messages):
    """Return each message, followed by the scripted model's reply."""
    return [one for m in messages for one in (m, {"role": "assistant", "content": REPLY})]


def agent(steps, result_length):
    """Return a request with a system prompt, twenty tools, and a turn of tool calls."""
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    tools = [
        {"type": "function", "function": {"name": f"t{n}", "description": d, "parameters": schema}}
        for n, d in enumerate(texts(20, 1500))
    ]
    messages = [{"role": "system", "content": texts(1, 10_000)[0]}, ask("Fix the tests.")]
    for n, result in enumerate(texts(steps, result_length)):
        function = {"name": "t0", "arguments": json.dumps({"path": f"src/{n}.py"})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return request(messages, tools=tools)
