"""A model is never told that it saw an image that it did not, nor loses one without being told."""

import random
import re
from collections import Counter
from contextlib import suppress

from tests.support.pictures import encoded, noise, png
from tests.support.provider import Provider
from tests.support.sdks import ERRORS, SDKS, Gemini, Said, ToolResult, User
from tests.support.wire_replies import Reply

STEPS = 40
PROVIDERS = [
    *[Provider()] * 4,
    Provider(max_images=1),
    Provider(max_images=2),
    Provider(max_request_bytes=4000),
    Provider(formats=("PNG", "JPEG")),
    Provider(min_side=28),
]
IMAGES = [None, png(1), png(2), png(4)[:99], encoded(noise(5), "JPEG")]
# What stands in each image's place: its data, or a note.
MARK = re.compile(r'\[An image [^\]]*|[",](?:iVBORw|[/_]9j)')


def test_random_conversations(home, model):
    server = home.serve()
    told = Counter()
    for seed, form in enumerate(SDKS):
        told += converse(random.Random(seed), form, server, model)
    # Or the test would pass on a proxy that does nothing.
    assert told["seen"] > 100
    assert min(told["withheld"], told["undecodable"]) > 5


def converse(dice, form, server, model):
    """Each entry is paired with what it means, since equal meanings are the same conversation."""
    kind, streamed = SDKS[form]
    sdk = kind(server.upstream(model.url), streamed)
    chats, answered, told = [[]], set(), Counter()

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
        model.provider, model.queue[:], said = dice.choice(PROVIDERS), [reply], None
        with suppress(*ERRORS):
            said = sdk.but(**who).send([entry for entry, _ in chat])

        sent = model.requests[-1]
        with_image = [at for at, (entry, _) in enumerate(chat) if getattr(entry, "image", None)]
        for at, mark in zip(with_image, MARK.findall(sent.raw.decode()), strict=True):
            before = [meaning for _, meaning in chat[:at]]
            if kind is Gemini:  # whose client removes old images, so only the words count
                before = [entry.text if isinstance(entry, User) else m for entry, m in chat[:at]]
            occurrence = (*who.values(), *before, chat[at][1])
            if "was shown to you" in mark:
                assert occurrence in answered, f"{form}, step {step}"
                assert "read_image" in mark or chat[at][0].image == IMAGES[3]
                told["seen"] += 1
            elif "not seen" in mark and "read_image" in mark:
                told["withheld"] += 1
            elif mark.startswith("["):
                assert chat[at][0].image == IMAGES[3], f"{form}, step {step}"
                told["undecodable"] += 1
            elif sent.status == 200 and not reply.fault:
                answered.add(occurrence)
        if said:  # a client may keep a reply that ended badly
            chat.append((said, (reply.text, bool(reply.calls))))
    return told
