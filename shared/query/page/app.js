// The page: its state, what it asks of the API, and its views. Each change draws everything and patches the difference.

import {
  MOST_SERIES, SHAPES, bars, bounds, described, figure, h, isBounded, isNumber, isObject, linear, parse, percent, rank,
  records, table, text, timeline, times,
} from "./charts.js";

const REFRESH_MS = 2500;
const TIMEOUT_MS = 30_000;
const MOST_WINDOWS = 500;
const MOST_GROUPS = 4;
const CARD_ROWS = 5;
const MOST_KEPT = 1000;
/** When the page first saw a running result. */
const SEEN = Symbol();
/** The measures that say most, where a result has them. */
const LEADING = ["items", "quantiles", "f2", "join_size", "accuracy", "value", "cost", "distinct"];
/** Those that are shown only when asked for. */
const TRAILING = ["below", "above", "l2_error"];

const state = {
  jobs: null,
  /** By job: `{outputs, rejects, error}`. */
  recent: new Map(),
  /** By job: `{path, outputs, error}`, with neither of the last two while it is being asked. */
  answers: new Map(),
  /** By view: the `measure`, `group` and `window` that the user picked. */
  choices: new Map(),
  error: null,
  locked: false,
  paused: false,
};

// The API

async function get(path) {
  const token = sessionStorage.getItem("weirstat-token");
  // A header is bytes.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  state.locked = response.status === 401;
  const body = await response.text();
  if (response.ok) return parse(body);
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(isJson ? parse(body).error : `${response.status} ${response.statusText}`);
}

const pathOf = (job, part) => `api/jobs/${encodeURIComponent(job.name)}/${part}`;
const currentJob = () => state.jobs?.find((job) => location.hash === `#/${job.name}`);

async function refresh() {
  const fetchRecent = async (job) => {
    const known = { outputs: [], rejects: [], ...state.recent.get(job.name), error: null };
    try {
      const outputs = await get(pathOf(job, "recent"));
      known.outputs = job.emits === "results" ? withEarlier(outputs, known.outputs) : outputs;
      if (job === currentJob()) known.rejects = await get(pathOf(job, "rejects"));
    } catch (error) {
      known.error = error.message;
    }
    state.recent.set(job.name, known);
  };
  try {
    state.jobs = (await get("api/jobs")).filter((job) => job.service !== "query");
    state.error = null;
    await Promise.all((currentJob() ? [currentJob()] : state.jobs).map(fetchRecent));
  } catch (error) {
    state.error = error.message;
  }
  render();
}

/** A running result replaces its last revision, so its course over time is known only from watching it. */
function withEarlier(outputs, earlier) {
  if (!outputs.length || outputs.some(({ window }) => window && !window.at)) return outputs;
  const seen = [...Map.groupBy(earlier, (it) => it[SEEN]).values()];
  if (JSON.stringify(seen.at(-1)) === JSON.stringify(outputs)) return earlier;
  const now = Date.now();
  seen.push(outputs.map((it) => ({ ...it, [SEEN]: now })));
  return seen.slice(-Math.ceil(MOST_KEPT / outputs.length)).flat();
}

async function ask(job, form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  const answer = { path: pathOf(job, `results${query.size ? "?" : ""}${query}`) };
  state.answers.set(job.name, answer);
  state.choices.delete(`${job.name}/answer`);
  render();
  await get(answer.path).then((outputs) => (answer.outputs = outputs), (error) => (answer.error = error.message));
  render();
}

// Reading results

const groupName = ({ group, overflow, supplement }) =>
  [...Object.values(group ?? {}).map(text), overflow && "(overflow)", supplement && "(supplement)"]
    .filter(Boolean).join(" · ");
const groupId = ({ group, overflow, supplement }) => JSON.stringify([group, overflow, supplement]);
const clock = (time) => time.replace("T", " ").replace("Z", "");

/** Where a result lies in its job's run, and what to call that. */
function placeOf({ window, [SEEN]: seen = 0 }) {
  if (window?.start) {
    const end = window.end.startsWith(window.start.slice(0, 10)) ? window.end.slice(11) : window.end;
    return { x: Date.parse(window.start), name: `${clock(window.start)} to ${clock(end)} UTC`, isTime: true };
  }
  if (window?.last) return { x: window.last, name: `records ${figure(window.first)} to ${figure(window.last)}` };
  return { x: seen, name: `whole stream, seen at ${new Date(seen).toISOString().slice(11, 19)} UTC`, isTime: true };
}

