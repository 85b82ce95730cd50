"""Screenshot loops on a Claude model that binds its reasoning, direct and with `--threads`.

Bytes upstream are given as a multiple of the screenshots' own base64.
"""

from contextlib import closing

import anthropic

from tests.benchmarks.measure import Figure
from tests.support.pictures import png_of
from tests.support.sdks import Messages
from tests.support.service import Home
from tests.support.talk import Talk
from tests.support.threads import BOUND, OpencodeOnClaude, scripted_claude, switch_threads_on
from tests.support.wire_replies import Reply

SHOT_BYTES = 280_000
TARGET = 1.3


def opencode(server, model, steps, proxy):
    agent = OpencodeOnClaude(server.home, model, proxy=proxy)
    switch_threads_on(server, model)
    agent.turn(*agent.screenshots(steps, SHOT_BYTES))


def sdk(server, model, steps, proxy):
    talk = Talk(server, model, "messages streamed")
    switch_threads_on(server, model)
    address = {} if proxy else {"base_url": model.url}
    talk.loop([png_of(step, SHOT_BYTES) for step in range(steps)], model=BOUND, **address)


def sdk_thread_helper(server, model, steps, proxy):
    """Run the loop with the SDK's own thread helper, which is the best that it does alone."""
    form = Messages(model.url, streamed=False)
    client = anthropic.Anthropic(base_url=model.url, **form.options())
    thread = client.beta.messages.thread(model=BOUND, max_tokens=99)
    model.queue[:] = [Reply(f"Step {step}.", [("shoot", {})]) for step in range(steps)]
    reply = thread.send({"role": "user", "content": "Look."})
    for step in range(steps):
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id}
        result["content"] = [form.image(png_of(step, SHOT_BYTES))]
        reply = thread.send({"role": "user", "content": [result]})


def measure(name, client, server, steps, *, proxy):
    with scripted_claude() as model:
        sizes, respond = [], model.provider.refusal

        def forget_earlier(request):
            """Drop what the model has received, or a direct loop of 100 would keep gigabytes."""
            sizes.extend(len(one.raw) for one in model.requests[:-1])
            del model.requests[:-1]
            return respond(request)

        model.provider.refusal = forget_earlier
        client(server, model, steps, proxy)
    pictures = model.requests[-1].seen.pictures
    assert len(pictures) == steps
    sent = sum(sizes) + sum(len(one.raw) for one in model.requests)
    multiple = sent / sum(len(data) * 4 / 3 for _, data in pictures)
    yield Figure(f"{steps} steps: {name}", multiple, "x", at_most=TARGET if proxy else None)
    if proxy:
        yield Figure(
            f"{steps} steps: thinking blocks dropped", model.provider.dropped, "", at_most=0
        )


def run(folder):
    with closing(Home(folder)) as home:
        server = home.serve()
        for steps in (25, 100):
            yield from measure("SDK, threads by proxy", sdk, server, steps, proxy=True)
            yield from measure("SDK's thread helper", sdk_thread_helper, server, steps, proxy=False)
            yield from measure("SDK, direct", sdk, server, steps, proxy=False)
            yield from measure("opencode, threads by proxy", opencode, server, steps, proxy=True)
            yield from measure("opencode, direct", opencode, server, steps, proxy=False)
