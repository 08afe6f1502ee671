// Each system's answer on an open row, side by side.
const folded = (title, isOpen, ...children) =>
  el("details", { open: isOpen ? "" : undefined }, el("summary", {}, title), children);

// JSON is indented, and of a reply that holds a patch, the patch is shown.
function readable(text) {
  try {
    const value = /^[{[]/.test(text) ? JSON.parse(text) : text;
    return (
      [value.patch, value].find((each) => each && typeof each === "string") ??
      JSON.stringify(value, null, 1)
    );
  } catch {
    return text;
  }
}

function said(text) {
  const shown = readable(text);
  const kind = (line) => ({ "+": "span.added", "-": "span.removed" })[line[0]] ?? "span";
  const lines = /^@@ -\d/m.test(shown)
    ? shown.split(/^/m).map((line) => el(kind(line), {}, line))
    : shown;
  return el("pre.sb-code", { tabindex: 0 }, lines);
}

function spent(answer) {
  const [given, taken] = [answer.input_tokens, answer.output_tokens];
  return [
    answer.cost && `Cost ${answer.cost.toLocaleString("en", { maximumSignificantDigits: 3 })}`,
    answer.calls && counted(answer.calls, "call", 2),
    (given || taken) && `${number(given ?? 0)} tokens in, ${number(taken ?? 0)} out`,
    answer.seconds >= 0.05 && `${number(answer.seconds, 1)} s`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function finding(app, unit, row, [path, line, cwes, note]) {
  const [file] =
    row.files.find(([own]) => !path || `/${own}`.endsWith(`/${path.replace("…/", "")}`)) ?? [];
  const place = [path, line].filter(Boolean).join(":").replace(/^\d+$/, "Line $&");
  const point = () => app.show({ tab: unit.rows.indexOf(row), path: file, line }, true);
  return el(
    "li",
    {},
    file && line ? el("button.link", { type: "button", onclick: point }, place) : place,
    ` ${cwes} `,
    note !== null && el("div", {}, app.data.pool[note]),
  );
}

function answerOn(app, unit, row, system, run) {
  const { pool, views } = app.data;
  const answer = pool[row.answers[system][run]];
  const steps = (answer.steps ?? []).map(([title, text]) => [
    el(".muted", {}, title),
    said(pool[text]),
  ]);
  const title = answer.is_summary ? "Its findings, as the importer lists them" : "Reply";
  // A filled form says little that does not stand above it.
  const isForm = /^[{[]|^(true|false)$/.test(readable(pool[answer.reply] ?? ""));
  return el(
    ".answer",
    {},
    el(
      "div",
      {},
      unit.rows.length > 1 && el("span.muted", {}, `${twinName(unit, row)}: `),
      named(views.rows.kinds[row.codes[system][run]]),
    ),
    answer.figures && el("div", {}, answer.figures.join(" · ")),
    answer.grounds?.map((index) => el("div", {}, pool[index])),
    answer.findings &&
      el(
        "ul.findings",
        {},
        answer.findings.map((each) => finding(app, unit, row, each)),
        answer.more && el("li.muted", {}, `and ${answer.more} more`),
      ),
    answer.error && folded("Error", true, said(pool[answer.error])),
    answer.reason && folded("Why", true, said(pool[answer.reason])),
    answer.reply && folded(title, !isForm, said(pool[answer.reply])),
    steps.length && folded("Transcript", false, steps),
    el(".muted", {}, spent(answer)),
  );
}

function card(app, unit, system, run) {
  const { systems, views } = app.data;
  const codes = (unit.codes ?? unit.rows[0].codes)[system];
  const kinds = views[unit.codes ? "pairs" : "rows"].kinds;
  return el(
    ".card",
    {},
    el("h5", {}, systems[system].name),
    (unit.codes || codes.length > 1) && runsOutcome(kinds, codes, run),
    run < codes.length
      ? unit.rows.map((row) => answerOn(app, unit, row, system, run))
      : el(".answer.muted", {}, `It has only ${counted(codes.length, "run")}.`),
  );
}

function answersPanel(app, unit) {
  const most = Math.max(...unit.rows[0].codes.map((runs) => runs.length));
  const runs = Array.from({ length: most }, (_, run) => [run, `Run ${run + 1}`]);
  const order = new Set([...compared(app), ...app.data.systems.keys()]);
  return [
    el(
      ".line",
      {},
      el("h4", {}, "Answers"),
      most > 1 && toggles("run", "Run", runs, app.shown.run, (run) => app.show({ run })),
    ),
    el(
      ".cards",
      {},
      [...order].map((system) => card(app, unit, system, app.shown.run)),
    ),
  ];
}