/** The windows, oldest first, each with its results. */
function windowsOf(outputs) {
  const byPlace = Map.groupBy(outputs.filter((it) => isObject(it?.result)), (it) => JSON.stringify(placeOf(it)));
  return [...byPlace.values()].map((results) => ({ ...placeOf(results[0]), results })).sort((a, b) => a.x - b.x);
}

/** A result's numbers by measure, each a list of `{name, estimate, lower, upper}`. */
function measuresOf({ result, events }) {
  const parts = "estimate" in result && "lower" in result ? { distinct: result } : result;
  const measures = new Map();
  for (const [name, part] of Object.entries({ ...parts, events: parts.events ?? events })) {
    if (isNumber(part)) measures.set(name, [{ ...result.bounds?.[name], estimate: part }]);
    else if (isNumber(part?.estimate)) measures.set(name, [part]);
    else if (["items", "quantiles"].includes(name) && Array.isArray(part)) {
      measures.set(name, part.map((it) => ({ ...it, name: name === "items" ? text(it?.key) : rank(it?.q) })));
    }
  }
  return measures;
}

/** An aggregate may have any name, so the `window` service has no shapes. */
const shapesOf = (job, { result }) => Object.keys(job.service === "window" ? {} : SHAPES)
  .filter((name) => isObject(result[name]) && result[name].length !== 0);

/** What a view shows of these outputs, given the user's choices. */
function select(outputs, choice = {}) {
  const all = windowsOf(outputs);
  const groups = new Map(all.flatMap((window) => window.results.map((it) => [groupId(it), groupName(it)])));
  const isWanted = (it) => !groups.has(choice.group) || groupId(it) === choice.group;
  const windows = all.map((it) => ({ ...it, results: it.results.filter(isWanted) }))
    .filter((it) => it.results.length).slice(-MOST_WINDOWS);
  const names = new Set(windows.flatMap((it) => it.results.flatMap((result) => [...measuresOf(result).keys()])));
  const measure = [choice.measure, ...LEADING, ...[...names].filter((name) => !TRAILING.includes(name))]
    .find((name) => names.has(name));
  const window = windows.find((it) => it.name === choice.window) ?? windows.at(-1);
  return { windows, window, groups, names, measure };
}

/** One measure's figures in a window, over all its groups. */
const figuresOf = (window, measure) => window.results.flatMap((result) =>
  (measuresOf(result).get(measure) ?? []).filter((it) => isNumber(it.estimate)).map((it) => ({
    ...it,
    id: groupId(result) + (it.name ?? ""),
    name: [groupName(result), it.name].filter(Boolean).join(" · ") || measure,
  })));

const largestFirst = (figures) => figures.toSorted((a, b) => b.estimate - a.estimate);

// Views

function overTime({ windows, window, measure }, choose) {
  const figures = windows.map((it) => new Map(figuresOf(it, measure).map((figure) => [figure.id, figure])));
  const totals = new Map();
  for (const { id, name, estimate } of figures.flatMap((it) => [...it.values()])) {
    totals.set(id, { id, name, estimate: (totals.get(id)?.estimate ?? 0) + Math.abs(estimate) });
  }
  // In order of name, so that a line keeps its colour when the ranking changes.
  const series = largestFirst([...totals.values()]).slice(0, MOST_SERIES)
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))
    .map(({ id, name }) => ({ name, points: figures.map((it) => it.get(id)), hasGaps: measure === "items" }));
  const readings = (at) => series.filter((it) => it.points[at]).map((it) => `${it.name}: ${described(it.points[at])}`);
  const columns = windows.map((it, at) => ({
    x: it.x,
    tip: [it.name, ...readings(at)].join("\n"),
    chosen: it === window,
    choose: choose && (() => choose(at)),
  }));
  const xs = windows.map((it) => it.x);
  return series.length > 0 && [
    timeline(`${measure} over time`, window.isTime ? times(xs) : linear(xs, { whole: true }), columns, series),
    choose && totals.size > MOST_SERIES && h("p.note", `The ${MOST_SERIES} largest of ${figure(totals.size)}.`),
  ];
}

