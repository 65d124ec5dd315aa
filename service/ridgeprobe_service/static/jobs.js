// The list of the caller's jobs.
import { KEY, SERVER, cells, counted, failuresOf, get, html, progress, reports, small, state } from "./parts.js";

const CAUSE_LETTERS = 160;
let pages = 1;

function cause({ count, message }) {
  const cut = `${message.slice(0, CAUSE_LETTERS / 2)} … ${message.slice(-CAUSE_LETTERS / 2)}`;
  return small(`${count} failed: ${message.length > CAUSE_LETTERS ? cut : message}`);
}

async function row(job) {
  const failing = await failuresOf(job);
  const notes = [job.error, ...job.warnings].filter(Boolean).map((note) => small(note.message));
  const shown = failing.causes.slice(0, 2);
  const others = shown.reduce((left, { count }) => left - count, failing.count);
  const contents = [
    [
      html("a", { href: `?job=${job.id}` }, job.name ?? job.id),
      small(job.name && `${job.id}, `, counted(job.inputs, "input")),
    ],
    state(job),
    progress(job, failing),
    reports(job),
    [job.answer, ...notes, ...shown.map(cause), others > 0 && small(`${others} failed for other causes`)],
  ];
  return html("tr", { id: `job-${job.id}` }, cells("td", contents));
}

function hint() {
  const command = `ridgeprobe learn inputs.csv --budget 100 --python simulator:run --server ${SERVER}`;
  const files = ". There, inputs.csv has the columns name, lower and upper, and simulator.py has a function run(x) that returns a number.";
  const key = localStorage.getItem(KEY) && " Set RIDGEPROBE_KEY to your key first.";
  return html("p", { id: "empty" }, "No jobs yet. Start one with ", html("code", {}, command), files, key);
}

export async function jobList() {
  const jobs = [];
  let next = "";
  for (let page = 0; page < pages && next !== null; page++) {
    const found = await get(next ? `jobs?cursor=${next}` : "jobs");
    jobs.push(...found.jobs);
    next = found.next;
  }
  if (!jobs.length) return [hint()];
  const head = html("thead", {}, html("tr", {}, cells("th", ["Job", "State", "Runs", "Reports", "Notes"])));
  const more = html("button", { id: "more" }, "Show older jobs");
  more.addEventListener("click", () => (pages += 1));
  const body = html("tbody", {}, await Promise.all(jobs.map(row)));
  return [html("table", { id: "jobs" }, head, body), next !== null && html("p", {}, more)];
}
