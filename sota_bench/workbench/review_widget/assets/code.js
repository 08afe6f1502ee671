// The row's files, the search through them, and the fix beside them.
class CodeView {
  constructor(widget) {
    Object.assign(this, { widget, wraps: true, showsFix: true, hits: [], at: -1, turn: 0 });
    this.place = el("span.place");
    this.tabs = el(".tabs", { role: "group", "aria-label": "Files" });
    this.search = textInput("find", "Find  /");
    this.search.ariaLabel = "Find in the code";
    this.search.oninput = () => this.find();
    this.search.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) this.step(event.shiftKey ? -1 : 1);
    };
    this.count = el("span.hits", { role: "status" });
    const pane = (kind, title) =>
      el(`${kind}.pane.sb-code`, { tabindex: 0, role: "region", "aria-label": title });
    this.pane = pane(".code", "The code");
    this.fix = pane(".fix", "The fix");
    this.wrap = control("wrap", "Wrap", "z");
    [this.selection, this.opener] = [new LineSelection(this), new FileOpener(this)];
    const tools = [this.place, this.count, this.search, this.opener.node, this.wrap];
    this.file = el("span.path");
    this.edits = el(
      ".edits",
      {},
      control("add-place", "Add as a location", "+"),
      control("trim-place", "Trim to these lines", "="),
      control("remove-place", "Remove the location", "-"),
    );
    this.fileBar = el(".tools", {}, this.file, this.edits);
    const panes = el(".panes", {}, this.pane, this.fix);
    this.node = el(".source", {}, el(".tools", {}, tools), this.tabs, this.fileBar, panes);
    this.setWrap(true);
  }

  get path() {
    return this.part && parsePlace(this.part.tab).path;
  }

  // The card's files. An audit's places are listed beside the code, where they can be changed.
  get files() {
    return this.card.tabs.filter((tab) => !(this.card.is_audit && parsePlace(tab).first));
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
    fill(this.tabs, this.files.map(tab)).hidden = this.files.length < 2;
    this.opener.node.hidden = !card.has_tree;
    this.edits.hidden = !card.is_audit;
    if (!isSameCode) this.selection.set(null);
    if (!isSameCode || JSON.stringify(earlier.fix) !== JSON.stringify(card.fix)) this.drawFix();
    const hasSameFiles = isSameCode && (card.is_audit || `${earlier.tabs}` === `${card.tabs}`);
    if (hasSameFiles && this.part && this.part.tab !== card.code?.tab) {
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
    this.fileBar.hidden = !part || (!this.card.is_audit && this.card.tabs.includes(part.tab));
    if (!part) return fill(this.pane, el("p", {}, this.card.lacking));
    const [hitTab, hitLine] = this.hits[this.at] ?? [];
    const lines = listingLines({
      path: this.path,
      text: part.text,
      firstLine: part.start,
      marked: [part.marked],
      pointed: this.pointed || (hitTab === part.tab && hitLine),
      search: this.search.value.toLowerCase(),
    });
    const more = (count, around, words) =>
      count > 0 &&
      el(
        "button",
        { type: "button", onclick: () => this.open(part.tab, around, { keepsSelection: true }) },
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
    this.mark();
    const shown = lines[(line || part.marked[0]) - part.start];
    this.pane.scrollTo(0, (shown?.offsetTop ?? 0) - share * this.pane.clientHeight);
    this.tabs
      .querySelector('[aria-pressed="true"]')
      ?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // Shows the places as they are being edited, and the selected lines.
  mark() {
    const { path, selection, widget } = this;
    const chosen = selection.place;
    this.file.textContent = this.file.title = chosen ? placeText(chosen) : (path ?? "");
    if (!this.card?.is_audit) return;
    const places = widget.places.all;
    for (const line of this.pane.querySelectorAll("[data-line]")) {
      const own = { path, first: Number(line.dataset.line), last: Number(line.dataset.line) };
      const holds = (place) => overlap(place, own);
      line.classList.toggle("marked", places.some(holds));
      line.classList.toggle("selected", Boolean(chosen) && holds(chosen));
    }
    for (const link of widget.places.node.querySelectorAll(".link")) {
      link.ariaCurrent = link.title === this.part?.tab;
    }
  }

  // Lines that are no place yet, such as a suggestion's, open selected.
  async open(tab, line = 0, { isPointed, keepsSelection } = {}) {
    const [turn, { kernel, places, bar }] = [++this.turn, this.widget];
    const { found, error } = await kernel.ask("file", { row: this.card.row, tab, line });
    if (turn !== this.turn) return;
    if (error) return bar.hint(sentence(error));
    this.pointed = isPointed ? line : 0;
    const isNew = this.card.is_audit && found.marked[0] && !places.texts.includes(tab);
    // The selection goes on into the lines above or below, and ends at any other jump.
    if (!keepsSelection) this.selection.set(isNew && !line ? parsePlace(tab) : null);
    this.draw(found, line);
  }

  nextFile(by) {
    const tabs = [...this.widget.places.tabs, ...this.files];
    if (!this.part) return;
    // After a file outside the list, such as a removed place, it starts again from either end.
    const at = tabs.includes(this.part.tab) ? tabs.indexOf(this.part.tab) + by : Math.min(by, 0);
    this.open(tabs.at(at % tabs.length));
  }

  async find(goes = true) {
    const [text, card] = [this.search.value, this.card];
    const { found = [] } = text ? await this.widget.kernel.ask("find", { row: card.row, text }) : {};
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
    for (const pane of [this.pane, this.fix]) pane.classList.toggle("unwrapped", !wraps);
    if (this.part) this.draw(this.part, ...spot);
  }

  toggleFix() {
    if (!this.card.key) return this.widget.bar.hint("Any fix is shown once you have decided.");
    if (!this.card.fix) return this.widget.bar.hint("No fix is known for this row.");
    const spot = this.spot();
    this.showsFix = !this.showsFix;
    this.drawFix();
    this.draw(this.part, ...spot);
  }

  drawFix() {
    const { fix, tabs } = this.card;
    const propsOf = (path, numbers) => {
      const line = tabs.includes(path) && numbers[fix.side];
      const onclick = () => this.open(path, line, { isPointed: true });
      return line ? { title: "Show this line in the code", onclick } : {};
    };
    const lines = fix && diffLines(fix.diff, { propsOf });
    fill(this.fix, fix && el("h4", {}, fix.title), lines).hidden = !(fix && this.showsFix);
    this.fix.scrollTo(0, 0);
  }
}
