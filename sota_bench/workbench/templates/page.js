// Draws Vega-Lite charts at the width that the screen has.
const NARROW = 560, WIDEST = 780, LINE = 14;

// Panels that share no selection are drawn one by one, so that each can be fitted.
function panelsOf(spec) {
  const {vconcat, hconcat, datasets, config, data, params} = spec, parts = vconcat ?? hconcat;
  if (!parts || params) return [spec];
  return parts.flatMap(part => panelsOf({datasets, config, data, ...part}));
}

const encodingsOf = spec => [spec.encoding ?? {}, ...(spec.layer ?? []).flatMap(encodingsOf)];

const isSquare = spec => spec.width > 0 && spec.width === spec.height;

function fitted(spec, room) {
  spec = {...structuredClone(spec), $schema: undefined};
  const {row, column, facet} = spec.encoding ?? {};
  if (!(spec.mark || spec.layer) || row || column || facet) return spec;  // the style sheet scales it
  const config = spec.config ??= {};
  if (room < NARROW) {
    // A row's name goes above it, which leaves it the whole width.
    const encodings = encodingsOf(spec), axes = encodings.flatMap(each => each.y?.axis ?? []);
    const above = LINE * (axes.some(axis => axis.labelExpr?.includes("\\n")) ? 2 : 1), step = 22 + above;
    for (const axis of axes) delete axis.labelOffset;
    config.axisYDiscrete = {...config.axisYDiscrete, labelAlign: "left", labelPadding: -2, labelOffset: -above - 2, labelLimit: room - 20, zindex: 1};
    config.view = {...config.view, step};
    config.bar = {...config.bar, discreteBandSize: 13};
    for (const legend of [config.legend ??= {}, ...encodings.flatMap(each => each.color?.legend ?? [])]) {
      Object.assign(legend, {columns: legend.columns > 3 ? 2 : 1, labelLimit: room - 70});
    }
    if (spec.height?.step) spec.height = {step: Math.max(step, spec.height.step)};
  }
  if (isSquare(spec)) {
    const side = Math.min(spec.width, room - 70);
    return {...spec, width: side, height: side};
  }
  return {...spec, width: Math.min(room, WIDEST), autosize: {type: "fit-x", contains: "padding"}};
}

function drawHere(whole) {
  const script = document.currentScript, slice = script.closest("[data-slice]")?.dataset.slice;
  const room = script.closest("main").firstElementChild.clientWidth;
  for (const spec of panelsOf(whole)) {
    const frame = Object.assign(document.createElement("div"), {className: isSquare(spec) ? "chart square" : "chart"});
    script.before(frame);
    const actions = room >= NARROW && {export: true, source: false, compiled: false, editor: false};
    vegaEmbed(frame.appendChild(document.createElement("div")), fitted(spec, room), {renderer: "svg", actions})
      .then(({view}) => view.addEventListener("click", (_, item) => {
        if (slice && item?.datum?.system && !item.datum.floor) {
          window.dispatchEvent(new CustomEvent("sota-bench-rows", {detail: {...item.datum, slice}}));
        }
      }));
  }
}

addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details.part")) part.open = true;
});
