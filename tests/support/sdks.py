"""One conversation, said through each vendor's official SDK.

A history is a list of `User`, `ToolResult` and `Said`. Only `Said` is in a vendor's own form:
it is what the SDK returned, put back as real clients do.
"""

from dataclasses import dataclass, replace

import anthropic
import httpx
import httpx2
import ollama
import openai
import pybase64
import pydantic
from google import genai

ERRORS = (
    openai.OpenAIError,
    anthropic.AnthropicError,
    httpx2.HTTPError,
    httpx.HTTPError,
    genai.errors.APIError,
    ollama.ResponseError,
    pydantic.ValidationError,
)
READ_IMAGE = {"type": "object", "properties": {"id": {"type": "string"}}}


def labelled_png(data):
    """Return a data URI that labels the image as a PNG, whatever it is."""
    return f"data:image/png;base64,{pybase64.b64encode_as_string(data)}"


@dataclass(frozen=True)
class User:
    text: str
    image: bytes | None = None
    cached: bool = False
    as_string: bool = False


@dataclass(frozen=True)
class Said:
    items: list
    call_id: str | None = None


@dataclass(frozen=True)
class ToolResult:
    call: Said
    image: bytes


@dataclass(frozen=True)
class Sdk:
    base_url: str
    streamed: bool
    model: str = "vision-1"
    key: str = "sk-first-provider-key"
    system: str = "Be brief."
    tool: str | None = "picledger_read_image"

    CACHE_MARKER = ()

    def but(self, **changes):
        return replace(self, **changes)

    def content(self, user):
        if user.as_string:
            return user.text
        blocks = [{"type": self.TEXT, "text": user.text}]
        blocks += [self.image(user.image)] if user.image else []
        blocks[-1] |= self.CACHE_MARKER if user.cached else {}
        return blocks

    def wire(self, history):
        forms = {
            User: lambda user: [{"role": "user", "content": self.content(user)}],
            Said: lambda said: said.items,
            ToolResult: self.tool_result,
        }
        return [item for entry in history for item in forms[type(entry)](entry)]

    def edited(self, text):
        return Said([{"role": "assistant", "content": text}])

    def options(self):
        return {"api_key": self.key, "max_retries": 0, "http_client": HTTP}


class Chat(Sdk):
    TEXT, CACHE_MARKER = "text", {"cache_control": {"type": "ephemeral"}}

    def image(self, data):
        return {"type": "image_url", "image_url": {"url": labelled_png(data)}}

    def tool_result(self, result):
        answer = {"role": "tool", "tool_call_id": result.call.call_id, "content": "Attached."}
        return [answer, {"role": "user", "content": [self.image(result.image)]}]

    def send(self, history):
        api = openai.OpenAI(base_url=f"{self.base_url}/v1", **self.options()).chat.completions
        tools = [
            {
                "type": "function",
                "function": {"name": self.tool or "other", "parameters": READ_IMAGE},
            }
        ]
        request = {
            "model": self.model,
            "tools": tools,
            "messages": [{"role": "system", "content": self.system}, *self.wire(history)],
        }
        if self.streamed:
            with api.stream(**request) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = api.create(**request).choices[0].message
        return Said([message.to_dict()], message.tool_calls and message.tool_calls[0].id)


class Responses(Sdk):
    TEXT, CACHE_MARKER = "input_text", {"prompt_cache_breakpoint": {"mode": "explicit"}}

    def image(self, data):
        return {"type": "input_image", "image_url": labelled_png(data)}

    def tool_result(self, result):
        return [
            {
                "type": "function_call_output",
                "call_id": result.call.call_id,
                "output": [self.image(result.image)],
            }
        ]

    def send(self, history):
        api = openai.OpenAI(base_url=f"{self.base_url}/v1", **self.options()).responses
        items = [{"role": "developer", "content": self.system}, *self.wire(history)]
        answer = api.create(model=self.model, tools=self.tools, input=items, stream=self.streamed)
        output = ([*answer][-1].response if self.streamed else answer).output
        return self.said([item.to_dict() for item in output])

    @property
    def tools(self):
        return [{"type": "function", "name": self.tool or "other", "parameters": READ_IMAGE}]

    def said(self, items):
        return Said(items, items[-1].get("call_id") if items else None)


