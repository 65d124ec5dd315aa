// One job's page: progress, the answer or the learning curve so far, warnings and failures.
import { SERVER, cells, counted, failuresOf, get, html, progress, reports, small, state, svg } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [420, 220, 72, 40, 14];
const [BLUE, GREY] = ["#1f6fb2", "#56606b"];
const [SHOWN_CURVES, SHOWN_ROWS] = [6, 20];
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
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const scaled = logarithmic ? Math.log : (value) => value;
  const share = (value) => (scaled(value) - scaled(low)) / (scaled(high) - scaled(low) || 1);
  const y = (value) => EDGE + (HEIGHT - BOTTOM - EDGE) * Math.min(Math.max(0.9 - 0.8 * share(value), 0), 1);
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

function table(rows) {
  const head = html("tr", {}, cells("th", Object.keys(rows[0])));
  const body = rows.slice(0, SHOWN_ROWS).map((row) => html("tr", {}, cells("td", Object.values(row))));
  const more = rows.length > SHOWN_ROWS && small(`And ${rows.length - SHOWN_ROWS} more.`);
  return html("div", { class: "answer" }, html("table", {}, head, body), more);
}

async function answer(job) {
  const [found, { tables }] = await Promise.all([get(`jobs/${job.id}/answer`), get(`jobs/${job.id}/answer/tables`)]);
  const likely = found.kind === "probability";
  const title = HISTORY_TITLES[found.kind] ?? "The estimate as runs were added";
  const sentence = html("p", { id: "answer" }, found.text);
  const live = ["sampling", "learning"].includes(job.state);
  return section("goal", live ? "The answer so far" : "The answer", sentence, tables.map(table), chart(title, found.history ?? [], likely));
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
  if (job.revision !== drawn.revision) drawn = { revision: job.revision, parts: await parts(job) };
  return drawn.parts.filter(Boolean).map((part) => part.cloneNode(true));
}

async function parts(job) {
  const failing = await failuresOf(job);
  const notes = [job.error, ...job.warnings].filter(Boolean);
  const created = new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return [
    html("h1", {}, job.name ?? job.id),
    small(`Job ${job.id}, with ${counted(job.inputs, "input")}, created ${created}`),
    section("progress", "Progress", html("div", {}, state(job)), progress(job, failing)),
    job.answer && (await answer(job)),
    Object.keys(job.models).length > 0 && (await learning(job)),
    notes.length > 0 && section("warnings", "Warnings", html("ul", {}, notes.map((note) => html("li", {}, note.message)))),
    failing.count > 0 && causes(job, failing),
  ];
}
