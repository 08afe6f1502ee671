// The note, the classes and the CVSS calculator. An edit is a draft until it is saved.
const IMPACT = ["None", "Low", "High"];
const METRICS = [
  ["AV", "Attack vector", ["Network", "Adjacent", "Local", "Physical"]],
  ["AC", "Complexity", ["Low", "High"]],
  ["PR", "Privileges", IMPACT],
  ["UI", "Interaction", ["None", "Required"]],
  ["S", "Scope", ["Unchanged", "Changed"]],
  ["C", "Confidentiality", IMPACT],
  ["I", "Integrity", IMPACT],
  ["A", "Availability", IMPACT],
];
const FORM = ["cwe", "owasp", "vector", "reason", "places"];
const metricIn = (name) => new RegExp(`(?<=^|/)${name}:(\\w)`, "i");
const isCvss3 = (vector) => !/CVSS:[24]|\bAu:/i.test(vector);
const isAlike = (one, other) => FORM.every((name) => one[name] === other[name]);

// They outlast a restart of the kernel. A draft belongs to one content of one row.
class Drafts {
  constructor(title) {
    this.name = `sota-bench drafts: ${title}`;
    try {
      this.all = JSON.parse(sessionStorage.getItem(this.name)) ?? {};
    } catch {
      this.all = {}; // some front ends allow no storage
    }
  }

  of(card) {
    return this.all[card.id]?.content === card.content ? this.all[card.id].typed : null;
  }

  set(card, typed) {
    if (typed) this.all[card.id] = { content: card.content, typed };
    else delete this.all[card.id];
    try {
      sessionStorage.setItem(this.name, JSON.stringify(this.all));
    } catch {}
  }
}

class DecisionForm {
  constructor(widget) {
    this.widget = widget;
    this.score = el("b.score");
    this.warnings = el(".warnings.wide", { role: "alert" });
    this.state = el("span.unsaved", { role: "status" });
    this.buttons = [control("save", "Save", "Ctrl+Enter"), control("discard", "Discard")];
    const metric = ([name, title, values]) =>
      labelled(
        title,
        el(
          "select",
          { name },
          option("", "–"),
          values.map((each) => option(each[0], each)),
        ),
      );
    this.node = el(
      "form.decision",
      { oninput: (event) => this.onInput(event.target) },
      labelled(["Note ", el("kbd", {}, "t")], el("textarea", { name: "reason", rows: 2 }), true),
      labelled(["CWE ", el("kbd", {}, "c")], textInput("cwe", "unchanged")),
      labelled("OWASP", textInput("owasp", "unchanged")),
      el(".calculator.wide", {}, METRICS.map(metric)),
      labelled(["CVSS vector ", this.score], textInput("vector", "unchanged"), true),
      el("input", { name: "places", type: "hidden" }),
      this.warnings,
    );
    this.saving = el(".saving", {}, this.state, this.buttons);
    this.fields = this.node.elements;
  }

  typed() {
    return Object.fromEntries(FORM.map((name) => [name, this.fields[name].value]));
  }

  // The vector that the calculator shows: the one typed, or else the row's own.
  vector() {
    return this.fields.vector.value.trim() || this.card.key?.vector || "";
  }

  show(card) {
    if (card.title !== this.card?.title) this.drafts = new Drafts(card.title);
    this.card = card;
    const values = { ...card.form, ...this.drafts.of(card) };
    for (const name of FORM) {
      if (this.fields[name].value !== values[name]) this.fields[name].value = values[name];
    }
    this.fields.vector.placeholder = card.key?.vector || "unchanged";
    showProblems(this.node, {});
    this.onEdit();
  }

  discard() {
    this.drafts.set(this.card, null);
    this.show(this.card);
  }

  // Puts what an undone decision held back into the fields, unless they have been edited since.
  restore(undone) {
    if (this.drafts.of(this.card)) return;
    for (const name of FORM) this.fields[name].value = undone[name] || this.fields[name].value;
    this.onEdit();
  }

  // What was typed while the kernel was saving stays a draft.
  onSaved(card, sent) {
    if (isAlike(this.drafts.of(card) ?? sent, sent)) this.drafts.set(card, null);
  }

  onInput(changed) {
    if (changed.matches("select")) {
      const vector = this.vector();
      const chosen = METRICS.filter(([name]) => this.fields[name].value);
      const parts = chosen.map(([name]) => `${name}:${this.fields[name].value}`);
      this.fields.vector.value =
        changed.value && isCvss3(vector) && metricIn(changed.name).test(vector)
          ? vector.replace(metricIn(changed.name), `${changed.name}:${changed.value}`)
          : parts.length
            ? ["CVSS:3.1", ...parts].join("/")
            : "";
    }
    this.onEdit();
  }

  async onEdit() {
    const [card, typed, vector] = [this.card, this.typed(), this.vector()];
    const isDraft = !isAlike(typed, card.form);
    this.drafts.set(card, isDraft ? typed : null);
    this.widget.bar.showDrafts(Object.keys(this.drafts.all).filter((id) => id !== card.id));
    this.state.textContent = !isDraft
      ? ""
      : card.label
        ? "Not saved."
        : "Not saved until you decide.";
    this.widget.places.show();
    this.buttons[0].hidden = !(isDraft && card.label);
    this.buttons[1].hidden = !isDraft;
    for (const [name] of METRICS) {
      this.fields[name].value =
        (isCvss3(vector) && vector.match(metricIn(name))?.[1].toUpperCase()) || "";
    }
    const { places, ...others } = typed;
    const given = { label: card.label, present: card.key?.vector ?? null, ...others };
    const { rating } = vector || isDraft ? await this.widget.kernel.ask("rate", given) : {};
    if (card !== this.card || !isAlike(typed, this.typed())) return;
    this.score.textContent = rating?.score ?? "";
    this.warnings.textContent = rating?.warnings.join(" ") ?? "";
    showProblems(this.node, rating?.problems ?? {});
  }
}
