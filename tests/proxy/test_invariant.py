"""No model is ever sent a placeholder for an occurrence that it has not answered."""

import random
import re
from contextlib import suppress

from storage.files import digest
from tests.support.pictures import png
from tests.support.sdks import ERRORS, SDKS, Said, ToolResult, User
from tests.support.wire_replies import Reply

STEPS = 90


def test_random_conversations(home, model):
    server = home.serve()
    replaced = sum(
        converse(random.Random(seed), form, server, model) for seed, form in enumerate(SDKS)
    )
    assert replaced > 100  # or the test would pass on a proxy that does nothing


def converse(dice, form, server, model):
    """Each entry is paired with what it means, since equal meanings are the same conversation."""
    kind, streamed = SDKS[form]
    sdk = kind(server.upstream(model.url), streamed)
    chats, answered, replaced = [[]], set(), 0

    def new_message():
        user = User(dice.choice(["Look.", "Why?"]), dice.choice([None, png(1), png(2)]))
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
        if step == STEPS // 2:
            server.restart()

        who = {"model": dice.choice("aaab"), "key": dice.choice("kkkkl")}
        # Few texts, so that different replies often read alike.
        reply = Reply(
            dice.choice(["Yes.", "No."]),
            dice.choice([[], [], [("zoom", {})]]),
            dice.choice([None] * 8 + ["status", "inside", "cut"]),
        )
        model.queue[:], said = [reply], None
        with suppress(*ERRORS):
            said = sdk.but(**who).send([entry for entry, _ in chat])

        marks = re.findall(
            rb'base64,|"type": ?"base64"|An image was shown[^)]*', model.requests[-1].raw
        )
        held = [at for at, (entry, _) in enumerate(chat) if getattr(entry, "image", None)]
        for at, mark in zip(held, marks, strict=True):
            occurrence = (*who.values(), *(meaning for _, meaning in chat[: at + 1]))
            if mark.startswith(b"An image"):
                assert occurrence in answered, f"{form}, step {step}"
                assert digest(chat[at][0].image).encode() in mark
                replaced += 1
            elif not reply.fault:
                answered.add(occurrence)
        if said:  # a client may keep a reply that ended badly
            chat.append((said, (reply.text, bool(reply.calls))))
    return replaced
