// The widget's state and its actions. Users' text reaches the page as text nodes alone; the only
// markup is that of the summary's tables, which the kernel has escaped.
const SYNC_MS = 2000;
// Or a held key would run on after it is let go.
const MOST_TURNS = 2;
const isLabel = (action) => LABELS.some(([, label]) => label === action);
const WRITING = ["undo", "save", "settle", "dissent", "add", "remove"];

class Widget {
  constructor(model, home) {
    Object.assign(this, { card: { row: null }, view: "row", proposed: null, turns: 0 });
    this.bar = new Bar(this);
    this.kernel = new Kernel(model, (isSilent) => (this.bar.alarm.hidden = !isSilent));
    const parts = [Keyboard, CodeView, DecisionForm, Places].map((Part) => new Part(this));
    [this.keyboard, this.code, this.form, this.places] = parts;
    this.dispute = el(".dispute", { role: "group", "aria-label": "The dispute", hidden: "" });
    this.key = el(".key");
    this.side = el(".side");
    this.views = {
      row: el("section", {}, this.dispute, this.code.node, this.side),
      none: el("p", { tabindex: 0 }, "Opening the review…"),
      adding: addingForm(),
      summary: el(".summary", { tabindex: 0 }),
      help: helpView(),
    };
    const props = { tabindex: -1, "data-lm-suppress-shortcuts": "true", onsubmit: () => false };
    this.root = el(
      ".sb-review.tex2jax_ignore.mathjax_ignore",
      props,
      this.bar.node,
      Object.values(this.views),
    );
    this.root.addEventListener("keydown", (event) => this.keyboard.onKey(event));
    this.root.addEventListener("click", (event) => this.onClick(event));
    this.window = new WidgetWindow(this, home);
    this.showView("row");
    this.sync().then(() => this.focus());
    this.timer = setInterval(() => document.hidden || this.sync(), SYNC_MS);
  }

  close() {
    clearInterval(this.timer);
    for (const part of [this.kernel, this.window]) part.close();
    this.keyboard.drop();
  }

  focus() {
    const others = { row: this.code.pane, adding: this.views.adding.elements.file };
    (others[this.view] ?? this.views[this.view]).focus({ preventScroll: true });
  }

  onClick({ target, detail }) {
    const action = target.closest("[data-action]")?.dataset.action;
    // A button that kept the focus would take the next Space or Enter.
    if (detail && (target.closest("button") || document.activeElement === this.root)) this.focus();
    if (!action) return;
    const writes = isLabel(action) || action.startsWith("same-") || WRITING.includes(action);
    if (writes && (detail > 1 || (!detail && this.keyboard.isTyping))) return;
    if (writes) this.keyboard.drop();
    else if (this.keyboard.held) return void this.keyboard.release().then(() => this.act(action));
    this.act(action);
  }

  // Takes in what others have changed on disk.
  async sync() {
    const { card, choices, error, isLost } = await this.kernel.ask("sync", {
      version: this.synced,
    });
    if (error && !isLost) [this.bar.notices.textContent, this.synced] = [sentence(error), null];
    if (!card) return;
    this.synced = card.version;
    this.bar.showChoices(choices, card.telling);
    if (this.card.row && (card.id !== this.card.id || card.content !== this.card.content)) {
      this.keyboard.pause();
      this.bar.hint("The row that you were reading has changed on disk.");
    }
    if (this.view === "summary") this.summarize();
    this.showCard(card);
  }

  // Goes to another row. Nothing is written until it is here, so that no row is decided unseen.
  async turn(action, given) {
    if (this.writing && !(await this.writing)) return; // a refusal stays beside its row
    if (this.turns > MOST_TURNS) return;
    this.turns++;
    const { card, error } = await this.kernel.ask(action, given);
    this.turns--;
    if (error) return this.bar.tell(`Not done: ${error}.`, true);
    const hints = {
      move: card.row === this.card.row && this.endOfRows(),
      filter: "Esc leads back to the row.",
    };
    this.bar.hint(hints[action] || "");
    this.showCard(card);
    this.showView("row");
    return true;
  }

  endOfRows() {
    const leadsOn = this.card.can_switch && !this.card.is_sample;
    return `There is no further row.${leadsOn ? " Press > for the unmatched findings." : ""}`;
  }

  async switchRows() {
    if (!this.card.can_switch) return this.bar.hint("There are no unmatched findings to go to.");
    this.bar.hint("Opening…");
    if (!(await this.turn("switch"))) return;
    this.bar.tell("");
    this.synced = null;
    this.sync();
  }

  // Gives whether the kernel has written it.
  write(action, given, form = this.form.node) {
    if (this.turns || this.writing)
      return this.bar.hint("The kernel was still busy, so that did nothing.");
    return (this.writing = this.send(action, given, form));
  }

  async send(action, given, form) {
    const from = this.card;
    this.bar.tell("Saving…");
    const { card, receipt, error, problems = {}, isLost } = await this.kernel.ask(action, given);
    this.writing = null;
    if (error) {
      this.bar.tell(isLost ? sentence(error) : `Not saved: ${error}.`, true);
      showProblems(form, problems);
      return void this.sync();
    }
    if (action === "decide") this.form.onSaved(from, given);
    if (action === "remove") this.form.discard();
    this.proposed = null;
    this.showCard(card);
    if (receipt.did === "undone" && receipt.number) this.form.restore(receipt.form);
    this.bar.tell(receiptText(receipt, card));
    return true;
  }

  // `others` can hold the decisions that it `settles`, and the known flaw that it is the `same_as`.
  decide(label, others = {}) {
    return this.write("decide", { row: this.card.row, label, ...others, ...this.form.typed() });
  }

