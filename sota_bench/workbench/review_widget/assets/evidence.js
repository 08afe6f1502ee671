// What a decision reveals: the row's own label with its grounds, and what other reviewers said.
const tableOf = (rows) =>
  el(
    "table",
    {},
    rows.map((cells) =>
      el(
        "tr",
        {},
        cells.map((text) => el("td", {}, text)),
      ),
    ),
  );

function presentLabel({ key, label, is_sample }) {
  if (is_sample) return el("p.present", {}, "This finding matches no known flaw. Choose Vulnerable if it is a new one.");
  if (key.draft)
    return el(
      "p.present",
      {},
      "This is a draft. Vulnerable confirms the flaw, and any other label rejects it.",
    );
  const differs = label && label !== key.label;
  const words = `Present label: ${labelTitle(key.label)}.${differs ? " You differ: say why in the note." : ""}`;
  return el(differs ? "p.present.differs" : "p.present", {}, words);
}

// The flaws of which an unmatched finding may be another place.
function knownFlaws({ known_flaws, same_as }) {
  const flaw = ({ id, summary, places }, at) => {
    const button = control(`same-${at + 1}`, "Same flaw", at < 9 && `${at + 1}`);
    button.ariaPressed = id === same_as;
    const told = el("small", { title: places.join("\n") }, summary || places.join("; "));
    return el("li", {}, el("b", {}, id), button, told);
  };
  const title = el("h4", {}, "Or add this location to a known flaw");
  return known_flaws.length && el(".places", {}, title, el("ul", {}, known_flaws.map(flaw)));
}

function evidence(card) {
  if (!card.key) return el("p", {}, "Decide, and the label, evidence and answers appear.");
  const { facts, attempts } = card.key;
  const said = (each) =>
    [`${labelTitle(each.label)} (${each.how})`, each.parts, each.reason].filter(Boolean).join("\n");
  const opinions = card.disputed ? [] : card.opinions.map((each) => [each.reviewer, said(each)]);
  return [
    presentLabel(card),
    card.twin && control("twin", "Go to the twin", "g"),
    card.can_remove && control("remove", "Remove this added row"),
    tableOf([...opinions, ...facts.filter(([, value]) => value)]),
    knownFlaws(card),
    attempts.length &&
      el("details", {}, el("summary", {}, "Every attempt of the oracle"), tableOf(attempts)),
  ];
}

// `proposed` is the label with which the reviewer is about to settle it.
function dispute(card, proposed) {
  const opinion = (each) =>
    el(
      ".opinion",
      { tabindex: 0 },
      el(
        "div",
        {},
        el("b", {}, `${each.reviewer}: ${labelTitle(each.label)}`),
        ` ${each.parts} `,
        el("small", {}, each.how),
      ),
      each.places.length && el("p", {}, el("small", {}, each.places.join("; "))),
      el("p", {}, each.reason || "No reason given."),
    );
  const choice = proposed
    ? [
        control("settle", `Settle as ${labelTitle(proposed)}`, "Enter"),
        control("dissent", "Save as my own label only"),
        control("row", "Cancel", "Esc"),
      ]
    : "To settle it, press a label and confirm.";
  return [
    el(".opinions", {}, card.opinions.map(opinion)),
    el(".choice", {}, el("b", {}, "Disputed."), " ", choice),
  ];
}
