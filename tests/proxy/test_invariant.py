"""A model is never told that it saw an image that it did not, nor loses one without being told."""

import json
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from websockets.exceptions import ConnectionClosed

from tests.support.pictures import encoded, noise, png
from tests.support.provider import Provider, plain
from tests.support.sdks import ERRORS, SDKS, Gemini, Said, ToolResult, User
from tests.support.sockets import SocketChat
from tests.support.talk import Talk
from tests.support.threads import BOUND, as_seen, scripted_claude, switch_threads_on
from tests.support.wire_replies import Reply

STEPS = 40
PROVIDERS = [
    *[Provider()] * 4,
    Provider(max_images=1),
    Provider(max_images=2),
    Provider(max_request_bytes=4000),
    Provider(formats=("PNG", "JPEG")),
    Provider(min_side=28),
    Provider(user_images_only=True),
    Provider(text_only=True),
]
# Any of these may be the words for any limit, so most are misleading.
WORDS = [
    *("At most 2 images", "Request too large", "Invalid image", "图片解析错误", "单次最多2张图片"),
    *("Das Bild ist zu groß", "Kuvaa ei voitu lukea", "<h1>Error</h1>", ""),
]
IMAGES = [None, png(1), png(2), png(4)[:99], encoded(noise(5), "JPEG")]
# What stands in each image's place: its data, or a note.
MARK = re.compile(r'\[An image (?!that this tool)[^\]]*|[",](?:iVBORw|[/_]9j)')


def nonsense(dice):
    return "".join(dice.choices("zqxj жщ 龘7", k=12))


def random_provider(dice):
    """Return a provider with a random limit and wording, which may also fail once at random."""

    def error():
        return dice.choice([400, 404, 413, 415, 422]), dice.choice([*WORDS, *[nonsense(dice)] * 4])

    failures = [error()] if dice.random() < 0.15 else []
    return replace(dice.choice(PROVIDERS), wording=dice.choice([None, error()]), failures=failures)


def test_random_conversations(home, model):
    server = home.serve()
    told = Counter()
    for seed, form in enumerate(SDKS):
        told += converse(random.Random(seed), form, server, model)
    # Or the test would pass on a proxy that does nothing.
    assert told["seen"] > 100
    assert min(told["withheld"], told["undecodable"], told["refused"], told["passed"]) > 5, told


def converse(dice, form, server, model):
    """Hold a random conversation, and check every request that reaches the model.

    Each entry is paired with what it means, since equal meanings are the same conversation.
    """
    kind, streamed = SDKS[form]
    sdk = kind(server.upstream(model.url), streamed)
    chats, answered, told, took_images = [[]], set(), Counter(), set()

    def new_message():
        user = User(dice.choice(["Look.", "Why?"]), dice.choice(IMAGES))
        return user, (user.text, user.image)

    for step in range(STEPS):
        chat = dice.choice(chats[-3:])
        action = dice.choices(["go on", "fork", "edit", "new"], [8, 2, 2, 1])[0]
        if action != "go on":
            chats.append(chat := [] if action == "new" else chat[: dice.randint(0, len(chat))])
        users = [at for at, (entry, _) in enumerate(chat) if isinstance(entry, User)]
        if action == "edit" and users:
            chat[dice.choice(users)] = new_message()
        if chat and isinstance(said := chat[-1][0], Said) and said.call_id:
            chat.append((ToolResult(said, png(3)), "result"))
        elif not chat or isinstance(chat[-1][0], Said):
            chat.append(new_message())
        if step == STEPS // 2 and streamed:
            server.restart()

        who = {"model": dice.choice("aaab"), "key": dice.choice("kkkkl")}
        # Few texts, so that different replies often read alike.
        reply = Reply(
            dice.choice(["Yes.", "No."]),
            dice.choice([[], [], [("zoom", {})]]),
            dice.choice([None] * 8 + ["status", "inside", "cut"]),
        )
        model.provider, model.queue[:], said = random_provider(dice), [reply], None
        if is_passing := dice.random() < 0.1:
            model.provider = Provider(failures=[(400, nonsense(dice))])
        model.requests.clear()
        with suppress(*ERRORS):
            said = sdk.but(**who).send([entry for entry, _ in chat])

        first, sent = model.requests[0], model.requests[-1]
        assert len(model.requests) <= 4
        assert sum(request.status in (200, 500) for request in model.requests) <= 1
        if is_passing and not {data for _, data in first.pictures} & {*IMAGES[3:]}:
            assert sent.raw == first.raw, "a passing error changes nothing that is sound"
            told["passed"] += sent is not first
        with_image = [at for at, (entry, _) in enumerate(chat) if getattr(entry, "image", None)]
        for at, mark in zip(with_image, MARK.findall(sent.raw.decode()), strict=True):
            before = [meaning for _, meaning in chat[:at]]
            if kind is Gemini:  # whose client removes old images, so only the words count
                before = [entry.text if isinstance(entry, User) else m for entry, m in chat[:at]]
            occurrence = (who["model"], *before, chat[at][1])
            if "was shown to you" in mark:
                assert occurrence in answered, f"{form}, step {step}"
                assert "read_image" in mark or chat[at][0].image == IMAGES[3]
                told["seen"] += 1
            elif "not seen" in mark and "read_image" in mark:
                told["withheld"] += 1
            elif "provider refused" in mark:
                was_left_out = (who["model"], "refused", *before) in answered
                assert was_left_out or who["model"] not in took_images, f"{form}, step {step}"
                answered.add((who["model"], "refused", *before))
                told["refused"] += 1
            elif mark.startswith("["):
                assert chat[at][0].image == IMAGES[3], f"{form}, step {step}"
                told["undecodable"] += 1
            elif sent.status == 200 and not reply.fault:
                answered.add(occurrence)
                took_images.add(who["model"])
        if said:  # a client may keep a reply that ended badly
            chat.append((said, (reply.text, bool(reply.calls))))
    return told


