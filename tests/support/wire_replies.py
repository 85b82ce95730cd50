"""A scripted reply in each API's own form: whole, and as events."""

import json
from dataclasses import dataclass, field
from itertools import count

_ids = count()


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """`(name, arguments)` pairs."""
    fault: str | None = None
    """`status`: HTTP 500. `inside`: an error in a 200. `cut`: the connection drops."""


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
    head = {"id": f"chat_{next(_ids)}", "created": 1, "model": "scripted"}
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
    head = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "model": "scripted"}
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
    content = [{"type": "thinking", "thinking": "Hm.", "signature": f"sig_{next(_ids)}"}]
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in reply.calls
    ]
    stop = "tool_use" if reply.calls else "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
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


BY_ROUTE = {"completions": chat, "responses": responses, "messages": messages}
