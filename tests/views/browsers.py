"""Chromium and Firefox behind the same few actions, all made with a real pointer and keyboard."""

import json
import os
import re
import subprocess
from base64 import b64decode
from contextlib import contextmanager, suppress
from itertools import count

# Far from the data's own time zone, which a page must keep to.
ZONE = "America/Denver"
QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Firefox's remote agent itself turns off updates, telemetry and the like.
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
}
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "Home": "\ue011", "Shift": "\ue008"}
KEYS |= {"ArrowDown": "\ue015", "ArrowUp": "\ue013", "ArrowRight": "\ue014"}


class Browser:
    def __init__(self):
        self.troubles, self.path, self.name = [], None, None

    def texts(self, selector):
        return self.js(f"all({json.dumps(selector)}).map(it => it.textContent.trim())")

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector):
        return self.js(f"$({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def bring(self, selector):
        self.js(f"$({json.dumps(selector)}).scrollIntoView({{block: 'center', inline: 'center'}})")
        return self.box(selector)

    def click(self, selector):
        box = self.bring(selector)
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def type(self, selector, *keys):
        self.js(f"$({json.dumps(selector)}).focus()")
        self.press(*keys)

    def settle(self):
        self.js("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


class Chromium(Browser):
    @classmethod
    @contextmanager
    def started(cls, program, _):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser, self = (
                playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM),
                cls(),
            )
            self.page = page = browser.new_page(timezone_id=ZONE)
            page.on("pageerror", lambda error: self.troubles.append(error))
            page.on("console", lambda message: self.troubles.append(message.text))
            page.on("dialog", lambda it: (self.troubles.append(it.message), it.dismiss()))
            page.on("request", lambda it: self.note_request(it.url))
            yield self
            browser.close()

    def note_request(self, url):
        if url != self.path.as_uri() and not url.startswith(("data:", "blob:")):
            self.troubles.append(url)

    def open(self, path):
        self.path = path
        self.page.goto(path.as_uri())

    def js(self, expression):
        return self.page.evaluate(expression)

    def resize(self, width, height=800):
        self.page.set_viewport_size({"width": width, "height": height})

    def point(self, x, y):
        self.page.mouse.move(x, y)

    def drag(self, start, *path, shift=False):
        self.point(*start)
        if shift:
            self.page.keyboard.down("Shift")
        self.page.mouse.down()
        for place in path:
            self.point(*place)
        self.page.mouse.up()
        if shift:
            self.page.keyboard.up("Shift")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def pdf(self):
        return self.page.pdf(prefer_css_page_size=True)


class Firefox(Browser):
    """By WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    @classmethod
    @contextmanager
    def started(cls, program, profile):
        from websockets.sync.client import connect

        lines = (f'user_pref("{key}", {json.dumps(it)});\n' for key, it in QUIET_FIREFOX.items())
        (profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", profile]
        process = subprocess.Popen(
            [*command, "--remote-debugging-port", "0"],
            env=os.environ | {"TZ": ZONE, "HOME": str(profile)},
            stdout=subprocess.DEVNULL,
            stderr=(log := (profile / "log").open("w")),
        )
        try:
            self = cls()
            while not (
                found := re.search(r"listening on (ws://\S+)\n", (profile / "log").read_text())
            ):
                with suppress(subprocess.TimeoutExpired):
                    raise RuntimeError(f"Firefox ended with status {process.wait(0.1)}.")
            with connect(f"{found[1]}/session", proxy=None, max_size=None) as self.socket:
                self.numbers = count()
                self.send("session.new", capabilities={})
                self.tab = self.send("browsingContext.create", type="tab")["context"]
                events = ["log.entryAdded", "browsingContext.userPromptOpened"]
                self.send("session.subscribe", events=events, contexts=[self.tab])
                yield self
        finally:
            process.terminate()
            process.wait()
            log.close()

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(120))).get("id") != number:
            self.troubles.append(answer)
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path):
        self.path = path
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

    def js(self, expression):
        wrapped = f"Promise.resolve({expression}).then(it => JSON.stringify(it ?? null))"
        where = {"target": {"context": self.tab}, "awaitPromise": True}
        answer = self.send("script.evaluate", expression=wrapped, **where)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def resize(self, width, height=800):
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", context=self.tab, viewport=size)

    def act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])

    def point(self, x, y):
        self.act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def drag(self, start, *path, shift=False):
        first, *rest = (
            {"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, *path)
        )
        down, up = ({"type": it, "button": 0} for it in ("pointerDown", "pointerUp"))
        if shift:
            self.act("key", {"type": "keyDown", "value": KEYS["Shift"]})
        self.act("pointer", first, down, *rest, up)
        if shift:
            self.act("key", {"type": "keyUp", "value": KEYS["Shift"]})

    def press(self, *keys):
        strokes = ((way, KEYS.get(key, key)) for key in keys for way in ("keyDown", "keyUp"))
        self.act("key", *({"type": way, "value": value} for way, value in strokes))

    def pdf(self):
        answer = self.send("browsingContext.print", context=self.tab, orientation="landscape")
        return b64decode(answer["data"])


PROGRAMS = {"chromium": Chromium, "firefox-esr": Firefox}
