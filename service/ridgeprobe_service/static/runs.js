// A job's runs, a page at a time.
import { download, get, html, small, table } from "./parts.js";

const [SHOWN_RUNS, SHOWN_INPUTS, SHOWN_OUTPUTS] = [50, 5, 3];
const number = (value) => String(Number(value.toPrecision(6)));

function row(spec, run) {
  const { inputs, names } = spec.domain;
  const point = run.point.slice(0, SHOWN_INPUTS).map((value, place) => {
    const level = inputs?.[place].levels?.[value];
    return [inputs?.[place].name ?? names?.[place] ?? `x${place}`, level === undefined ? number(value) : String(level)];
  });
  const values = spec.outputs.slice(0, SHOWN_OUTPUTS).map((output, place) => {
    const value = run.values?.[place];
    const text = Array.isArray(value) ? `${value.length} values` : value == null ? "" : number(value);
    return [output.name ?? output, text];
  });
  return [["run", String(run.id)], ["status", run.status], ...point, ...values];
}

let drawn = { revision: null };

export async function runsPage(id, first) {
  const job = await get(`jobs/${encodeURIComponent(id)}`);
  document.title = `Runs of ${job.name ?? job.id} · ridgeprobe`;
  if (job.revision !== drawn.revision) {
    drawn = { revision: job.revision, ...(await get(`jobs/${job.id}/runs?include_open=true&limit=${SHOWN_RUNS}&cursor=${first}`)) };
  }
  const link = (start, words) => html("a", { href: `?job=${job.id}&runs=${start}` }, words);
  const cut = job.inputs > SHOWN_INPUTS || job.spec.outputs.length > SHOWN_OUTPUTS;
  return [
    html("h1", {}, "Runs of ", html("a", { href: `?job=${job.id}` }, job.name ?? job.id)),
    small(cut && "Only the first inputs and outputs are shown. ", download(`jobs/${job.id}/runs?format=csv`, "runs.csv", "Download them all as CSV")),
    drawn.runs.length ? table(drawn.runs.map((run) => row(job.spec, run))) : html("p", {}, "There are none yet."),
    html("p", { class: "links" }, first > 0 && link(Math.max(first - SHOWN_RUNS, 0), "Earlier runs"), drawn.next && link(drawn.next, "Later runs")),
  ];
}
