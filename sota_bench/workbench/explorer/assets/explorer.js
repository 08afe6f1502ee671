// Starts the explorer of the element that holds this script. A shadow root keeps styles apart.
const EVENT = "sota-bench-rows";

class Explorer {
  constructor(host) {
    const data = (this.data = JSON.parse(host.querySelector("script").textContent));
    this.host = host;
    this.items = itemsOf(data);
    this.values = new Map();
    this.state = { ...noFilters(), view: data.view, system: data.method, open: null };
    this.root = host.attachShadow({ mode: "open" });
    // The search box is never drawn again, so that typing is not disturbed.
    this.search = el("input", {
      type: "search",
      "data-key": "search",
      oninput: () => this.update({ search: this.search.value }),
    });
    this.parts = {
      bars: el("div"),
      filters: el(".contents"),
      printed: el("p.note.printed"),
      list: el(".list"),
      notes: el("div"),
      row: el("section.row", { tabindex: -1, "data-key": "row", "aria-label": "The open row" }),
      status: el(".unseen", { role: "status" }),
    };
    const { bars, filters, ...rest } = this.parts;
    const controls = el(
      ".filters",
      {},
      filters,
      el("label", {}, el("span", {}, "Search"), this.search),
    );
    const body = el(
      ".explorer",
      { onkeydown: (event) => this.press(event) },
      bars,
      controls,
      Object.values(rest),
    );
    this.root.append(host.querySelector("template").content.cloneNode(true), body);
    host.addEventListener(EVENT, (event) => this.follow(event.detail));
    this.draw();
  }

  control(key) {
    return [...this.root.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  }

  keepingFocus(draw, key = this.root.activeElement?.dataset.key) {
    draw();
    this.control(key)?.focus({ preventScroll: true });
  }

  draw() {
    const { parts, state } = this;
    this.found = matching(this);
    if (!this.found.includes(state.open)) state.open = null;
    if (this.search.value !== state.search) this.search.value = state.search;
    for (const [name, part] of Object.entries({ bars, filters, list, notes }))
      fill(parts[name], part(this));
    fill(parts.printed, filterWords(this.root));
    fill(parts.status, parts.list.querySelector(".count").textContent);
    this.drawRow();
  }

  drawRow() {
    fill(this.parts.row, this.state.open && openRow(this)).hidden = !this.state.open;
    const box = this.root.querySelector(".code");
    const line = box?.querySelector(".pointed") ?? box?.querySelector(".marked");
    if (line) box.scrollTop = line.offsetTop - 3 * parseFloat(getComputedStyle(line).lineHeight);
  }

  update(changes, focus) {
    Object.assign(this.state, { page: 0 }, changes);
    this.keepingFocus(() => this.draw(), focus);
  }

  // A row opens on a run that has the outcome which was asked for, and if possible on one in
  // which the compared systems differ.
  open(item, focus = "row") {
    const { state } = this;
    const place = this.found.indexOf(item ?? state.open);
    if (item) {
      const { kinds } = this.data.views[state.view];
      const codes = item.codes[state.system];
      const fitting = [...codes.keys()].filter((n) => hasOutcome(kinds[codes[n]], state.outcome));
      const differs = (n) => new Set(compared(this).map((each) => item.codes[each][n])).size > 1;
      const run = state.run ?? fitting.find(differs) ?? fitting[0] ?? 0;
      this.shown = {
        tab: item.rows.length > 1 ? "diff" : item.unit.rows.indexOf(item.rows[0]),
        run,
      };
    }
    this.update(
      { open: item, page: Math.floor(place / PAGE) },
      item ? focus : `item-${place % PAGE}`,
    );
    const seen = item ? this.parts.row.firstChild.nextSibling : this.root.activeElement;
    seen?.scrollIntoView({ block: "nearest" });
  }

  step(by) {
    const item = this.found[this.found.indexOf(this.state.open) + by];
    if (item) this.open(item, this.root.activeElement?.dataset.key ?? "row");
  }

  show(changes, toCode = false) {
    Object.assign(this.shown, changes);
    this.keepingFocus(() => this.drawRow());
    if (toCode) this.root.querySelector(".code").focus();
  }

  press(event) {
    const { key, target } = event;
    const along = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[key];
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (event.altKey || event.ctrlKey || event.metaKey || target.matches("input, select")) return;
    if (key === "Escape" && this.state.open) this.open(null);
    else if (along && target.matches(".item")) target.parentNode[along]?.firstChild.focus();
    else if (by && this.parts.row.contains(target)) this.step(by);
    else if (by && target.matches(".item")) this.turn(by);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  turn(by) {
    const page = this.state.page + by;
    if (this.found[page * PAGE]) this.update({ page }, "item-0");
  }

  follow(datum) {
    if (datum?.slice !== this.data.slice) return;
    for (
      let fold = this.host.closest("details");
      fold;
      fold = fold.parentElement?.closest("details")
    )
      fold.open = true;
    this.update(filtersFor(this, datum), "item-0");
    this.parts.list.scrollIntoView({ block: "center" });
  }
}

new Explorer(document.currentScript.parentElement);

// One listener serves the page, so that an output which is run again leaves nothing behind.
window.sotaBenchRows ??= ({ detail }) => {
  for (const host of document.querySelectorAll(".sb-rows"))
    host.dispatchEvent(new CustomEvent(EVENT, { detail }));
};
window.addEventListener(EVENT, window.sotaBenchRows);
