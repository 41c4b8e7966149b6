// Draws results. Data enters the page only as text nodes, never as markup.

const SVG = new Set(["svg", "g", "path", "line", "rect", "circle", "text", "title"]);
/** As many as style.css has colours for. */
export const MOST_SERIES = 6;
const MOST_BARS = 20;
const MOST_ROWS = 50;
const MOST_COLUMNS = 12;
const MOST_LEVELS = 7;
const MOST_CHARACTERS = 1000;
const TIME_STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200].map((seconds) => seconds * 1000);

/** Makes an element from `tag.class`, perhaps attributes, and children, of which null and false are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key.startsWith("on")) node[key] = value;
    else if (value != null && value !== false) node.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

// Numbers and text

/** An integer with more digits than a float holds. */
class Long {
  constructor(digits) { this.digits = digits; }
  valueOf() { return Number(this.digits); }
  toString() { return this.digits; }
  toJSON() { return JSON.rawJSON(this.digits); }
}

export const parse = (json) => JSON.parse(json, (_, value, context) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? new Long(context.source) : value);

export const isNumber = (value) => typeof value === "number" || value instanceof Long;
export const isObject = (value) => value !== null && typeof value === "object" && !(value instanceof Long);
const numbers = (options) => new Intl.NumberFormat("en", options).format;
const PLAIN = numbers({ maximumSignificantDigits: 4, maximumFractionDigits: 2, roundingPriority: "morePrecision" });
const SCIENTIFIC = numbers({ notation: "scientific", maximumSignificantDigits: 4 });
const COMPACT = numbers({ notation: "compact", maximumSignificantDigits: 4 });
const PRECISE = numbers({ maximumSignificantDigits: 15 });
export const percent = numbers({ style: "percent", maximumFractionDigits: 1 });
const isExtreme = (value) => Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-4);

export function figure(value) {
  if (!isNumber(value)) return text(value);
  if (value instanceof Long || Number.isSafeInteger(value)) return PLAIN(BigInt(value.toString()));
  // An accuracy that is all but perfect must not read as 1.
  if (value > 0.9999 && value < 1) return PLAIN(0.9999);
  return isExtreme(value) ? SCIENTIFIC(value) : PLAIN(value);
}

export function text(value) {
  const whole = typeof value === "string" ? value : JSON.stringify(value ?? null);
  return whole.length > MOST_CHARACTERS ? `${whole.slice(0, MOST_CHARACTERS)}…` : whole;
}

export const isBounded = ({ lower, upper }) => isNumber(lower) && isNumber(upper) && `${lower}` !== `${upper}`;
export const bounds = ({ lower, upper }) =>
  isBounded({ lower, upper }) ? [lower, upper].map(figure(lower) === figure(upper) ? text : figure).join(" to ") : "";
export const described = (it) => figure(it.estimate) + (isBounded(it) ? ` (${bounds(it)})` : "");
export const rank = (q) => `p${PRECISE(q * 100)}`;

// Axes. One gives a value's place in percent, so that a plot fits any width with no measuring.

const extent = (values) => values.reduce(([a, b], it) => [Math.min(a, it), Math.max(b, it)], [Infinity, -Infinity]);

export function linear(values, { zero = false, whole = false, margin = 0, label } = {}) {
  let [low, high] = extent(zero ? [0, ...values] : values);
  if (!(high - low > Math.abs(high) * 1e-12)) [low, high] = low ? extent([0, low]) : [0, 1];
  const rough = Math.max(high / 4 - low / 4, whole ? 1 : 0);
  const step = [1, 2, 2.5, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(rough)))
    .find((it) => it >= rough * 0.8 && (!whole || Number.isInteger(it)));
  // The axis ends at marks, unless it is given a margin, as a share of its length.
  const [from, to] = [low / step, high / step];
  const room = margin * (to - from);
  const [first, last] = room ? [from - room, to + room] : [Math.floor(from), Math.ceil(to)];
  const start = Math.ceil(first);
  const marks = Array.from({ length: Math.floor(last) - start + 1 }, (_, at) => (start + at) * step);
  const briefly = (value) => (isExtreme(value) ? SCIENTIFIC : COMPACT)(value);
  label ??= new Set(marks.map(briefly)).size === marks.length ? briefly : PRECISE;
  return { at: (value) => (100 * (value / step - first)) / (last - first), ticks: marks.map((it) => [it, label(it)]) };
}

