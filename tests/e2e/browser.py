"""Headless Chromium, driven through its DevTools pipe. It has no port, and needs no driver."""

import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import PATIENCE, Json, MissingError

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--remote-debugging-pipe",
]
SHIFT = 8
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowDown": 40}
WHEN_READY = """new Promise((done) => {
  const look = () => (document.body?.ariaBusy === "false"
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now())))
    : setTimeout(look, 5));
  look();
})"""


class Browser:
    """One tab. `problems` has its pages' errors, and `requests` what they fetched."""

    def __init__(self, width: int = 1280, height: int = 900) -> None:
        program = shutil.which("chromium")
        if not program:
            raise MissingError("chromium is missing; tools/test installs it")
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self._home.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        self._process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
                "sh",
                program,
                *flags,
                "about:blank",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "HOME": self._home.name},
            start_new_session=True,
        )
        self._unread = b""
        self._calls = 0
        self._session: Json = {}
        self.problems: list[str] = []
        self.requests: list[str] = []

        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        with self._process:
            pass
        self._home.cleanup()

    def _receive(self) -> Json:
        assert self._process.stdout
        while b"\0" not in self._unread:
            if not select.select([self._process.stdout], [], [], PATIENCE)[0]:
                raise TimeoutError("Chromium does not answer")
            if not (more := os.read(self._process.stdout.fileno(), 1 << 20)):
                raise RuntimeError("Chromium has ended")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message: Json = json.loads(text)
        level = message.get("params", {}).get("entry", {}).get("level")
        if message.get("method") == "Runtime.exceptionThrown" or level == "error":
            self.problems.append(json.dumps(message["params"]))
        if message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **parameters: object) -> Json:
        assert self._process.stdin
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        result: Json = message["result"]
        return result

    def evaluate(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["exceptionDetails"])
        return answer["result"].get("value")

    def cpu_seconds(self) -> float:
        """Of all the browser's processes so far."""
        tab, self._session = self._session, {}
        processes = self.call("SystemInfo.getProcessInfo")["processInfo"]
        self._session = tab
        return float(sum(process["cpuTime"] for process in processes))

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page: Path) -> float:
        """Returns the milliseconds until the page was first drawn whole."""
        self.requests.clear()
        self.call("Page.navigate", url=page.as_uri())
        while self._receive().get("method") != "Page.loadEventFired":
            if self.problems:
                raise RuntimeError(self.problems)
        return float(self.evaluate(WHEN_READY))

    def element(self, selector: str, expression: str) -> Any:
        """`expression` of the first element that matches, which it calls `it`."""
        return self.evaluate(
            f"(it => {expression})(document.querySelector({json.dumps(selector)}))"
        )

    def text(self, selector: str) -> str:
        return str(self.element(selector, "it.textContent"))

    def table(self, selector: str, part: str = "textContent") -> list[list[str]]:
        cells = f"[...it.rows].map((row) => [...row.cells].map((cell) => cell.{part}))"
        return list(self.element(selector, cells))

    def mouse(self, action: str, selector: str, across: float = 0.5, down: float = 8) -> None:
        """`across` is a part of the element's width, and `down` is in pixels."""
        area = self.element(selector, "it.getBoundingClientRect().toJSON()")
        place = {"x": area["x"] + across * area["width"], "y": area["y"] + down}
        button = {} if action == "Moved" else {"button": "left", "clickCount": 1}
        if action == "Dragged":
            action, button = "Moved", {"button": "left", "buttons": 1}
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **place, **button)

    def click(self, selector: str, across: float = 0.5, down: float = 8) -> None:
        for action in ("Pressed", "Released"):
            self.mouse(action, selector, across, down)

    def drag(self, selector: str, start: float, end: float) -> None:
        for action, across in (("Pressed", start), ("Dragged", end), ("Released", end)):
            self.mouse(action, selector, across)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", text=text, modifiers=modifiers, **event
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", modifiers=modifiers, **event)
