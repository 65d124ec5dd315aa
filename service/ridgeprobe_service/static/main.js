// Signs in and out, and keeps fresh the page that the address names.
import { jobPage } from "./job.js";
import { jobList } from "./jobs.js";
import { KEY, call, html, update } from "./parts.js";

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

async function refresh() {
  const key = localStorage.getItem(KEY);
  let [parts, problem] = [null, ""];
  try {
    if (asked.has("report")) return await becomeReport(asked.get("report"));
    parts = await (asked.has("job") ? jobPage(asked.get("job")) : jobList());
  } catch (error) {
    problem = error.message;
    if ([401, 404].includes(error.status)) parts = [];
    if (error.status === 401 && key === localStorage.getItem(KEY)) {
      localStorage.removeItem(KEY);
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
  localStorage.setItem(KEY, byId("key").value.match(/rp_\w+/)?.[0] ?? "none");
  event.target.reset();
  event.target.hidden = true;
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  localStorage.removeItem(KEY);
  forget();
  location.replace("./");
});
addEventListener("pagehide", forget);
addEventListener("pageshow", (event) => event.persisted && location.reload());
// Another tab has signed in or out.
addEventListener("storage", () => location.reload());
poll();
