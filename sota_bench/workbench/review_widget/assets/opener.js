// Opens any file of the tree by words of its path, with `:line` or `:first-last` if wanted.
class FileOpener {
  constructor(code) {
    this.code = code;
    this.input = textInput("path", "Open a file  :");
    this.input.ariaLabel = "Open a file of the tree";
    this.input.oninput = this.input.onfocus = () => this.list();
    this.matches = el(".matches", { role: "group", "aria-label": "Matching files" });
    this.node = el(".opener", { onkeydown: (e) => this.onKey(e) }, this.input, this.matches);
    // Some browsers give a clicked button no focus, and the list would close under the mouse.
    this.matches.onmousedown = (event) => event.preventDefault();
  }

  async list() {
    const [typed, { card, widget }] = [this.input.value, this.code];
    const { path: text } = parsePlace(typed.trim());
    const { found = [] } = await widget.kernel.ask("paths", { row: card.row, text });
    if (typed !== this.input.value) return [];
    const match = (path) => el("button", { type: "button", onclick: () => this.open(path) }, path);
    fill(this.matches, found.length ? found.map(match) : el("p", {}, "No file has such a path."));
    return found;
  }

  open(path) {
    const { first, last } = parsePlace(this.input.value.trim());
    this.input.value = "";
    this.code.widget.focus();
    this.code.open(first ? placeText({ path, first, last }) : path);
  }

  async onKey(event) {
    const stops = [this.input, ...this.matches.querySelectorAll("button")];
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) {
      event.preventDefault();
      event.stopPropagation();
      stops[stops.indexOf(event.target) + by]?.focus();
    }
    if (event.key !== "Enter" || event.target !== this.input || event.isComposing) return;
    const [path] = await this.list();
    if (path) this.open(path);
  }
}
