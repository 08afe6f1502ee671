// The row's files, the search through them, and the fix beside them.
// Characters that hide or reorder code are spelled out.
const HIDDEN = /[\0-\x08\x0b-\x1f\x7f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;
const visible = (text) =>
  text.replace(
    HIDDEN,
    (each) => `‹U+${each.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );

function lineNode(kinds, number, nodes, props = {}) {
  const text = el("span.text", {}, nodes);
  // What wraps goes on to the right of the line's own start.
  text.style.setProperty(
    "--hang",
    `${Math.min(text.textContent.match(/^[-+]? */)[0].length, 20) + 2}ch`,
  );
  return el(`.line${kinds}`, props, el("span.number", {}, `${number || ""}`), text);
}

function withMatches(text, wanted) {
  const pattern = new RegExp(`(${wanted.replace(/[^\w\s]/g, "\\$&")})`, "i");
  return text
    .split(pattern)
    .map((part, at) => (at % 2 ? el("mark", {}, visible(part)) : visible(part)));
}

class CodeView {
  constructor(desk) {
    Object.assign(this, { desk, wraps: true, showsFix: true, hits: [], at: -1, turn: 0 });
    this.place = el("span.place");
    this.tabs = el(".tabs", { role: "group", "aria-label": "Files" });
    this.search = textInput("find", "Find in this row  /");
    this.search.ariaLabel = "Find in this row's files";
    this.search.oninput = () => this.find();
    this.search.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) this.step(event.shiftKey ? -1 : 1);
    };
    this.count = el("span.hits", { role: "status" });
    this.pane = el(".code.pane", { tabindex: 0, role: "region", "aria-label": "The code" });
    this.fix = el(".fix.pane", { tabindex: 0, role: "region", "aria-label": "The fix" });
    this.wrap = control("wrap", "Wrap", "z");
    const tools = el(".tools", {}, this.place, this.count, this.search, this.wrap);
    this.node = el(".source", {}, tools, this.tabs, el(".panes", {}, this.pane, this.fix));
    this.setWrap(true);
  }

  // `isSameCode` keeps the file and the `spot` that the reviewer is reading.
  show(card, isSameCode, spot) {
    const earlier = this.card;
    this.card = card;
    this.place.textContent = this.place.title = card.place;
    const tab = (name) =>
      el(
        "button",
        { type: "button", title: name, onclick: () => this.open(name) },
        name.split("/").pop(),
      );
    fill(this.tabs, card.tabs.map(tab)).hidden = card.tabs.length < 2;
    if (!isSameCode || JSON.stringify(earlier.fix) !== JSON.stringify(card.fix)) this.drawFix();
    if (isSameCode && `${earlier.tabs}` === `${card.tabs}` && this.part?.tab !== card.code?.tab) {
      return this.draw(this.part, ...spot);
    }
    const wasReading =
      isSameCode && this.part?.start === card.code?.start && this.part?.total === card.code?.total;
    [this.hits, this.at, this.turn] = [[], -1, this.turn + 1];
    this.draw(card.code, ...(wasReading ? spot : []));
    this.find(false);
  }

  // The line to hold still when the pane changes, and how far down it is.
  spot() {
    const { children, scrollTop, clientHeight } = this.pane;
    const share = (line) => (line.offsetTop - scrollTop) / clientHeight;
    const inView = [...children].filter(
      (line) => line.dataset.line && share(line) >= 0 && share(line) < 1,
    );
    const line = inView.find((each) => each.matches(".marked")) ?? inView[0];
    return line ? [Number(line.dataset.line), share(line)] : [];
  }

  // Scrolls `line`, or else the marked lines, to `share` of the way down.
  draw(part, line = 0, share = 0.2) {
    this.part = part;
    for (const tab of this.tabs.children) tab.ariaPressed = tab.title === part?.tab;
    if (!part) return fill(this.pane, el("p", {}, this.card.lacking));
    const [first, last] = part.marked;
    const [hitTab, hitLine] = this.hits[this.at] ?? [];
    const wanted = this.search.value.toLowerCase();
    const lines = part.lines.map((pieces, index) => {
      const number = part.start + index;
      const text = pieces.map(([, piece]) => piece).join("");
      const nodes =
        wanted && text.toLowerCase().includes(wanted)
          ? withMatches(text, wanted)
          : pieces.map(([kind, piece]) =>
              kind ? el(`span.${kind}`, {}, visible(piece)) : visible(piece),
            );
      const isPointed = (hitTab === part.tab && hitLine === number) || this.pointed === number;
      const kinds =
        (first <= number && number <= last ? ".marked" : "") + (isPointed ? ".pointed" : "");
      return lineNode(kinds, number, nodes, { "data-line": number });
    });
    const more = (count, around, words) =>
      count > 0 &&
      el(
        "button",
        { type: "button", onclick: () => this.open(part.tab, around) },
        `${count} lines ${words}`,
      );
    const end = part.start + lines.length - 1;
    fill(
      this.pane,
      more(part.start - 1, part.start, "above"),
      lines,
      more(part.total - end, end, "below"),
    );
    this.pointed = 0;
    const shown = lines[(line || first) - part.start];
    this.pane.scrollTo(0, (shown?.offsetTop ?? 0) - share * this.pane.clientHeight);
    this.tabs
      .querySelector('[aria-pressed="true"]')
      ?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  async open(tab, line = 0, isPointed = false) {
    const turn = ++this.turn;
    const { found } = await this.desk.kernel.ask("file", { row: this.card.row, tab, line });
    if (!found || turn !== this.turn) return;
    this.pointed = isPointed ? line : 0;
    this.draw(found, line);
  }

  nextFile(by) {
    const { tabs } = this.card;
    if (tabs.length) this.open(tabs.at((tabs.indexOf(this.part.tab) + by) % tabs.length));
  }

  async find(goes = true) {
    const [text, card] = [this.search.value, this.card];
    const { found = [] } = text ? await this.desk.kernel.ask("find", { row: card.row, text }) : {};
    if (text !== this.search.value || card !== this.card) return;
    [this.hits, this.at] = [found, -1];
    this.count.textContent = text && `${found.length} found`;
    if (goes && found.length) this.step(1);
    else if (goes) this.draw(this.part, ...this.spot());
  }

  step(by) {
    if (!this.hits.length) return;
    this.at = (Math.max(this.at + by, -1) + this.hits.length) % this.hits.length;
    this.count.textContent = `${this.at + 1} of ${this.hits.length}`;
    this.open(...this.hits[this.at]);
  }

  setWrap(wraps) {
    const spot = this.spot();
    this.wrap.ariaPressed = this.wraps = wraps;
    this.node.classList.toggle("wraps", wraps);
    if (this.part) this.draw(this.part, ...spot);
  }

  toggleFix() {
    if (!this.card.key) return this.desk.bar.hint("Any fix is shown once you have decided.");
    if (!this.card.fix) return this.desk.bar.hint("No fix is known for this row.");
    const spot = this.spot();
    this.showsFix = !this.showsFix;
    this.drawFix();
    this.draw(this.part, ...spot);
  }

  drawFix() {
    const { fix, tabs } = this.card;
    const lines = fix?.lines.map(([kind, text, path, number]) => {
      const isLink = fix.is_linked && number && tabs.includes(path);
      const link = isLink
        ? { title: "Show this line in the code", onclick: () => this.open(path, number, true) }
        : {};
      return lineNode(`.${kind}`, number, visible(text.replace(/\r$/, "")), link);
    });
    fill(this.fix, fix && el("h4", {}, fix.title), lines).hidden = !(fix && this.showsFix);
    this.fix.scrollTo(0, 0);
  }
}
