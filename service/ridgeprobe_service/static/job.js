// One job's page: progress, the answer or the learning curve so far, warnings and failures.
import { advice, isQuiet } from "./advice.js";
import { SERVER, cells, counted, download, failuresOf, get, html, isLive, progress, reports, small, state, svg, table } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [420, 220, 72, 40, 14];
const [BLUE, GREY] = ["#1f6fb2", "#56606b"];
const [SHOWN_CURVES, SHOWN_ROWS] = [6, 20];
const FORMATS = { npz: "ridgeprobe", c: "C", h: "its header", py: "Python", onnx: "ONNX", fmu: "FMU" };
// On a logarithmic chart, an interval that falls this many times below every value runs off the floor.
const REACH = 1000;
const HISTORY_TITLES = {
  probability: "The probability, with its 95% interval",
  optimum: "The best feasible value",
  pareto: "The hypervolume of the front",
};
const rounded = (value, digits = 2) => String(Number(value.toPrecision(digits)));

// Draw `steps` of { runs, value }, with their `interval` where they have one.
function chart(title, steps, logarithmic) {
  if (logarithmic) steps = steps.filter((step) => step.value > 0);
  if (steps.length < 2) return null;
  const values = steps.map((step) => step.value);
  const ends = [...values, ...steps.flatMap((step) => step.interval ?? [])];
  const low = Math.max(Math.min(...ends), logarithmic ? Math.min(...values) / REACH : -Infinity);
  const high = Math.max(...ends);
  const scaled = logarithmic ? Math.log : (value) => value;
  const share = (value) => (scaled(value) - scaled(low)) / (scaled(high) - scaled(low) || 1);
  const y = (value) => EDGE + (HEIGHT - BOTTOM - EDGE) * Math.min(0.95 - 0.9 * share(value), 1);
  const last = steps.at(-1).runs;
  const x = (runs) => LEFT + ((WIDTH - LEFT - EDGE) * runs) / last;
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor, fill: GREY }, words);
  const line = (points, stroke) => svg("polyline", { points: points.join(" "), stroke, fill: "none" });
  const floor = HEIGHT - BOTTOM;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    line([[LEFT, EDGE], [LEFT, floor], [x(last), floor]], GREY),
    [low, high].map((value) => text(LEFT - 6, y(value) + 4, "end", rounded(value, logarithmic ? 2 : 5))),
    [0, last].map((runs) => text(x(runs), floor + 16, "middle", String(runs))),
    text(x(last / 2), floor + 30, "middle", "runs"),
    steps.map((step) => step.interval && line(step.interval.map((end) => [x(step.runs), y(end)]), "#9cc0e0")),
    line(steps.map((step) => [x(step.runs), y(step.value)]), BLUE),
    steps.map((step) => svg("circle", { cx: x(step.runs), cy: y(step.value), r: 3, fill: BLUE })),
  );
  return html("div", {}, small(title), picture);
}

const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);

async function answer(job, found) {
  const { question, tables } = await get(`jobs/${job.id}/answer/tables`);
  const title = HISTORY_TITLES[found.kind] ?? "The estimate as runs were added";
  const listed = tables.flatMap((rows) => [
    table(rows.slice(0, SHOWN_ROWS).map(Object.entries)),
    rows.length > SHOWN_ROWS && small(`And ${rows.length - SHOWN_ROWS} more.`),
  ]);
  return section(
    "goal",
    isLive(job) ? "The answer so far" : "The answer",
    html("p", { id: "question" }, question),
    html("p", { id: "answer" }, found.text),
    listed,
    chart(title, found.history ?? [], found.kind === "probability"),
  );
}

function files(job) {
  const runs = [html("a", { href: `?job=${job.id}&runs=0` }, "See the runs"), download(`jobs/${job.id}/runs?format=csv`, "runs.csv", "Runs as CSV")];
  const models = Object.entries(job.models).map(([output, id]) => {
    const name = output.replace(/\W+/g, "_").replace(/^(?![a-z])/i, "model_").slice(0, 50);
    const file = ([format, words]) => download(`models/${id}/export?format=${format}&name=${name}`, `${name}.${format}`, words);
    return html("p", { class: "links" }, html("span", {}, `The model of ${output}, for:`), Object.entries(FORMATS).map(file));
  });
  return section("files", "Runs and models", html("p", { class: "links" }, runs), models);
}

async function learning(job) {
  const validated = (await get(`jobs/${job.id}/models`)).models.filter((model) => model.error);
  const curves = Object.keys(job.models).flatMap((output, place) => {
    const own = validated.filter((model) => model.output === output);
    if (!own.length) return [];
    const { error, runs_used } = own.at(-1);
    const where = error.over === "runs" ? "Near the runs only, the" : "The";
    const said = `${where} cross-validated error of ${output} is ${rounded(error.nrmse)} of its standard deviation, after ${counted(runs_used, "run")}.`;
    const noisy = error.of_mean != null && ` That includes the runs' own scatter: the model of their mean errs by ${rounded(error.of_mean)}.`;
    const steps = own.map((model) => ({ runs: model.runs_used, value: model.error.of_mean ?? model.error.nrmse }));
    return [html("p", {}, said, noisy), place < SHOWN_CURVES && chart(`The error of ${output}`, steps, true)];
  });
  return section("learning", "The model", curves, reports(job));
}

function causes(job, failing) {
  const row = ({ count, ids, outputs, message }) => {
    const which = small(`id ${ids.slice(0, 3).join(", ")}${count > 3 ? ", …" : ""}`);
    const lacking = job.spec.outputs.length > 1 && small(`No value for ${outputs.join(", ")}`);
    return html("tr", {}, cells("td", [[String(count), which], [html("samp", {}, message), lacking]]));
  };
  const head = html("tr", {}, cells("th", ["Runs", "Cause, as the latest of them told it"]));
  const others = failing.unlisted > 0 && html("tr", {}, cells("td", [String(failing.unlisted), "Other causes"]));
  const again = html("code", {}, `ridgeprobe requeue ${job.id} --failed --server ${SERVER}`);
  const advice = html("p", {}, "Once the cause is fixed, ", again, " hands them out again.");
  return section("failures", "Why runs failed", html("table", {}, head, failing.causes.map(row), others), advice);
}

let drawn = { revision: null };

export async function jobPage(id) {
  const job = await get(`jobs/${encodeURIComponent(id)}`);
  document.title = `${job.name ?? job.id} · ridgeprobe`;
  // The advice changes once a job has been quiet for a while.
  const revision = `${job.revision} ${isQuiet(job)}`;
  if (revision !== drawn.revision) drawn = { revision, parts: await parts(job) };
  return drawn.parts.filter(Boolean).map((part) => part.cloneNode(true));
}

async function parts(job) {
  const failing = await failuresOf(job);
  const notes = job.warnings;
  const found = job.answer && (await get(`jobs/${job.id}/answer`));
  const created = new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return [
    html("h1", {}, job.name ?? job.id),
    small(`Job ${job.id}, with ${counted(job.inputs, "input")}, created ${created}`),
    section("progress", "Progress", html("div", {}, state(job)), progress(job, failing), html("p", { id: "advice" }, advice(job, found))),
    found && (await answer(job, found)),
    Object.keys(job.models).length > 0 && (await learning(job)),
    notes.length > 0 && section("warnings", "Warnings", html("ul", {}, notes.map((note) => html("li", {}, note.message)))),
    failing.count > 0 && causes(job, failing),
    files(job),
  ];
}
