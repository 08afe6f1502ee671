// The top of the widget: progress, filters, the labels, and what was last written.
const STATUSES = ["all", "to do", "decided", "disputed"];

class Bar {
  constructor(widget) {
    for (const name of ["title", "done", "position", "tip"]) this[name] = el(`span.${name}`);
    this.progress = el("progress", { "aria-label": "Rows decided" });
    this.status = el("span.status", { role: "status" });
    this.labels = el(
      ".labels",
      {},
      LABELS.map(([key, label, title]) => control(label, title, key)),
    );
    this.undo = control("undo", "Undo", "u");
    this.adding = control("adding", "Add", "a");
    this.switch = control("switch", " ", ">");
    this.size = control("size", "Notebook", "b");
    this.drafts = control("draft", "");
    this.notices = el(".notices", { role: "status" });
    this.text = textInput("text", "Code contains");
    this.text.ariaLabel = "Only rows whose code holds this text";
    this.selects = el("span.selects");
    const onchange = () => widget.turn("filter", valuesOf(this.filters));
    this.filters = el("form.filters", { onchange }, this.selects, this.text);
    this.alarm = el(
      ".alarm",
      { role: "alert", hidden: "" },
      "The kernel does not answer, so nothing new is saved. Wait if it is busy. If it was restarted, " +
        "choose Run > Run All Cells: your saved decisions and your drafts are kept.",
    );
    const moves = [control("previous", "‹", "p"), this.position, control("next", "›", "n")];
    [moves[0].ariaLabel, moves[2].ariaLabel] = ["Previous row", "Next row"];
    const views = [
      this.switch,
      this.adding,
      control("summary", "Summary", "m"),
      control("help", "Keys", "?"),
      this.size,
    ];
    this.node = el(
      "header",
      {},
      el(".top", {}, this.title, this.progress, this.done, this.filters, views),
      el(
        "nav",
        {},
        moves,
        this.labels,
        this.undo,
        el(".said", {}, this.status, " ", this.tip),
        this.drafts,
      ),
      this.alarm,
      this.notices,
    );
    this.showDrafts([]);
  }

  tell(text, isError = false) {
    this.status.textContent = text;
    this.status.classList.toggle("error", isError);
    this.hint("");
  }

  // Beside the last write, which stays in view.
  hint(text) {
    this.tip.textContent = text;
  }

  showHeld(action) {
    for (const each of [...this.labels.children, this.undo]) {
      each.classList.toggle("held", each.dataset.action === action);
    }
  }

  showDrafts(ids) {
    this.draft = ids[0];
    this.drafts.hidden = !ids.length;
    this.drafts.textContent = `Unsaved edits on ${ids.length} other ${ids.length === 1 ? "row" : "rows"}`;
  }

  showChoices(choices, telling) {
    if (this.choices === (this.choices = JSON.stringify([choices, telling]))) return;
    const chooser = ([name, values]) =>
      values.length &&
      el(
        "select",
        { name, "aria-label": `Filter by ${name}` },
        name !== "status" &&
          option("", `any ${name}${telling.includes(name) ? " (else not blind)" : ""}`),
        values.map((value) => option(value, value)),
      );
    fill(this.selects, Object.entries({ status: STATUSES, ...choices }).map(chooser));
  }

  show(card) {
    this.title.textContent = this.title.title = card.title;
    Object.assign(this.progress, { max: card.total || 1, value: card.done });
    this.done.textContent = `${card.done} of ${card.total} decided`;
    // A receipt names its row by its place in the whole queue, which no filter changes.
    const row = card.row && card.queue_number !== card.number ? ` (row ${card.queue_number})` : "";
    this.position.textContent = `${card.number} of ${card.count}${row}`;
    this.adding.hidden = card.is_audit;
    this.switch.hidden = !card.can_switch;
    this.switch.firstChild.textContent = card.is_sample ? "Known flaws" : "Unmatched findings";
    for (const each of this.labels.children) each.ariaPressed = each.dataset.action === card.label;
    for (const each of this.filters.elements) {
      if (each !== document.activeElement) each.value = card.filters[each.name] ?? "";
    }
    this.notices.textContent = card.notices.join(" ");
  }
}
