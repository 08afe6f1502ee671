// In JupyterLab the widget can leave its cell, and fill the window below the menus.
const SHRINK = "sota-bench-shrink";

class WidgetWindow {
  constructor(widget, home) {
    Object.assign(this, { widget, home, isLarge: false, stop: new AbortController() });
    const { signal } = this.stop;
    this.area = document.getElementById("jp-main-content-panel");
    this.area?.addEventListener("focusin", (event) => this.onFocus(event), { signal });
    window.addEventListener("keydown", (event) => this.onKey(event), { signal, capture: true });
    window.addEventListener(SHRINK, () => this.isLarge && this.setLarge(false), { signal });
    widget.bar.size.hidden = !this.area;
    this.setLarge(Boolean(this.area));
  }

  setLarge(isLarge) {
    const { root, bar, code } = this.widget;
    if (isLarge) window.dispatchEvent(new Event(SHRINK));
    const spot = code.spot();
    this.isLarge = isLarge;
    root.classList.toggle("large", isLarge);
    root.style.top = isLarge ? `${this.area.getBoundingClientRect().top}px` : "";
    // Within the notebook, a fixed position would count from its edges.
    (isLarge ? document.body : this.home).append(root);
    bar.size.firstChild.textContent = isLarge ? "Notebook" : "Enlarge";
    if (code.part) code.draw(code.part, ...spot);
  }

  // Keys would cut and add cells of the notebook that lies under the widget.
  onFocus({ target }) {
    if (!this.isLarge) return;
    if (target.closest(".jp-NotebookPanel")) this.widget.focus();
    else this.setLarge(false);
  }

  // JupyterLab's menus and notices drop the focus when they close.
  onKey(event) {
    const { key, target } = event;
    const isStray = target === document.body || (key === "Escape" && target.closest(".lm-MenuBar"));
    if (!(this.isLarge && isStray)) return;
    this.widget.focus();
    this.widget.keyboard.onKey(event);
  }

  close() {
    this.stop.abort();
    this.widget.root.remove();
  }
}
