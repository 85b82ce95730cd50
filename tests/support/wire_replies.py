"""A scripted reply in each API's own form: whole, and as events."""

import base64
import json
from dataclasses import dataclass, field
from itertools import count

_ids = count()


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """The tool calls, as pairs of a name and its arguments."""
    fault: str | None = None
    """How the reply fails: "status" is a 500, "inside" an error in a 200, and "cut" a hang-up."""
    stop: str | None = None
    """An unusual stop reason, in the API's own words. For Responses it is the message's phase."""
    model: str = "scripted"
    signature: str | None = None
    """The signature of the thinking block that a reply in Messages then has."""


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def chat(reply):
    calls = [
        {
            "id": f"call_{next(_ids)}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in reply.calls
    ]
    head = {"id": f"chat_{next(_ids)}", "created": 1, "model": reply.model}
    finish = "content_filter" if reply.fault == "inside" else "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": reply.text or None} | (
        {"tool_calls": calls} if calls else {}
    )
    whole = head | {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }

    deltas = [{"role": "assistant"}, *({"content": part} for part in halves(reply.text))]
    for index, call in enumerate(calls):
        deltas.append(
            {
                "tool_calls": [
                    call | {"index": index, "function": call["function"] | {"arguments": ""}}
                ]
            }
        )
        for part in halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": "tool_calls" if calls else "stop"})
    events = [
        head | {"object": "chat.completion.chunk", "choices": [{"index": 0, **c}]} for c in choices
    ]
    if reply.fault == "inside":
        events.append({"error": {"message": "overloaded"}})
    return whole, [*(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n"]


def responses(reply):
    output = [{"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []}]
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        output.append(
            {
                "type": "message",
                "id": f"msg_{next(_ids)}",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            }
            | ({"phase": reply.stop} if reply.stop else {})
        )
    for name, arguments in reply.calls:
        namespace, _, bare = name.rpartition(".")
        call = {
            "type": "function_call",
            "id": f"fc_{next(_ids)}",
            "call_id": f"call_{next(_ids)}",
            "name": bare,
        }
        output.append(
            call
            | {"arguments": json.dumps(arguments)}
            | ({"namespace": namespace} if namespace else {})
        )
    status = "incomplete" if reply.fault == "inside" else "completed"
    head = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "model": reply.model}
    whole = head | {"status": status, "output": output}

    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(output):
        events += [
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for stage in ("added", "done")
        ]
    events.append({"type": f"response.{status}", "response": whole})
    return whole, named([event | {"sequence_number": at} for at, event in enumerate(events)])


def messages(reply):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": reply.signature or "s"}]
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in reply.calls
    ]
    stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "usage": usage,
    }
    whole = head | {
        "content": content,
        "stop_reason": "refusal" if reply.fault == "inside" else stop,
    }

    events = [{"type": "message_start", "message": head | {"content": []}}, {"type": "ping"}]
    for index, block in enumerate(content):
        opening, deltas = block, []
        if block["type"] == "text":
            opening, deltas = (
                block | {"text": ""},
                [{"type": "text_delta", "text": p} for p in halves(reply.text)],
            )
        elif block["type"] == "thinking":
            opening = block | {"thinking": "", "signature": ""}
            deltas = [
                {"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")
            ]
        elif block["type"] == "tool_use":
            opening = block | {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p}
                for p in halves(json.dumps(block["input"]))
            ]
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [
            {"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas
        ]
        events.append({"type": "content_block_stop", "index": index})
    if reply.fault == "inside":
        events.append(
            {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        )
    events += [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return whole, named(events)


def named(events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def gemini(reply):
    parts = [{"text": "Hm.", "thought": True}]
    parts += [{"text": part} for part in halves(reply.text)]
    parts += [
        {"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls
    ]
    parts[-1] |= {"thoughtSignature": base64.b64encode(b"%d" % next(_ids)).decode()}
    end = {"finishReason": "SAFETY" if reply.fault == "inside" else reply.stop or "STOP"}

    def answer(some, **more):
        candidate = {"content": {"role": "model", "parts": some}, "index": 0, **more}
        return {"candidates": [candidate], "modelVersion": reply.model}

    events = [*(answer([part]) for part in parts[:-1]), answer(parts[-1:], **end)]
    return answer(parts, **end), [f"data: {json.dumps(event)}\r\n\r\n" for event in events]


def ollama(reply):
    calls = [{"function": {"name": name, "arguments": args}} for name, args in reply.calls]

    def line(text, done=False, **more):
        message = {"role": "assistant", "content": text, **more}
        end = {"done_reason": reply.stop or "stop"} if done else {}
        return {"model": reply.model, "message": message, "done": done, **end}

    called = {"tool_calls": calls} if calls else {}
    lines = [line("", thinking="Hm."), *map(line, halves(reply.text)), line("", **called)]
    whole, last = line(reply.text, True, **called), line("", True)
    if reply.fault == "inside":
        whole = last = {"error": "overloaded"}
    return whole, [f"{json.dumps(one)}\n" for one in (*lines, last)]


BY_PATH = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
    "/api/chat": ollama,
}


def format_of(path):
    if "/publishers/anthropic/" in path:
        return None if "/count-tokens:" in path else messages
    return next(
        (form for end, form in BY_PATH.items() if path.partition("?")[0].endswith(end)), None
    )