const tile = (name, value, note) => h("div.tile", h("dt", name), h("dd", value, note && h("small", note)));
const badge = (kind, label) => h(`span.badge.${kind}`, label);

function flags({ closed, window, partial, result, revision, sampled, alerts }) {
  return [
    window && closed === false && badge("plain", "open"),
    window && closed && revision > 1 && badge("plain", `revision ${revision}`),
    (partial || result.partial === true) && badge("warn", "partial"),
    sampled && badge("warn", `sampled ${percent(sampled)}`),
    alerts?.map((alert) => badge("bad", `alert: ${alert}`)),
  ];
}

function resultView(job, output) {
  const note = (it) => isBounded(it) && bounds(it) + (it.confidence < 1 ? `, ${percent(it.confidence)} sure` : "");
  const measures = measuresOf(output);
  const shapes = shapesOf(job, output);
  const others = Object.entries(job.service === "window" ? output.result : {})
    .filter(([name]) => !measures.has(name) && !(name === "bounds" && output.sampled));
  return h("div.result",
    h("h3", h("span.key", groupName(output) || "Result"), flags(output)),
    h("dl.tiles",
      [...measures].filter(([name]) => name !== "items" || !Array.isArray(output.result.items))
        .map(([name, figures]) => figures.map((it) => tile(it.name ?? name, figure(it.estimate), note(it)))),
      others.map(([name, value]) => tile(name, text(value)))),
    shapes.map((name) => SHAPES[name](output.result)));
}

function picker(label, options, value, pick) {
  const onchange = ({ target }) => pick(target.value);
  return h("label.picker", { "data-key": label }, label,
    h("select", { onchange }, options.map(([id, name]) => h("option", { value: id, selected: id === value }, name))));
}

function resultsView(job, outputs, view) {
  const choice = state.choices.get(view) ?? {};
  const selected = select(outputs, choice);
  const { windows, window, groups, names, measure } = selected;
  if (!window) return h("p.empty", "No results.");
  const pick = (change) => {
    state.choices.set(view, { ...choice, ...change });
    render();
  };
  // The newest window is no choice: the view then moves on with the job.
  const choose = (at) => pick({ window: at + 1 < windows.length ? windows[at].name : undefined });
  const byName = [...groups].sort(([, a], [, b]) => a.localeCompare(b));
  const rows = (of) => figuresOf(of, measure).map((it) => [of.name, it.name, it.estimate, bounds(it)]);
  const busiest = window.results.toSorted((a, b) => b.events - a.events);
  return [
    h("div.controls", { "data-key": "controls" },
      picker("Show", [...names].map((name) => [name, name]), measure, (measure) => pick({ measure })),
      groups.size > 1 && picker("Group", [["", "all"], ...byName], choice.group ?? "", (group) => pick({ group })),
      h("span.when", window.name)),
    windows.length > 1 && h("div", { "data-key": "chart" }, overTime(selected, choose)),
    windows.length > 1 && h("input.scrubber", {
      "data-key": "scrubber", type: "range", max: windows.length - 1, value: windows.indexOf(window),
      "aria-label": "Window", "aria-valuetext": window.name, oninput: ({ target }) => choose(Number(target.value)),
    }),
    busiest.length > MOST_GROUPS && h("div.result", { "data-key": "ranking" },
      h("h3", `${measure}, in ${figure(busiest.length)} groups`), bars(largestFirst(figuresOf(window, measure)))),
    h("div.results", { "data-key": "results" }, busiest.slice(0, MOST_GROUPS).map((it) => resultView(job, it))),
    h("details", { "data-key": "table" }, h("summary", "As a table"),
      table("Results", ["window", "of", measure, "bounds"], windows.toReversed().flatMap(rows))),
    h("details", { "data-key": "json" }, h("summary", "As JSON"),
      h("pre", { tabindex: 0 }, busiest.slice(0, MOST_GROUPS).map((it) => JSON.stringify(it, null, 1)).join("\n"))),
  ];
}

