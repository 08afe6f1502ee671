// Keys outside the fields. A key writes only if it stands alone, so that typing never decides.
const QUIET_MS = 300;
const TYPING_MS = 1500;
const WRITES = { ...Object.fromEntries(LABELS), u: "undo" };
const KEYS = [
  [LABELS.map(([key]) => key), null, LABELS.map(([, , title]) => title).join(", ")],
  [["Ctrl+Enter"], null, "Save the note, classes and vector under your label"],
  [["u"], null, "Undo your last write"],
  [["n", "p"], ["next", "previous"], "Next and previous row"],
  [["→", "←"], null, "The same; or scroll sideways, while lines do not wrap"],
  [["↓", "↑", "PgDn", "PgUp"], null, "Scroll the code"],
  [["z"], ["wrap"], "Wrap long lines, or not"],
  [["]", "["], ["next-file", "previous-file"], "Next and previous file, location or suggestion"],
  [[":"], ["open"], "Open any file of the tree, by words of its path; add :10-24 to select lines"],
  [["Shift+↓", "Shift+↑"], null, "In an audit, select lines; ↓ and ↑ then move the selection"],
  [["+", "=", "-"], null, "Add the selected lines as a location; trim one to them; remove it"],
  [["1", "…", "9"], null, "Accept that suggestion; or add a finding's location to that known flaw"],
  [[">"], ["switch"], "From an audit's flaws to the sample of its unmatched findings, and back"],
  [["."], ["marked"], "Back to the marked lines"],
  [["/"], ["find"], "Find in the code; Enter and Shift+Enter step through"],
  [["d"], ["fix"], "Show or hide the fix, once you have decided"],
  [["g"], ["twin"], "Go to the twin, once you have decided"],
  [["t", "c"], ["note", "classes"], "Into the note; into the classes and the vector"],
  [["f"], ["filters"], "Into the filters"],
  [["a", "m"], ["adding", "summary"], "Add a row; the summary"],
  [["b"], ["size"], "Fill the window, or go back into the notebook"],
  [["?"], ["help"], "This list"],
  [["Esc"], null, "Back to the row, from anywhere"],
];
const READS = Object.fromEntries(
  KEYS.flatMap(([keys, actions]) => (actions ?? []).map((action, at) => [keys[at], action])),
);
const PLACE_EDITS = { "+": "add-place", "=": "trim-place", "-": "remove-place" };
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "Meta", "CapsLock"];

class Keyboard {
  constructor(widget) {
    Object.assign(this, { widget, held: null, quietAt: 0, typingUntil: 0 });
  }

  // No key writes for a moment, as after another key.
  pause() {
    this.quietAt = performance.now() + QUIET_MS;
  }

  get isTyping() {
    return performance.now() < this.typingUntil;
  }

  drop() {
    clearTimeout(this.held?.timer);
    this.held = null;
    this.widget.bar.showHeld(null);
  }

  hold(action, row, movesOn) {
    this.drop();
    this.held = { action, row, movesOn, timer: setTimeout(() => this.release(), QUIET_MS) };
    this.widget.bar.showHeld(action);
  }

  async release() {
    if (!this.held) return;
    const { action, row, movesOn } = this.held;
    this.drop();
    if (row !== this.widget.card.row)
      return this.widget.bar.hint("The row changed, so that key did nothing.");
    if ((await this.widget.act(action)) && movesOn) this.widget.act("next");
  }

  ignoreTyping() {
    this.drop();
    this.typingUntil = performance.now() + TYPING_MS;
    this.widget.bar.hint("That looked like typing, so it did nothing. Press t for the note.");
  }

  // What a key does to the form of the row on screen, if anything.
  editFor(key) {
    const { card, places } = this.widget;
    if (/^[1-9]$/.test(key) && places.suggestions[key - 1]) return `accept-${key}`;
    return card.is_audit && PLACE_EDITS[key];
  }

  onCharacter(event) {
    const { key, repeat } = event;
    const [held, isAlone] = [this.held, performance.now() >= this.quietAt];
    const isFlaw = /^[1-9]$/.test(key) && this.widget.card.known_flaws?.[key - 1];
    const write = isFlaw ? `same-${key}` : WRITES[key];
    this.pause();
    if (this.isTyping) return this.ignoreTyping();
    if (held && key === "n" && !held.movesOn && held.action !== "undo") {
      return this.hold(held.action, held.row, true);
    }
    if (held || (write && (repeat || !isAlone))) return this.ignoreTyping();
    if (write) return this.hold(write, this.widget.card.row, false);
    if (this.editFor(key)) return repeat || this.widget.act(this.editFor(key));
    const pressesButton = key === " " && !isAlone && event.target.matches("button");
    if (pressesButton || (key !== " " && !(key in READS))) return this.ignoreTyping();
    if (key in READS && (!repeat || "np".includes(key))) this.widget.act(READS[key]);
  }

  async onKey(event) {
    const { widget } = this;
    const { key, target } = event;
    event.stopPropagation();
    const isField = target.matches("input, textarea, select");
    if (event.isComposing || event.keyCode === 229 || key === "Dead") {
      return isField || this.ignoreTyping();
    }
    if (MODIFIERS.includes(key)) return;
    if (key === "Escape") {
      this.drop();
      this.typingUntil = this.quietAt = 0;
      if (target === widget.code.pane) widget.code.selection.set(null);
      return widget.act("row");
    }
    if (key === "Enter" && (event.repeat || this.isTyping) && !isField)
      return event.preventDefault();
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      this.drop();
      return event.repeat || widget.act(widget.view === "adding" ? "add" : "save");
    }
    if (isField) return;
    // Many layouts type brackets with AltGr or Option.
    const isSymbol =
      /^[^\p{L}\p{N}]$/u.test(key) && (event.altKey || event.getModifierState("AltGraph"));
    if ((event.ctrlKey || event.metaKey || event.altKey) && !isSymbol) return;
    if ([...key].length === 1) {
      this.onCharacter(event);
      return (key !== " " || this.isTyping) && event.preventDefault();
    }
    if (key === "Backspace" && this.held) return this.ignoreTyping();
    if (target === widget.code.pane && widget.code.selection.onKey(event)) {
      return event.preventDefault();
    }
    const move = widget.code.wraps && { ArrowRight: "next", ArrowLeft: "previous" }[key];
    if (!move || event.shiftKey) return;
    event.preventDefault();
    if (this.held && move === "next") this.held.movesOn = true;
    else if (!this.held) widget.act(move);
    this.pause();
    this.release();
  }
}
