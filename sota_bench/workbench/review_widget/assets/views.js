// What the widget can show in place of a row.
function addingForm() {
  const labels = LABELS.map(([, label, title]) => option(label, title));
  return el(
    "form.adding",
    {},
    labelled("File", textInput("file")),
    labelled("Line", textInput("line")),
    labelled("Label", el("select", { name: "label", required: "" }, option("", "–"), labels)),
    labelled("Group", textInput("group", "app or repository")),
    labelled("Split", textInput("split")),
    labelled("Public since", textInput("evidence_date", "YYYY-MM-DD, if known")),
    labelled("Code", el("textarea", { name: "code", rows: 14, spellcheck: "false" }), true),
    labelled("Deciding check", textInput("fp_killer"), true),
    labelled("Note", textInput("reason"), true),
    el(
      ".wide",
      {},
      control("add", "Add this row", "Ctrl+Enter"),
      " ",
      control("row", "Back", "Esc"),
    ),
  );
}

function helpView() {
  const line = ([keys, , words]) => [keys.map((key) => [el("kbd", {}, key), " "]), words];
  return el(
    ".help",
    { tabindex: 0 },
    el("h4", {}, "Keys"),
    tableOf(KEYS.map(line)),
    el(
      "p",
      {},
      "A label's key or u counts only on its own, with no other letter just before or after it. A label and then n saves and moves on.",
    ),
    control("row", "Back", "Esc"),
  );
}