def test_random_conversations_in_threads(home):
    server, kinds = home.serve(), Counter()
    for seed, form in enumerate(["messages", "messages streamed"]):
        with scripted_claude() as model:
            converse_in_threads(random.Random(seed), form, server, model)
        kinds.update(f"{request.kind} {request.status}" for request in model.requests)
    assert kinds["continue 200"] > 40
    assert min(kinds["continue 404"], kinds["continue 400"], kinds["create 200"]) > 1


def converse_in_threads(dice, form, server, model):
    """Check that the model gets what the client sent, or a true note in place of an image."""
    kind, streamed = SDKS[form]
    sdk = kind(server.upstream(model.url), streamed, model=BOUND)
    switch_threads_on(server, model)
    chats, answered = [[]], set()
    for step in range(2 * STEPS):
        chat = dice.choice(chats[-2:])
        action = dice.choices(["go on", "fork", "edit", "new", "expire"], [24, 2, 1, 1, 2])[0]
        if action == "expire":
            model.threads.clear()
        elif action != "go on":
            chats.append(chat := [] if action == "new" else chat[: dice.randint(0, len(chat))])
        if action == "edit" and chat:
            chat[0] = User(f"Edit {step}.", png(1))
        if chat and isinstance(chat[-1], Said) and chat[-1].call_id:
            chat.append(ToolResult(chat[-1], png(3)))
        elif not chat or isinstance(chat[-1], Said):
            chat.append(User(dice.choice(["Look.", "Why?"]), dice.choice(IMAGES[:3])))
        if step == STEPS and streamed:
            server.restart()

        who = {"key": dice.choice("k" * 19 + "l"), "system": dice.choice("s" * 29 + "t")}
        fault = dice.choice([None] * 20 + ["status", "inside", "cut"])
        reply = Reply(dice.choice(["Yes.", "No."]), dice.choice([[], [("zoom", {})]]), fault)
        wording = dice.choice([None, (400, "单次最多2张图片"), (422, "Höchstens 2 Bilder")])
        model.provider = Provider(max_images=dice.choice([None] * 9 + [2]), wording=wording)
        model.queue[:], said, before = [reply], None, len(model.requests)
        with suppress(*ERRORS):
            said = sdk.but(**who).send(chat)
        assert said or fault, f"{form}, step {step}"

        # A request that was refused reached no model, and at most one other may have.
        (sent,) = (one for one in model.requests[before:] if one.status in (200, 500))
        given, wanted = plain(sent.seen.body["messages"]), plain(sdk.wire(chat))
        for at, (ours, theirs) in enumerate(zip(given, wanted, strict=True)):
            occurrence = as_seen({"messages": wanted[: at + 1]})
            if ours == theirs:
                answered |= set() if fault else {occurrence}
                continue
            note = re.search(r'{"type": "text", "text": "\[An image .*?\]"}', json.dumps(ours))[0]
            image = re.search(r'{"type": "image".*?}}', json.dumps(theirs))[0]
            assert json.loads(json.dumps(ours).replace(note, image)) == theirs
            assert "was shown to you" not in note or occurrence in answered, f"{form}, step {step}"
        assert sent.seen.body["system"] == who["system"]
        chat += [said] if said else []