/** Logarithmic where a long tail would squeeze the rest into a corner. */
function spread(values) {
  const [low, high] = extent(values);
  const middle = values.toSorted((a, b) => a - b)[values.length >> 1];
  if (!(low > 0 && high > 100 * low && middle < high / 4)) return linear(values);
  const powers = linear([Math.log10(low), Math.log10(high)], { whole: true });
  const ticks = powers.ticks.map(([power]) => [10 ** power, COMPACT(10 ** power)]);
  return { at: (value) => powers.at(Math.log10(value)), ticks };
}

/** Milliseconds, labelled in UTC as results are. */
export function times(values) {
  const [low, high] = extent(values);
  const step = TIME_STEPS.find((it) => it * 4 >= high - low) ?? Math.ceil((high - low) / 4 / 864e5) * 864e5;
  const part = step < 6e4 ? [11, 19] : step < 864e5 ? [11, 16] : [0, 10];
  const marks = [0, 1, 2, 3, 4].map((at) => (Math.ceil(low / step) + at) * step).filter((it) => it <= high);
  const label = (time) => new Date(time).toISOString().slice(...(step < 864e5 && time % 864e5 === 0 ? [5, 10] : part));
  return {
    at: (value) => (high > low ? 2 + (96 * (value - low)) / (high - low) : 50),
    ticks: marks.map((it) => [it, label(it)]),
  };
}

const pc = (number) => `${number.toFixed(2)}%`;
const trace = (points) => `M${points.map(([x, y]) => `${x.toFixed(2)},${(100 - y).toFixed(2)}`).join("L")}`;
const stretched = (...paths) => h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths);
const dot = (x, y, r, tip) => h("circle", { cx: pc(x), cy: pc(100 - y), r }, tip && h("title", tip));

function plot(label, x, y, ...marks) {
  const isWide = y.ticks.some(([, name]) => name.length > 6);
  return h(isWide ? "div.plot.wide" : "div.plot", h("svg", { role: "img", "aria-label": label },
    y.ticks.map(([value, name]) => {
      const at = pc(100 - y.at(value));
      return [h("line.grid", { x2: "100%", y1: at, y2: at }), h("text.y", { x: -8, y: at, dy: 4 }, name)];
    }),
    x.ticks.map(([value, name]) => h("text.x", { x: pc(x.at(value)), y: "100%", dy: 18 }, name)),
    marks));
}

// Charts

/** Lines in their error bands. `columns` are `{x, tip, chosen, choose}`, and a series has a point or none for each. */
export function timeline(label, x, columns, series) {
  const ends = (point) => [point.lower ?? point.estimate, point.upper ?? point.estimate].map(Number);
  const values = series.flatMap(({ points }) => points.filter(Boolean).flatMap(ends));
  const [low, high] = extent(values);
  const y = linear(values, { zero: low < high / 2, whole: values.every(Number.isInteger) });
  const places = columns.map((column) => x.at(column.x));
  const line = ({ points, hasGaps }, index) => {
    const runs = [[]];
    points.forEach((point, at) => (point ? runs.at(-1).push({ ...point, at }) : hasGaps && runs.push([])));
    const edge = (run, of) => run.map((point) => [places[point.at], y.at(of(point))]);
    const band = (run) => [...edge(run, (it) => ends(it)[0]), ...edge(run, (it) => ends(it)[1]).reverse()];
    return h(`g.series-${index}`, runs.filter((run) => run.length).map((run) => [
      stretched(
        run.some(isBounded) && h("path.band", { d: `${trace(band(run))}Z` }),
        h("path.line", { d: trace(edge(run, (it) => it.estimate)) })),
      edge(run.filter(({ at }) => run.length === 1 || columns[at].chosen), (it) => it.estimate)
        .map((place) => dot(...place, 3.5)),
    ]));
  };
  const target = ({ tip, choose }, at) => {
    const from = at ? (places[at - 1] + places[at]) / 2 : 0;
    const to = at + 1 < places.length ? (places[at] + places[at + 1]) / 2 : 100;
    return h("rect.target", { x: pc(from), width: pc(to - from), height: "100%", onclick: choose }, h("title", tip));
  };
  const cursor = pc(places[columns.findIndex((column) => column.chosen)] ?? 0);
  return [
    plot(label, x, y, h("line.cursor", { x1: cursor, x2: cursor, y2: "100%" }), series.map(line), columns.map(target)),
    series.length > 1 && h("ul.legend", series.map(({ name }, index) => h(`li.series-${index}`, name))),
  ];
}

