// The places of an audit's flaw, and what the import suggests. Each edit goes into the form.
const placeText = ({ path, first, last }) => `${path}:${first}-${last}`;
const overlap = (one, other) =>
  one.path === other.path && one.first <= other.last && other.first <= one.last;

// A path alone has no lines.
function parsePlace(text) {
  const [, path, first = 0, last = first] = text.match(/^([^]*?)(?::(\d+)(?:-(\d+))?)?$/);
  return { path, first: Number(first), last: Number(last) };
}

class Places {
  constructor(widget) {
    this.widget = widget;
    this.node = el(".places", { role: "group", "aria-label": "Locations" });
  }

  get texts() {
    return this.widget.form.fields.places.value.split(/(?<=:\d+-\d+); /).filter(Boolean);
  }

  get all() {
    return this.texts.map(parsePlace);
  }

  // Those that the code can step through, in their order on screen.
  get tabs() {
    const suggested = this.suggestions.filter(({ part }) => part === "places");
    return [...new Set([...this.texts, ...suggested.map(({ value }) => value)])];
  }

  get suggestions() {
    return this.widget.card.key?.suggestions ?? [];
  }

  edit(name, value, words) {
    const { form, bar, code } = this.widget;
    form.fields[name].value = value;
    code.selection.set(null);
    form.onEdit();
    bar.hint(words);
  }

  // `added` stands where the first of `removed` stood, or else at the end.
  replace(removed, added, words) {
    const old = removed.map(placeText);
    const texts = this.texts.flatMap((each) => (old.includes(each) ? added.map(placeText) : each));
    const kept = [...new Set([...texts, ...added.map(placeText)])];
    if (!kept.length) return this.widget.bar.hint("A flaw needs a location. Add another one first.");
    this.edit("places", kept.join("; "), `${words} ${(added[0] ? added : removed).map(placeText)}.`);
  }

  // A place grows to take in lines that overlap it.
  add() {
    const { place } = this.widget.code.selection;
    if (!place) return this.widget.bar.hint("Select lines first: drag over them, or Shift+↓.");
    const parts = this.all.filter((each) => overlap(each, place));
    const first = Math.min(place.first, ...parts.map((each) => each.first));
    const last = Math.max(place.last, ...parts.map((each) => each.last));
    this.replace(parts, [{ ...place, first, last }], "Added");
  }

  trim() {
    const { place } = this.widget.code.selection;
    const parts = place ? this.all.filter((each) => overlap(each, place)) : [];
    if (!parts.length) return this.widget.bar.hint("First select the lines of a location to keep.");
    this.replace(parts, [place], "Trimmed to");
  }

  // With no selection, the place that was opened last.
  remove() {
    const { selection, part } = this.widget.code;
    const isChosen = (each) =>
      selection.place ? overlap(each, selection.place) : placeText(each) === part?.tab;
    const parts = this.all.filter(isChosen);
    if (!parts.length) return this.widget.bar.hint("First select a line of the location to remove.");
    this.replace(parts, [], "Removed");
  }

  isAccepted({ part, value }) {
    if (part === "places") return this.all.some((each) => overlap(each, parsePlace(value)));
    return this.widget.form.fields.cwe.value.split(/[\s,;]+/).includes(value.split(",")[0]);
  }

  accept(each) {
    if (this.isAccepted(each)) return;
    if (each.part === "places") return this.replace([], [parsePlace(each.value)], "Added");
    const classes = [this.widget.form.fields.cwe.value.trim(), each.value].filter(Boolean);
    this.edit("cwe", classes.join(", "), `Accepted ${each.value}.`);
  }

  show() {
    const { card, code } = this.widget;
    const link = (text) =>
      el("button.link", { type: "button", title: text, onclick: () => code.open(text) }, text);
    const place = (text) => {
      const onclick = () => this.replace([parsePlace(text)], [], "Removed");
      const props = { type: "button", "aria-label": `Remove ${text}`, onclick };
      return el("li", {}, link(text), el("button.remove", props, "Remove"));
    };
    const suggestion = (each, at) =>
      !this.isAccepted(each) &&
      el(
        "li.suggestion",
        {},
        each.part === "places" ? link(each.value) : el("b", {}, each.value),
        control(`accept-${at + 1}`, "Accept", at < 9 && `${at + 1}`),
        el("small", {}, each.reason),
      );
    const open = this.suggestions.map(suggestion).filter(Boolean);
    const hadFocus = this.node.contains(document.activeElement);
    fill(
      this.node,
      card.is_audit && [el("h4", {}, "Locations"), el("ul", {}, this.texts.map(place))],
      open.length && [el("h4", {}, "Suggestions, which count only once accepted"), el("ul", {}, open)],
    );
    if (hadFocus) this.widget.focus();
    code.mark();
  }
}
