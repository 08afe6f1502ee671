// The lines that are selected in the code, by mouse or by key.
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20 };

class LineSelection {
  constructor(code) {
    Object.assign(this, { code, ends: null });
    const lineAt = ({ target }) => Number(target.closest("[data-line]")?.dataset.line);
    code.pane.onmousedown = (event) => {
      this.isDragging = code.card.is_audit && !event.button && lineAt(event) > 0;
      if (this.isDragging) this.moveTo(lineAt(event), event.shiftKey);
    };
    code.pane.onmouseover = (event) => {
      this.isDragging &&= event.buttons === 1;
      if (this.isDragging && lineAt(event)) this.moveTo(lineAt(event), true);
    };
  }

  // Null unless lines of the open file are selected.
  get place() {
    const { path, anchor, head } = this.ends ?? {};
    if (!path || path !== this.code.path) return null;
    return { path, first: Math.min(anchor, head), last: Math.max(anchor, head) };
  }

  set(place) {
    this.ends = place && { path: place.path, anchor: place.first, head: place.last };
    this.code.mark();
  }

  moveTo(head, isExtending) {
    const anchor = isExtending && this.place ? this.ends.anchor : head;
    this.ends = { path: this.code.path, anchor, head };
    this.code.mark();
  }

  // Gives whether the key was used. Until Shift starts a selection, the arrows scroll.
  onKey({ key, shiftKey }) {
    const { card, pane } = this.code;
    const lines = [...pane.querySelectorAll("[data-line]")];
    if (!(card?.is_audit && lines.length && key in STEPS && (shiftKey || this.place))) return false;
    const start = () => Number(pane.querySelector(".pointed")?.dataset.line ?? this.code.spot()[0]);
    const wanted = this.place ? this.ends.head + STEPS[key] : start() || 1;
    const line = lines[Math.min(Math.max(wanted - lines[0].dataset.line, 0), lines.length - 1)];
    this.moveTo(Number(line.dataset.line), shiftKey);
    line.scrollIntoView({ block: "nearest" });
    return true;
  }
}