class Messages(Sdk):
    TEXT, CACHE_MARKER = "text", {"cache_control": {"type": "ephemeral"}}

    def image(self, data):
        source = {
            "type": "base64",
            "media_type": "image/png",
            "data": pybase64.b64encode_as_string(data),
        }
        return {"type": "image", "source": source}

    def tool_result(self, result):
        block = {
            "type": "tool_result",
            "tool_use_id": result.call.call_id,
            "content": [self.image(result.image)],
        }
        return [{"role": "user", "content": [block]}]

    def send(self, history):
        api = anthropic.Anthropic(base_url=self.base_url, **self.options()).messages
        tools = [{"name": self.tool or "other", "input_schema": READ_IMAGE}]
        request = {
            "model": self.model,
            "max_tokens": 99,
            "system": self.system,
            "tools": tools,
            "messages": self.wire(history),
        }
        if self.streamed:
            with api.stream(**request) as stream:
                content = stream.get_final_message().content
        else:
            content = api.create(**request).content
        said = {"role": "assistant", "content": [block.to_dict() for block in content]}
        return Said([said], getattr(content[-1], "id", None))


class Gemini(Sdk):
    def image(self, data):
        return {"inline_data": {"mime_type": "image/png", "data": data}}

    def wire(self, history):
        def contents(entry):
            if isinstance(entry, Said):
                return entry.items
            if isinstance(entry, User):
                parts = [{"text": entry.text}, *([self.image(entry.image)] if entry.image else [])]
            else:
                result = {"name": entry.call.call_id, "response": {}}
                parts = [{"function_response": result | {"parts": [self.image(entry.image)]}}]
            return [{"role": "user", "parts": parts}]

        return [content for entry in history for content in contents(entry)]

    def edited(self, text):
        return Said([{"role": "model", "parts": [{"text": text}]}])

    def client(self):
        options = {"base_url": self.base_url, "client_args": PLAIN, "async_client_args": PLAIN}
        return genai.Client(api_key=self.key, http_options=options)

    def send(self, history):
        tool = {"name": self.tool or "other", "parameters_json_schema": READ_IMAGE}
        config = {"system_instruction": self.system, "tools": [{"function_declarations": [tool]}]}
        request = {"model": self.model, "contents": self.wire(history), "config": config}
        with self.client() as client:
            if self.streamed:
                pieces = [*client.models.generate_content_stream(**request)]
            else:
                pieces = [client.models.generate_content(**request)]
        calls = pieces[-1].function_calls
        return Said([piece.candidates[0].content for piece in pieces], calls and calls[0].name)


class Ollama(Sdk):
    def wire(self, history):
        def messages(entry):
            if isinstance(entry, Said):
                return entry.items
            role, text = ("user", entry.text) if isinstance(entry, User) else ("tool", "Attached.")
            return [{"role": role, "content": text, "images": entry.image and [entry.image]}]

        return [message for entry in history for message in messages(entry)]

    def send(self, history):
        client = ollama.Client(self.base_url, headers={"Authorization": self.key}, **PLAIN)
        function = {"name": self.tool or "other", "parameters": READ_IMAGE}
        answer = client.chat(
            self.model,
            [{"role": "system", "content": self.system}, *self.wire(history)],
            tools=[{"type": "function", "function": function}],
            stream=self.streamed,
        )
        pieces = [piece.message for piece in (answer if self.streamed else [answer])]
        calls = [call for piece in pieces for call in piece.tool_calls or []]
        text = "".join(piece.content for piece in pieces)
        said = {"role": "assistant", "content": text, "tool_calls": calls or None}
        return Said([said], calls[0].function.name if calls else None)


PLAIN = {
    "trust_env": False,
    "verify": httpx.create_ssl_context(),
    "limits": httpx.Limits(max_keepalive_connections=0),
}
HTTP = httpx2.Client(trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))
SDKS = {
    f"{sdk.__name__.lower()}{' streamed' if streamed else ''}": (sdk, streamed)
    for sdk in (Chat, Responses, Messages, Gemini, Ollama)
    for streamed in (False, True)
}
FORMATS = [form for form in SDKS if "streamed" in form]
