// Signs in and out, and keeps fresh the page that the address names.
import { jobPage } from "./job.js";
import { jobList } from "./jobs.js";
import { KEY, call, dropKey, html, keepKey, update } from "./parts.js";
import { runsPage } from "./runs.js";

const REFRESH_MS = 1500;
const byId = (id) => document.getElementById(id);
const asked = new URLSearchParams(location.search);
const show = (parts) => update(document.querySelector("main"), html("main", {}, parts));
let live = true;

// Leave nothing of one owner's for the next: on the page, in its title, or in the browser's memory.
function forget() {
  document.title = "ridgeprobe";
  if (live) show([]);
  else document.body.replaceChildren();
}

async function becomeReport(model) {
  const page = await (await call(`models/${encodeURIComponent(model)}/report`)).text();
  live = false;
  document.documentElement.replaceWith(new DOMParser().parseFromString(page, "text/html").documentElement);
}

function page() {
  const job = asked.get("job");
  if (!job) return jobList();
  return asked.has("runs") ? runsPage(job, Math.max(parseInt(asked.get("runs")) || 0, 0)) : jobPage(job);
}

// Fetching a file also lets a refusal be shown, where a plain link would save it as the file.
async function save(link) {
  byId("refused").textContent = "";
  try {
    const href = URL.createObjectURL(await (await call(link.dataset.path)).blob());
    html("a", { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    byId("refused").textContent = error.message;
  }
}

async function refresh() {
  const key = localStorage.getItem(KEY);
  let [parts, problem] = [null, ""];
  try {
    if (asked.get("report")) return await becomeReport(asked.get("report"));
    parts = await page();
  } catch (error) {
    problem = error.message;
    if ([401, 404].includes(error.status)) parts = [];
    if (error.status === 401 && key === localStorage.getItem(KEY)) {
      dropKey();
      byId("sign-in").hidden = false;
      byId("problem").textContent = key ? problem : "";
      forget();
    }
  }
  // Someone may have signed in or out meanwhile.
  if (key === localStorage.getItem(KEY) && byId("sign-in").hidden) {
    if (parts) show(parts);
    if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
  }
  byId("sign-out").hidden = !localStorage.getItem(KEY);
}

async function poll() {
  if (!document.hidden && byId("sign-in").hidden) await refresh();
  if (live) setTimeout(poll, REFRESH_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A key has none of the quotes and spaces that mail and chat put around it.
  keepKey(byId("key").value.match(/rp_\w+/)?.[0] ?? "none");
  event.target.reset();
  event.target.hidden = true;
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  dropKey();
  forget();
  location.replace("./");
});
document.querySelector("main").addEventListener("click", (event) => {
  if (!event.target.dataset.path) return;
  event.preventDefault();
  save(event.target);
});
addEventListener("pagehide", forget);
addEventListener("pageshow", (event) => event.persisted && location.reload());
// Another tab has signed in or out.
addEventListener("storage", (event) => [KEY, null].includes(event.key) && location.reload());
poll();
