"""A conversation with the scripted model, through the proxy and a vendor's SDK."""

from tests.support.pictures import png
from tests.support.sdks import SDKS, ToolResult, User
from tests.support.wire_replies import Reply

PICTURE = User("Look.", png(1))
NEXT, LAST = User("And?"), User("Well?")
CALL = Reply("Zooming.", [("zoom", {"level": 2})])


class Talk:
    def __init__(self, server, model, form):
        kind, streamed = SDKS[form]
        self.server, self.model = server, model
        self.sdk = kind(server.upstream(model.url), streamed)
        self.provider_name = self.sdk.base_url.split("/")[-2]

    def set_rule(self, **rule):
        body = {"providers": {self.provider_name: rule}}
        self.server.api.put("/api/once/config", json=body).raise_for_status()

    def say(self, history, reply=None, **changes):
        self.model.queue[:] = [reply] if reply else []
        return self.sdk.but(**changes).send(history)

    def images(self, history, **changes):
        self.say(history, **changes)
        return self.sent.images

    def statuses(self, history, **changes):
        """Send one request, and return the status of each try that it took."""
        before = len(self.model.requests)
        self.say(history, **changes)
        return [request.status for request in self.model.requests[before:]]

    @property
    def sent(self):
        return self.model.requests[-1]

    def opening(self):
        """Send the picture, and return the history with the reply to it."""
        return [PICTURE, self.say([PICTURE])]

    def loop(self, images, history=(NEXT,), **changes):
        """Take one tool step for each image, get a last reply, and return the whole history."""
        history = [*history]
        for step, image in enumerate(images):
            call = self.say(history, Reply(f"Step {step}.", [("shoot", {})]), **changes)
            history += [call, ToolResult(call, image)]
        return [*history, self.say(history, **changes)]
