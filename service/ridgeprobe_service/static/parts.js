// What the pages share. Users' text enters them only as text nodes.

export const KEY = "ridgeprobe-key";
export const SERVER = new URL(".", location).href.slice(0, -1);

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// The API reference finds the key under this name.
const SWAGGER = "authorized";
const PATIENCE_MS = 15_000;

export function keepKey(value) {
  localStorage.setItem(KEY, value);
  localStorage.setItem(SWAGGER, JSON.stringify({ key: { name: "key", schema: { type: "http", scheme: "bearer" }, value } }));
}

export function dropKey() {
  for (const name of [KEY, SWAGGER]) localStorage.removeItem(name);
}

export async function call(path, signal) {
  const key = localStorage.getItem(KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`v1/${path}`, { headers, signal }).catch(() => null);
  if (reply?.ok) return reply;
  const silent = `The service at ${location.host} does not answer. This page will keep trying.`;
  throw new Refused((await reply?.json().catch(() => null))?.detail ?? silent, reply?.status);
}

export const get = async (path) => (await call(path, AbortSignal.timeout(PATIENCE_MS))).json();
export const isLive = (job) => ["sampling", "learning"].includes(job.state);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const small = (...children) => html("small", {}, ...children);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const cells = (tag, contents) => contents.map((children) => html(tag, {}, children));

// Make `shown` like `wanted`, touching only what differs, so that focus and selection stay.
export function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeType === Node.TEXT_NODE) return void (shown.data = wanted.data);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  const kind = (node) => `${node.nodeName} ${node.id}`;
  const kinds = new Set([...wanted.childNodes].map(kind));
  for (const node of [...shown.childNodes]) if (!kinds.has(kind(node))) node.remove();
  const children = [...wanted.childNodes];
  children.forEach((child, place) => {
    const old = shown.childNodes[place];
    if (old && kind(old) === kind(child)) update(old, child);
    else shown.insertBefore(child, old ?? null);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

const failures = new Map();

export async function failuresOf(job) {
  const told = job.revision;
  if (failures.get(job.id)?.told !== told) {
    failures.set(job.id, { told, ...(await get(`jobs/${job.id}/failures`)) });
  }
  return failures.get(job.id);
}

export function state(job) {
  return [html("b", { class: job.state }, job.state), job.phase !== "ended" && small(job.phase)];
}

export function progress(job, failing) {
  const { done, failed, leased, observed } = job.runs;
  const spent = done + failed - observed;
  const counts = [
    [failed, "failed"],
    [failing.count - failed, "failed in some outputs"],
    [leased, isLive(job) ? "running" : "never told"],
    [observed, "made elsewhere"],
  ];
  const said = counts.filter(([count]) => count > 0).map((pair) => pair.join(" "));
  return [
    html("progress", { max: job.budget || 1, value: job.budget ? spent : 1 }),
    small([job.budget && `${spent} of ${job.budget} runs`, ...said].filter(Boolean).join(", ")),
  ];
}

export function reports(job) {
  // A plain link cannot carry the key.
  const address = (id) => (localStorage.getItem(KEY) ? `?report=${id}` : `v1/models/${id}/report`);
  const link = ([output, id]) => html("a", { href: address(id) }, `Report on ${output}`);
  return html("div", { class: "reports" }, Object.entries(job.models).map(link));
}

// A plain link cannot carry the key, so `main.js` fetches the file.
export const download = (path, file, words) => html("a", { href: `v1/${path}`, download: file, "data-path": path }, words);

// A long name may break anywhere, and a number nowhere.
const wrapping = (tag, text) => (/\S{17}/.test(text) ? "long" : tag === "td" && text.length <= 32 ? "short" : "");

// Each of the `rows` is pairs of a heading and a cell. On a phone, a cell shows its own heading.
export function table(rows) {
  const cell = (tag, text, heading) => html(tag, { "data-heading": heading, class: wrapping(tag, text) }, text);
  const head = html("thead", {}, html("tr", {}, rows[0].map(([heading]) => cell("th", heading, ""))));
  const body = rows.map((row) => html("tr", {}, row.map(([heading, text]) => cell("td", text, heading))));
  return html("table", { class: "figures" }, head, html("tbody", {}, body));
}