def test_random_conversations_on_sockets(home, model):
    server, model.has_sockets, told = home.serve(), True, Counter()
    for seed, limit in enumerate([None, 3]):
        talk = Talk(server, model, "responses")
        talk.set_rule(maxImages=limit)
        with SocketChat(talk.sdk) as client:
            told += converse_on_sockets(random.Random(seed), client, server, model)
    assert min(told["seen"], told["continued"]) > 20, told
    assert min(told["seen in a chain"], told["resent"]) > 5, told


def converse_on_sockets(dice, client, server, model):
    """Hold a random conversation, and check all that the provider holds of its frames."""
    chats, answered, told = [[]], set(), Counter()
    for step in range(STEPS):
        chat, lane = dice.choice([(chats[-1], {})] * 5 + [(chats[0], {"stream_id": "first"})])
        event = dice.choices([None, "branch", "reconnect", "expiry", "warm-up"], [12, 1, 2, 1, 1])[
            0
        ]
        if event == "branch" or len(chat) > 20:
            chats.append(chat := chat[: dice.randint(0, len(chat))])
        elif event == "expiry" and model.sockets:
            model.sockets[-1].forget()
        if step == STEPS // 2:
            server.restart()
        if event == "reconnect" or step == STEPS // 2:
            client.reconnect()
        if chat and isinstance(said := chat[-1][0], Said) and said.call_id:
            chat.append((ToolResult(said, image := dice.choice(IMAGES[1:])), image))
        elif not chat or isinstance(chat[-1][0], Said):
            chat.append((user := User(dice.choice(["Look.", "Why?"]), dice.choice(IMAGES)), user))

        name, history = dice.choice("a" * 7 + "b"), [entry for entry, _ in chat]
        fault = dice.choice([None] * 12 + ["status", "inside", "cut"])
        reply = Reply(dice.choice(["Yes.", "No."]), dice.choice([[], [("zoom", {})]]), fault)
        provider = random_provider(dice) if step % 3 == 0 else Provider()  # a refusal ends a chain
        model.provider, model.queue[:], said = provider, [reply], None
        with suppress(*ERRORS, ConnectionClosed):
            fields = {"generate": False} if event == "warm-up" else {}
            said = client.send(history, model=name, **lane, **fields)
        if model.queue:  # the model was not reached
            continue

        sent = model.requests[-1]
        moved = sent.whole.raw.count(b"returned by a tool above")
        assert len(sent.whole.body["input"]) == 1 + moved + len(client.sdk.wire(history)), (
            f"step {step}"
        )
        told["continued"] += "previous_response_id" in sent.body
        with_image = [at for at, entry in enumerate(history) if getattr(entry, "image", None)]
        for at, mark in zip(with_image, MARK.findall(sent.whole.raw.decode()), strict=True):
            occurrence = (name, *(meaning for _, meaning in chat[: at + 1]))
            if "was shown to you" in mark:
                assert occurrence in answered, f"step {step}"
                told["seen"] += 1
                told["seen in a chain"] += "previous_response_id" in sent.body
            elif mark.startswith("["):
                is_withheld = "not seen" in mark and ("read_image" in mark or "refused" in mark)
                assert is_withheld or history[at].image == IMAGES[3], f"step {step}"
            elif not fault:
                answered.add(occurrence)
        if said:
            chat.append((said, (reply.text, bool(reply.calls))))
    return told + Counter(resent=client.resends)
