// The labels, and what the widget says after a write.
const LABELS = [
  ["v", "vuln", "Vulnerable"],
  ["s", "secure", "Secure"],
  ["o", "oos", "Out of scope"],
  ["w", "wontfix", "Won't fix"],
  ["x", "undecidable", "Undecidable"],
];
const labelTitle = (label) => LABELS.find((each) => each[1] === label)[2];
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

function receiptText(receipt, card) {
  const row = `row ${receipt.number}`;
  const what = [labelTitle(receipt.label), receipt.parts, receipt.reason && "with a note"]
    .filter(Boolean)
    .join(", ");
  const now = card.label ? `Your label is ${labelTitle(card.label)}.` : "You have not decided it.";
  const did = {
    saved: `Saved ${row}: ${what}.`,
    noted: `Saved your note on ${row}. The settlement still holds, unless you press your label again.`,
    kept: `Nothing new to save on ${row}: ${what}.`,
    settled: `Settled ${row} as ${what}, in place of what ${receipt.over?.join(" and ")} said.`,
    undone: `Undone on ${row}: ${what}. ${now}`,
    added: `Added ${row}: ${what}.`,
    removed: "Removed the row that you added.",
  }[receipt.did];
  const dispute = receipt.disputed && "The row is disputed.";
  const sight = receipt.not_blind && `Not counted as blind: ${receipt.not_blind}.`;
  return [did, dispute, sight].filter(Boolean).join(" ");
}

// The widget does `action` when this is pressed.
const control = (action, title, key) =>
  el("button", { type: "button", "data-action": action }, title, key && [" ", el("kbd", {}, key)]);

function labelled(title, input, wide) {
  const problem = el("span.problem", { role: "alert", "data-for": input.name });
  return el(wide ? "label.wide" : "label", {}, el("span", {}, title), input, problem);
}

const textInput = (name, placeholder = "") =>
  el("input", { name, placeholder, autocomplete: "off" });
const option = (value, title) => el("option", { value }, title);
const valuesOf = (form) => Object.fromEntries(new FormData(form));

function showProblems(form, problems) {
  for (const each of form.querySelectorAll(".problem")) {
    const problem = problems[each.dataset.for];
    each.textContent = problem ? sentence(problem) : "";
    form.elements[each.dataset.for].ariaInvalid = Boolean(problem);
  }
}