/** Each item is `{name, estimate, lower, upper}`. */
export function bars(items, most = MOST_BARS) {
  const shown = items.slice(0, most);
  const [low, high] = extent([0, ...shown.flatMap((it) => [it.estimate, it.lower ?? 0, it.upper ?? 0])]);
  const span = (kind, ...ends) => {
    const [from, to] = extent(ends).map((value) => (100 * (value - low)) / (high - low || 1));
    return h(`rect.${kind}`, { x: pc(from), width: pc(to - from), height: "100%", rx: 3 });
  };
  const bar = (it) => h("li",
    h("span.key", { title: it.name }, it.name),
    h("svg", { "aria-hidden": true }, span("bar", 0, it.estimate), isBounded(it) && span("doubt", it.lower, it.upper)),
    h("span.number", figure(it.estimate), isBounded(it) && h("small", bounds(it))));
  return [h("ol.bars", shown.map(bar)), rest(items.length - most)];
}

const rest = (count) => count > 0 && h("p.note", `and ${figure(count)} more`);

function cumulative({ min, max, quantiles }) {
  const points = [{ q: 0, estimate: min }, ...quantiles.toSorted((a, b) => a.q - b.q), { q: 1, estimate: max }];
  const x = spread(points.map((it) => Number(it.estimate)));
  const y = linear([0, 1], { label: percent });
  const place = (it) => [x.at(it.estimate), y.at(it.q)];
  const outline = points.map(place);
  return plot("The share of values at or below each value", x, y, h("g.series-0",
    stretched(
      h("path.band", { d: trace([...outline, [outline.at(-1)[0], 0]]) }),
      h("path.line", { d: trace(outline) })),
    points.map((it) => dot(...place(it), 4, `${rank(it.q)}: ${described(it)}`))));
}

function histogram({ buckets }) {
  const widths = buckets.map((it) => it.to - it.from);
  const isEven = widths.every((width) => Math.abs(width - widths[0]) <= 1e-6 * widths[0]);
  const x = (isEven ? linear : spread)(buckets.flatMap((it) => [Number(it.from), Number(it.to)]));
  const width = (it) => Math.max(x.at(it.to) - x.at(it.from), 0.5);
  // Where widths differ, a count is its bar's area, and the heights have no unit.
  const height = (it) => (isEven ? Number(it.count) : it.count / width(it));
  const y = { ...linear(buckets.map(height), { zero: true }), ...(!isEven && { ticks: [[0, ""]] }) };
  const bar = (it) => {
    const [bottom, top] = extent([y.at(0), y.at(height(it))]);
    return h("rect.bucket", { x: pc(x.at(it.from)), width: pc(width(it)), y: pc(100 - top), height: pc(top - bottom) },
      h("title", `${figure(it.from)} to ${figure(it.to)}: ${described({ ...it, estimate: it.count })}`));
  };
  return plot("How the values are distributed", x, y, buckets.map(bar));
}

