"""This module runs the real DeepSeek Harness in a home of its own, against a scripted model."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support.outside import program
from tests.support.pictures import png
from tests.support.processes import end, wait_until
from tests.support.wire_replies import Reply

PRELOAD = Path(__file__).parents[1] / "dsh/preload.cjs"


class Dsh:
    def __init__(self, home, model):
        self.home, self.model, self.program = home, model, program("dsh")
        self.folder = home.work.with_name("dsh")
        self.folder.mkdir()
        self.process = None
        model.is_aside = lambda request: not request.body.get("tools")
        self.use("vis")
        for seed, name in enumerate(("a.png", "b.png")):
            (home.work / name).write_bytes(png(seed, (300 + seed, 400)))

    def env(self):
        names = ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL", "DSH_TELEMETRY_OTLP_URL")
        own = {
            "HOME": str(self.folder),
            "DSH_HOME": str(self.folder),
            "DSH_TELEMETRY_DISABLED": "1",
        }
        return self.home.env() | own | dict.fromkeys(names, self.model.url) | {"MOCK_KEY": "dummy"}

    def use(self, model_id):
        models = [{"id": "vis", "input": ["text", "image"]}, {"id": "plain"}]
        provider = {
            "api": "openai-completions",
            "baseURL": f"{self.model.url}/v1",
            "apiKeyEnv": "MOCK_KEY",
            "models": models,
        }
        patch = [
            {"id": "llm-pi-ai", "config": {"providers": {"mock": provider}}},
            {"id": "agent-default-model", "config": {"provider": "mock", "model": model_id}},
        ]
        (self.folder / "cordis.patch.yml").write_text(json.dumps(patch))

    def picledger(self, *args, status=0, env=None):
        with self.home.start("dsh", *args, env=self.env() | (env or {})) as process:
            said = "".join(process.communicate())
        assert process.returncode == status, said
        return said

    def turn(self, *replies, resume=False):
        """Run one headless turn, and return the requests that the model got in it."""
        self.model.queue[:], before = replies, len(self.model.requests)
        session = ["--session-id", self.session_id] if resume else []
        command = [self.program, "--profile", "headless", *session, "go"]
        result = subprocess.run(
            command,
            env=self.env(),
            cwd=self.home.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return self.model.requests[before:]

    @property
    def session_id(self):
        (folder,) = self.folder.glob("sessions/*/*")
        return folder.name

    def start_web(self, port=0):
        """Start the web profile, and return the URL that logs a browser in."""
        log = self.folder / "web.log"
        with log.open("w") as out:
            self.process = subprocess.Popen(
                [self.program, "--profile", "web", "--no-open", "--port", str(port)],
                env=self.env() | {"NODE_OPTIONS": f"--require {PRELOAD}"},
                cwd=self.home.work,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )
        login = wait_until(lambda: re.search(r"dsh web: (http://[^/]+)(\S+)", log.read_text()), 90)
        self.url = login[1]
        return login[1] + login[2]

    @contextmanager
    def window(self, browser):
        """Start the installed web profile, and yield its page at the first chat."""
        with browser.new_context(
            locale="en-US", viewport={"width": 1280, "height": 860}
        ) as context:
            page = context.new_page()
            page.goto(self.start_web())
            self.open_workspace(page)
            yield page

    def open_workspace(self, page):
        """Click through the first run."""
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Choose workspace").first.click()
        page.get_by_role("button", name="Edit path").click()
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.type(f"{self.home.work}\n")
        page.get_by_role("button", name="Open", exact=True).click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    def open_settings_card(self, page):
        page.get_by_role("button", name="Plugins").click()
        page.get_by_text("picledger", exact=True).first.click()
        page.get_by_text("Image-once", exact=True).first.click()

    def new_chat(self, page):
        page.get_by_role("button", name="New session").first.click()
        expect(page.locator("[data-chat-flow]")).to_have_count(0)

    def open_last_chat(self, page):
        page.get_by_text("A title").first.click()

    def say(self, page, *replies):
        self.model.queue[:] = replies
        page.locator("[contenteditable=true]").first.click()
        page.keyboard.type("go\n")

    def reply_to(self, page, *replies):
        """Run a turn that starts with `replies`. Returns a function that waits for its end, and
        gives the model's last request."""
        ending = f"Done at {len(self.model.requests)}."
        self.say(page, *replies, Reply(ending))

        def finish():
            expect(page.get_by_text(ending)).to_be_visible()
            return self.model.requests[-1]

        return finish

    def close(self):
        if self.process:
            end(self.process)


def call(tool, **arguments):
    return Reply(calls=[(tool, arguments)])


def ask(*options):
    """Script a call of ask_user_choice. By default two of its three options have an image."""
    options = options or [
        {"label": "First", "image": {"path": "a.png"}},
        {"label": "Neither"},
        {"label": "Second (Recommended)", "image": {"path": "b.png"}},
    ]
    question = {
        "id": "q",
        "question": "Which one?",
        "detail": "Look **closely**.",
        "options": options,
    }
    return call("ask_user_choice", questions=[question])


def paste_snippets(request):
    return Reply("\n".join(tool_json(request)["markdown"]))


def tool_json(request):
    return json.JSONDecoder().raw_decode(tool_result(request))[0]


def tool_result(request):
    return next(m["content"] for m in reversed(request.body["messages"]) if m["role"] == "tool")