function questionView(job) {
  const answer = state.answers.get(job.name);
  const fields = [
    ["from", "From", "2026-01-31 10:00"], ["to", "To", "2026-02-01"], ["step", "Step", "1h"],
    ["group_by", "Group by", job.group_by[0]], ["where", "Where", job.group_by[0] && `${job.group_by[0]} = '…'`],
    job.service === "heavy-hitters" && ["key", "Key"], job.service === "quantiles" && ["q", "Quantiles", "0.5,0.999"],
  ];
  const field = ([name, label, example]) => h("label", label,
    h("input", { name, placeholder: example, autocomplete: "off", spellcheck: "false" }));
  return section("Ask the history",
    h("form", { "data-key": "form", onsubmit: submitted((form) => ask(job, form)) },
      fields.filter(Boolean).map(field), h("button.primary", "Ask")),
    h("p.note", { role: "status" },
      answer ? h("code", `GET /${answer.path}`) : "Left blank, it asks for all history as one window, groups merged.",
      answer && !answer.outputs && !answer.error && " …"),
    answer?.error && problem(answer.error),
    answer?.outputs &&
      h("div.stack", { "data-key": "answer" }, resultsView(job, answer.outputs, `${job.name}/answer`)));
}

const submitted = (act) => (event) => {
  event.preventDefault();
  act(event.currentTarget);
};
const problem = (message) => h("p.problem", { "data-key": "problem", role: "alert" }, message);
const section = (title, ...content) => h("section.panel.stack", { "data-key": title }, h("h2", title), content);
const stateOf = ({ health }) =>
  badge({ ready: "good", done: "good", stopped: "bad" }[health.state] ?? "warn", health.state);
const heading = (title, ...more) => h("header", h("h1", { tabindex: -1 }, title), more);
const about = ({ service, window, group_by }) =>
  [service, window, group_by.length && `by ${group_by.join(", ")}`].filter(Boolean).join(" · ");

function jobView(job) {
  const { outputs = [], rejects = [], error } = state.recent.get(job.name) ?? {};
  const { lag, replicas, records: counts } = job.health;
  const health = Object.entries({ ...counts, lag, replicas })
    .filter(([name, count]) => count != null && (count > 0 || !["filtered", "tombstone", "shed"].includes(name)));
  const reject = (it) => [badge("bad", it.reason), text(it.detail), text(it.origin), h("code", text(it.record))];
  return [
    heading(job.name, stateOf(job), h("p", about(job))),
    error && problem(error),
    health.length > 0 && h("dl.tiles.panel", { "data-key": "health", "aria-label": "Health" },
      health.map(([name, count]) => tile(name, figure(count)))),
    job.emits === "records"
      ? section("Latest records", outputs.length ? records(outputs.toReversed()) : h("p.empty", "No records."))
      : section("Results", resultsView(job, outputs, job.name)),
    job.history && questionView(job),
    section("Recent rejects", rejects.length
      ? table("Rejects", ["reason", "detail", "origin", "record"], rejects.map(reject))
      : h("p.empty", "None.")),
  ];
}

function glance(job, outputs) {
  if (job.emits === "records") return outputs.length > 0 && [null, records(outputs.toReversed(), CARD_ROWS)];
  const selected = select(outputs);
  const { window, windows, measure } = selected;
  if (!window) return false;
  const busiest = window.results.reduce((most, it) => (it.events > most.events ? it : most));
  const [shape] = shapesOf(job, busiest);
  const figures = largestFirst(figuresOf(window, measure));
  const [top] = figures;
  return [
    top && h("p.headline", h("strong", figure(top.estimate)),
      h("span.key", top.name === measure || measure === shape ? top.name : `${measure} · ${top.name}`),
      flags(busiest), isBounded(top) && h("small", bounds(top))),
    shape ? SHAPES[shape](busiest.result, CARD_ROWS)[0]
      : windows.length > 1 ? overTime(selected) : bars(figures, CARD_ROWS),
  ];
}

