// What a job is waiting for, or why it ended, and what to do next.
import { SERVER, counted, html } from "./parts.js";

const QUIET_MS = 10 * 60_000;
export const isQuiet = (job) => Date.now() - new Date(job.updated_at) > QUIET_MS;
const command = (job, verb, options = "") => html("code", {}, `ridgeprobe ${verb} ${job.id} ${options}--server ${SERVER}`);

function whyDone(job, answer) {
  const spent = job.runs.done + job.runs.failed - job.runs.observed;
  if (answer?.converged) return "Its answer has settled.";
  if (job.finishing) return "It was told to finish.";
  if (spent >= job.budget) return job.budget ? "It has spent its budget." : "It has fitted the runs that it was given.";
  if (job.warnings.some((warning) => warning.code === "run_limit")) return "It could use no more runs.";
  return job.spec.tolerance ? "Its model met the tolerance." : "More runs would not have improved its model.";
}

export function advice(job, answer) {
  const { waiting, leased } = job.runs;
  const evaluate = command(job, "evaluate", "--python simulator:run ");
  const extend = command(job, "extend", `--budget ${2 * job.budget || 50} `);
  const quiet = isQuiet(job);
  if (job.state === "sampling" && !leased) {
    return [`It is waiting for an evaluator to take ${counted(waiting, "point")}. If none is running, start one: `, evaluate];
  }
  if (job.state === "sampling") {
    const stalled = quiet && [" Nothing has come for a while. If their evaluator has stopped, start it again: ", evaluate];
    return [`It is waiting for the results of ${counted(leased, "point")}.`, stalled].flat();
  }
  if (job.state === "learning") {
    return ["It is waiting for a worker to fit its runs.", quiet && " That is taking long: check that a worker is running."];
  }
  if (job.state === "done") return [whyDone(job, answer), " For more runs: ", extend];
  const why = job.state === "failed" ? job.error?.message : "It was cancelled.";
  return [why, " Its runs are kept. To carry on: ", extend];
}
