"""The review widget's own script and kernel half in a browser, without JupyterLab.

The test carries the messages and moves the clock, so nothing waits and nothing races.
"""

import json

from sota_bench.workbench.review_widget import ReviewWidget

_CLOCK = """
let now = 1e6, count = 0;
const timers = new Map(), performance = { now: () => now };
const setTimeout = (run, wait, again) =>
  (timers.set(++count, { run, at: now + wait, again }), count);
const setInterval = (run, wait) => setTimeout(run, wait, wait);
const clearTimeout = (id) => timers.delete(id), clearInterval = clearTimeout;
const outbox = [], listeners = new Set();
window.model = {
  send: (request) => outbox.push(request),
  on: (_, listener) => listeners.add(listener),
  off: (_, listener) => listeners.delete(listener),
};
window.step = async (replies, wait) => {
  for (const reply of JSON.parse(replies)) {
    for (const listener of listeners) listener(reply);
    for (let turn = 0; turn < 20; turn++) await null;
  }
  now += wait;
  for (const [id, timer] of [...timers].sort((a, b) => a[1].at - b[1].at)) {
    if (timer.at > now || !timers.has(id)) continue;
    timer.again ? (timer.at = now + timer.again) : timers.delete(id);
    timer.run();
  }
  for (let turn = 0; turn < 20; turn++) await null;
  return JSON.stringify(outbox.splice(0));
};
"""
_OPEN = """async ([script, style, isNew]) => {
  window.closeWidget?.();
  if (isNew) sessionStorage.clear();
  delete document.body.dataset.jpThemeLight;
  document.head.innerHTML = `<style>body { margin: 0 } ${style}</style>`;
  window.errors = [];
  window.onerror = window.onunhandledrejection = (event) => errors.push(`${event.reason ?? event}`);
  const module = await import(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
  window.closeWidget = module.default.render({ model, el: document.body });
}"""


class Widget:
    def __init__(self, page, review, reviewer, *, is_new=True, **options):
        self.page, self.kernel = page, ReviewWidget(review, reviewer, **options)
        self.is_busy, self.unanswered = False, []
        page.evaluate(_OPEN, [_CLOCK + str(self.kernel._esm), str(self.kernel._css), is_new])
        self.wait(0)

    def wait(self, milliseconds=2000):
        """Let the time pass, and the kernel answer unless it is busy."""
        replies = []
        while True:
            step = [json.dumps(replies), milliseconds]
            self.unanswered += json.loads(self.page.evaluate("given => step(...given)", step))
            if self.is_busy or not self.unanswered:
                return
            replies, milliseconds = [self.kernel._answer(**each) for each in self.unanswered], 0
            self.unanswered = []

    def press(self, *keys, gap=2000):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait(gap)

    def type(self, text, gap=80):
        self.press(*text, gap=gap)
        self.wait()

    def fill(self, selector, value):
        """Give a field or a list the focus and a value."""
        events = "['input', 'change'].map((kind) => new Event(kind, { bubbles: true }))"
        sent = f"{events}.map((each) => e.dispatchEvent(each))"
        self.read(selector, f"(e.focus(), e.value = {json.dumps(value)}, {sent})")
        self.wait(0)

    def _middle(self, selector):
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector, count=1):
        self.page.mouse.click(*self._middle(selector), click_count=count)
        self.wait(0)

    def drag(self, start, end):
        self.page.mouse.move(*self._middle(start))
        self.page.mouse.down()
        self.page.mouse.move(*self._middle(end))
        self.page.mouse.up()

    def read(self, selector, expression):
        """A JavaScript expression of the first element `e` that fits."""
        find = "const e = document.querySelector(`.sb-review ${selector}`)"
        return self.page.evaluate(f"selector => {{ {find}; return {expression}; }}", selector)

    def text(self, selector=""):
        """What can be seen."""
        return self.read(selector, "e?.checkVisibility() ? e.innerText : ''")

    def value(self, name):
        return self.read(f"[name={name}]", "e.value")

    def box(self, selector):
        return self.read(selector, "e.getBoundingClientRect().toJSON()")
