"""Firefox over WebDriver BiDi, with the few calls of a Playwright page that the widget's tests use.

Playwright drives only its own build of Firefox, or one that is newer than the ESR.
"""

import json
import os
import re
import subprocess
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import websocket

_OFF = """app.update.enabled app.normandy.enabled browser.newtabpage.enabled browser.search.update
browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled
datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
browser.aboutwelcome.enabled
datareporting.usage.uploadEnabled dom.push.connection.enabled extensions.update.enabled
media.gmp-manager.updateEnabled network.captive-portal-service.enabled
network.connectivity-service.enabled toolkit.telemetry.enabled dom.ipc.processPrelaunch.enabled"""
#: With no names resolved, whatever the others have missed can reach nothing.
_PREFERENCES = dict.fromkeys(_OFF.split(), False) | {"network.dns.disabled": True}
#: WebDriver's codes for keys.
_CODES = {"Backspace": 3, "Tab": 4, "Enter": 6, "Shift": 8, "Control": 9, "Alt": 10, "Escape": 12}
_CODES |= {"End": 16, "ArrowLeft": 18, "ArrowUp": 19, "ArrowRight": 20, "ArrowDown": 21, "Meta": 61}


class Page:
    def __init__(self, socket, viewport):
        self._socket, self._sent = socket, 0
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._context, viewport=viewport)
        self.keyboard = SimpleNamespace(
            down=lambda key: self._keys([key], []),
            up=lambda key: self._keys([], [key]),
            press=lambda keys: self._keys(down := re.split(r"(?<=.)\+", keys), down[::-1]),
        )
        self.mouse = SimpleNamespace(
            click=self._click,
            move=lambda x, y: self._point("pointerMove", x=int(x), y=int(y)),
            down=lambda: self._point("pointerDown", button=0),
            up=lambda: self._point("pointerUp", button=0),
        )

    def _send(self, method, **params):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != self._sent:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def _perform(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _keys(self, down, up):
        steps = [("keyDown", key) for key in down] + [("keyUp", key) for key in up]
        codes = {key: chr(0xE000 + code) for key, code in _CODES.items()}
        self._perform("key", [{"type": kind, "value": codes.get(key, key)} for kind, key in steps])

    def _point(self, kind, **details):
        self._perform("pointer", [{"type": kind, **details}])

    def _click(self, x, y, click_count=1):
        # Two clicks in a row on one spot would count as a double click.
        self._send("input.releaseActions", context=self._context)
        click = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        move = {"type": "pointerMove", "x": int(x), "y": int(y)}
        self._perform("pointer", [move, *click * click_count])

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, given=None):
        call = f"(async () => JSON.stringify([await ({function})({json.dumps(given)})]))()"
        target = {"context": self._context}
        done = self._send("script.evaluate", expression=call, target=target, awaitPromise=True)
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"]["value"])[0]


@contextmanager
def firefox_page(program, profile, viewport):
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile]
    command += ["--remote-debugging-port=0", "about:blank"]
    settings = os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            addresses = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in firefox.stderr)
            address = f"{next(filter(None, addresses))[0]}/session"
            threading.Thread(target=firefox.stderr.read, daemon=True).start()
            options = {"timeout": 300, "suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
            with closing(websocket.create_connection(address, **options)) as socket:
                yield Page(socket, viewport)
        finally:
            firefox.terminate()