function scatter({ centers }) {
  const place = ({ at, weight }) => [at[0], at[1] ?? weight].map(Number);
  const [x, y] = [0, 1].map((axis) => linear(centers.map((it) => place(it)[axis]), { margin: 0.15 }));
  const [, heaviest] = extent(centers.map((it) => it.weight));
  const centre = (it) => dot(x.at(place(it)[0]), y.at(place(it)[1]), 4 + 12 * Math.sqrt(it.weight / heaviest || 0),
    `${it.at.map(figure).join(", ")}: weight ${figure(it.weight)}`);
  return plot("The centres, by their first two fields and sized by weight", x, y, h("g.centres", centers.map(centre)));
}

function tree(root, levels) {
  const draw = (node, level) => {
    const { branches = [] } = node;
    const box = branches.length
      ? h("span.node", text(node.feature), level === levels && " …")
      : h("span.node.leaf", text(node.prediction),
        h("small", `${percent(node.probability ?? 0)} of ${figure(node.records)}`));
    return h("li", node.when && h("span.edge", { title: node.when }, node.when.replace(/^<=/, "≤")), box,
      branches.length > 0 && level < levels && h("ul", branches.map((branch) => draw(branch, level + 1))));
  };
  return scroller("The tree", h("ul.tree", draw(root, 1)));
}

const scroller = (label, child) => h("div.scroller", { tabindex: 0, role: "region", "aria-label": label }, child);

/** A cell is text, a node, or a number, which is rounded. */
export function table(label, heads, rows, most = MOST_ROWS) {
  const kind = (at) => (rows.slice(0, most).some((row) => isNumber(row[at])) ? ".number" : "");
  const kinds = heads.map((_, at) => kind(at));
  const cell = (value, at) => h(`td${kinds[at]}`, isNumber(value) ? figure(value) : value);
  return [
    scroller(label, h("table",
      h("thead", h("tr", heads.map((head, at) => h(`th${kinds[at]}`, { scope: "col" }, head)))),
      h("tbody", rows.slice(0, most).map((row) => h("tr", row.map(cell)))))),
    rest(rows.length - most),
  ];
}

/** Records with a column for each field, or whole if they are too wide or are not objects. */
export function records(all, most = MOST_ROWS) {
  const fields = (value, path) => (isObject(value) && !Array.isArray(value) && path.length < 2
    ? Object.entries(value).flatMap(([name, part]) => fields(part, [...path, name]))
    : [[path.join(".") || "record", text(value)]]);
  const flat = all.map((record) => new Map(fields(record, [])));
  const heads = [...new Set(flat.flatMap((record) => [...record.keys()]))];
  return heads.length > MOST_COLUMNS || !heads.length
    ? table("Records", ["record"], all.map((record) => [h("code", text(record))]), most)
    : table("Records", heads.map(text), flat.map((record) => heads.map((head) => record.get(head))), most);
}

const chips = (items) => items.map((item) => h("span.chip", text(item)));

/** For each member of a result that has a picture, its views. A card shows only the first that there is. */
export const SHAPES = {
  items: ({ items }, most) => [bars(items.map((it) => ({ ...it, name: text(it.key) })), most)],
  quantiles: (result) => [isNumber(result.min) && cumulative(result)],
  buckets: (result) => [histogram(result)],
  centers: (result) => [
    scatter(result),
    table("Centres", ["centre", "weight"], result.centers.map((it) => [it.at.map(figure).join(" · "), it.weight])),
  ],
  tree: (result, most) => [tree(result.tree, most ? 3 : MOST_LEVELS)],
  rules: ({ rules }, most) => [table("Rules", ["if", "then", "support", "confidence", "lift"],
    rules.map((it) => [chips([it.if].flat()), chips([it.then].flat()), it.support, it.confidence, it.lift]), most)],
  itemsets: ({ itemsets }, most) => [table("Itemsets", ["items", "count", "bounds"],
    itemsets.map((it) => [chips(it.items), it.estimate, bounds(it)]), most)],
  records: (result, most) => [records(result.records, most)],
};
