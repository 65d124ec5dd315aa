// What the pages share. Users' text enters them only as text nodes.

export const KEY = "ridgeprobe-key";
export const SERVER = new URL(".", location).href.slice(0, -1);

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function call(path) {
  const key = localStorage.getItem(KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`v1/${path}`, { headers }).catch(() => null);
  if (reply?.ok) return reply;
  const silent = `The service at ${location.host} does not answer. This page will keep trying.`;
  throw new Refused((await reply?.json().catch(() => null))?.detail ?? silent, reply?.status);
}

export const get = async (path) => (await call(path)).json();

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
  const told = `${job.runs.done} ${job.runs.failed} ${job.state}`;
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
    [leased, "running"],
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
