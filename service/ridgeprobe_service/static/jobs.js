// Lists the caller's jobs. Users' text enters the page only as text nodes.
"use strict";

const REFRESH_MS = 1500;
const byId = (id) => document.getElementById(id);
let pages = 1;
let shown = "";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function call(path) {
  const key = sessionStorage.getItem("key");
  const reply = await fetch(path, { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  byId("sign-in").hidden = reply.status !== 401;
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply;
}

function complain(error) {
  byId("problem").textContent = error.message;
}

function reportLink([output, model]) {
  const link = element("a", { href: `v1/models/${model}/report` }, output);
  link.addEventListener("click", (event) => {
    if (!sessionStorage.getItem("key")) return;
    // A plain link cannot carry the key.
    event.preventDefault();
    call(link.href)
      .then((reply) => reply.blob())
      .then((page) => location.assign(URL.createObjectURL(page)), complain);
  });
  return link;
}

function row(job) {
  const { done, failed, leased, observed } = job.runs;
  const spent = done + failed - observed;
  const small = (text) => element("small", {}, text);
  const notes = [job.error, ...job.warnings].filter(Boolean);
  const cells = [
    [job.name ?? job.id, small(`${job.name ? `${job.id}, ` : ""}${job.inputs} inputs`)],
    [element("b", { className: job.state }, job.state), small(job.phase === "ended" ? "" : job.phase)],
    [
      element("progress", { max: job.budget || 1, value: job.budget ? spent : 1 }),
      small(`${spent} of ${job.budget}; ${failed} failed, ${leased} out, ${observed} given`),
    ],
    Object.entries(job.models).map(reportLink),
    notes.map((note) => small(note.message)),
  ];
  return element("tr", {}, ...cells.map((children) => element("td", {}, ...children)));
}

async function refresh() {
  const jobs = [];
  let next = "";
  for (let page = 0; page < pages && next !== null; page++) {
    const found = await (await call(next ? `v1/jobs?cursor=${next}` : "v1/jobs")).json();
    jobs.push(...found.jobs);
    next = found.next;
  }
  byId("problem").textContent = "";
  byId("empty").hidden = jobs.length > 0;
  byId("jobs").hidden = jobs.length === 0;
  byId("more").hidden = next === null;
  const revisions = jobs.map((job) => `${job.id} ${job.revision}`).join();
  if (revisions !== shown) byId("jobs").tBodies[0].replaceChildren(...jobs.map(row));
  shown = revisions;
}

async function poll() {
  if (!document.hidden && byId("sign-in").hidden) await refresh().catch(complain);
  setTimeout(poll, REFRESH_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value.trim());
  refresh().catch(complain);
});
byId("more").addEventListener("click", () => {
  pages += 1;
  refresh().catch(complain);
});
poll();