function overview() {
  const card = (job) => {
    const { outputs = [], error } = state.recent.get(job.name) ?? {};
    const rejected = job.health.records?.rejected;
    return h("article.panel.card", { "data-key": job.name },
      h("header", h("h2", h("a", { href: `#/${job.name}` }, job.name)),
        rejected > 0 && badge("warn", `${figure(rejected)} rejected`), stateOf(job), h("p", about(job))),
      error ? problem(error) : glance(job, outputs) || h("p.empty", "Nothing yet."));
  };
  const well = state.jobs.filter((job) => ["ready", "done"].includes(job.health.state)).length;
  return [
    heading("Overview", h("p", `${well} of ${state.jobs.length} jobs ready or done`)),
    h("div.cards", { "data-key": "cards" }, state.jobs.map(card)),
  ];
}

function login() {
  const signIn = (form) => {
    sessionStorage.setItem("weirstat-token", form.elements.token.value.trim());
    refresh();
  };
  return h("form.panel.login", { "data-key": "login", onsubmit: submitted(signIn) },
    h("h1", "This page needs its token"),
    h("p.note", "It is ", h("code", "http.token"), ", or what is in ", h("code", "http.token_file"), "."),
    h("label", "Token",
      h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" })),
    h("button.primary", "Open"),
    sessionStorage.getItem("weirstat-token") && problem("That token was refused."));
}

function page() {
  const job = currentJob();
  const link = (it) => h("a",
    { "data-key": it?.name ?? "/", href: `#/${it?.name ?? ""}`, "aria-current": it === job && "page" },
    it ? [h("span.key", it.name), stateOf(it)] : "Overview");
  const togglePause = () => {
    state.paused = !state.paused;
    render();
  };
  const isOpen = state.jobs && !state.locked;
  return h("body",
    h("aside",
      h("button.skip", { onclick: focusHeading }, "Skip to content"),
      h("div.brand", h("svg", { viewBox: "0 0 24 24", "aria-hidden": true },
        h("path", { d: "M2 7h8c4 0 3 7 7 7h5M2 12h6c4 0 3 7 7 7h7" })), "weirstat"),
      isOpen && h("button.pause", { onclick: togglePause }, state.paused ? "Resume" : "Pause"),
      isOpen && h("nav", { "aria-label": "Jobs" }, [undefined, ...state.jobs].map(link))),
    h("main.stack", { "data-key": `/${job?.name ?? ""}` },
      state.locked && login(),
      !state.locked && state.error &&
        h("div", { "data-key": "offline" }, problem(`weirstat does not answer: ${state.error}`)),
      isOpen && (job ? jobView(job) : overview())));
}

// Drawing

/** Makes `node` like `wanted` and keeps what it can, so that focus, scrolling and typed text outlive a refresh. */
function patch(node, wanted) {
  if (!wanted.attributes) return void (node.data !== wanted.data && (node.data = wanted.data));
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const handler of ["onclick", "onchange", "oninput", "onsubmit"]) node[handler] = wanted[handler];
  const choice = wanted.matches("select, [type=range]") ? wanted.value : null;
  const kind = (child) => `${child.nodeName} ${child.dataset?.key}`;
  const spare = Map.groupBy(node.childNodes, kind);
  const pairs = [...wanted.childNodes].map((child) => [spare.get(kind(child))?.shift() ?? child, child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const [kept, child] of pairs) {
    if (kept === next) next = next.nextSibling;
    else node.insertBefore(kept, next);
    if (kept !== child) patch(kept, child);
  }
  if (choice !== null && node.value !== choice) node.value = choice;
}

function render() {
  const hadLogin = document.querySelector(".login");
  document.title = currentJob() ? `${currentJob().name} · weirstat` : "weirstat";
  const known = new Set(document.querySelectorAll(".tree"));
  patch(document.body, page());
  // A wide tree's root is in its middle.
  for (const tree of [...document.querySelectorAll(".tree")].filter((it) => !known.has(it))) {
    tree.parentNode.scrollLeft = (tree.offsetWidth - tree.parentNode.offsetWidth) / 2;
  }
  if (state.locked && !hadLogin) document.querySelector(".login input").focus();
  if (!state.locked && hadLogin) focusHeading();
}

function focusHeading() {
  document.querySelector("h1")?.focus();
}

async function keepFresh() {
  try {
    if (!(state.paused || state.locked || (document.hidden && state.jobs))) await refresh();
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}

addEventListener("hashchange", () => {
  render();
  focusHeading();
  refresh();
});
keepFresh();