  propose(label) {
    this.proposed = label;
    this.showDispute();
    this.dispute.querySelector('[data-action="settle"]')?.focus({ preventScroll: true });
  }

  async add() {
    const form = this.views.adding;
    if (!form.elements.label.value) return showProblems(form, { label: "choose a label" });
    if (!(await this.write("add", valuesOf(form), form))) return;
    form.reset();
    showProblems(form, {});
    this.act("row");
  }

  async summarize() {
    const pane = this.views.summary;
    const { summary, error } = await this.kernel.ask("summary");
    if (error) pane.textContent = sentence(error);
    else pane.innerHTML = summary;
    pane.append(control("row", "Back", "Esc"));
  }

  // Those that need a row on screen.
  rowActions() {
    const { card, code, form, places } = this;
    const decide = (label) => () => (card.disputed ? this.propose(label) : this.decide(label));
    const numbered = (name, list, act) =>
      Object.fromEntries((list ?? []).map((each, at) => [`${name}-${at + 1}`, () => act(each)]));
    return {
      ...Object.fromEntries(LABELS.map(([, label]) => [label, decide(label)])),
      save: () =>
        card.label
          ? this.decide(card.label, { same_as: card.same_as })
          : this.bar.hint("Press a label to save this."),
      settle: () => this.decide(this.proposed, { settles: card.opinions.map(({ id }) => id) }),
      dissent: () => this.decide(this.proposed),
      undo: () => this.write("undo", { entry: card.last }),
      remove: () => this.write("remove", { row: card.row }),
      discard: () => form.discard(),
      note: () => form.fields.reason.focus(),
      classes: () => form.fields.cwe.focus(),
      find: () => (code.search.focus(), code.search.select()),
      open: () =>
        card.has_tree ? code.opener.input.focus() : this.bar.hint("No other file can be opened."),
      "add-place": () => places.add(),
      "trim-place": () => places.trim(),
      "remove-place": () => places.remove(),
      ...numbered("accept", places.suggestions, (each) => places.accept(each)),
      ...numbered("same", card.known_flaws, ({ id }) => this.decide("vuln", { same_as: id })),
      wrap: () => code.setWrap(!code.wraps),
      fix: () => code.toggleFix(),
      marked: () => code.draw(card.code),
      "next-file": () => code.nextFile(1),
      "previous-file": () => code.nextFile(-1),
      twin: () => {
        if (card.twin) return this.turn("go", { id: card.twin });
        this.bar.hint(
          card.key ? "This row has no twin." : "Any twin is named once you have decided.",
        );
      },
    };
  }

  act(action) {
    const anywhere = {
      next: () => this.turn("move", { by: 1 }),
      previous: () => this.turn("move", { by: -1 }),
      draft: () => this.turn("go", { id: this.bar.draft }),
      filters: () => this.bar.filters.elements[0].focus(),
      add: () => this.add(),
      switch: () => this.switchRows(),
      size: () => {
        if (this.window.area) this.window.setLarge(!this.window.isLarge);
        this.root.scrollIntoView({ block: "nearest" });
        this.focus();
      },
    };
    if (action in anywhere) return anywhere[action]();
    if (action in this.views) {
      if (action === "adding" && this.card.is_audit)
        return this.bar.hint("No row can be added here.");
      this.propose(null);
      this.showView(action);
      this.focus();
      if (action !== "summary") return;
      fill(this.views.summary, "Grading the stored runs again…");
      return this.summarize();
    }
    if (this.view === "row") return this.rowActions()[action]();
    this.bar.hint(this.card.row ? "Press Esc to go back to the row first." : "There is no row.");
  }

  showView(view) {
    const hadFocus = this.views[this.view].contains(document.activeElement);
    const before = this.view;
    this.view = view === "row" && !this.card.row ? "none" : view;
    for (const [name, node] of Object.entries(this.views)) node.hidden = name !== this.view;
    if (before === this.view) return;
    if (this.view === "row" && !this.code.pane.scrollTop) this.code.draw(this.code.part);
    if (hadFocus) this.focus();
  }

  showDispute() {
    const hadFocus = this.dispute.contains(document.activeElement);
    fill(this.dispute, this.card.disputed && dispute(this.card, this.proposed)).hidden =
      !this.card.disputed;
    if (hadFocus) this.focus();
  }

  showCard(card) {
    const [before, spot] = [this.card, this.code.spot()]; // a dispute would take room from the code
    const isSame = (...names) =>
      names.every((name) => JSON.stringify(before[name]) === JSON.stringify(card[name]));
    this.card = card;
    this.bar.show(card);
    if (!isSame("is_sample")) {
      // What a finding says comes first, since it is what the reviewer has to judge.
      const parts = [this.places.node, this.form.node, this.form.saving];
      fill(this.side, card.is_sample ? [this.key, parts] : [parts, this.key]);
    }
    if (!isSame("row", "opinions")) {
      this.proposed = null;
      this.showDispute();
    }
    if (card.row && !isSame("row", "key", "opinions", "can_remove", "form", "known_flaws")) {
      const hadFocus = this.key.contains(document.activeElement);
      fill(this.key, evidence(card));
      if (hadFocus) this.focus();
      this.form.show(card);
      this.code.show(card, isSame("id", "content"), spot);
    }
    this.views.none.textContent = "No row matches these filters. Press f to change them.";
    if (["row", "none"].includes(this.view)) this.showView("row");
  }
}

function render({ model, el: home }) {
  const widget = new Widget(model, home);
  const onLeave = (event) =>
    Object.keys(widget.form.drafts?.all ?? {}).length && event.preventDefault();
  window.addEventListener("beforeunload", onLeave);
  return () => {
    window.removeEventListener("beforeunload", onLeave);
    widget.close();
  };
}
