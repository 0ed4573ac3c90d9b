// Each panel is a function of stored results.

const stepsPerPage = 15, nodeLetters = 14;
// An agent is silent when it is this many milliseconds behind the run.
const silentAfter = 5000;

function headline(run, source) {
  const doc = run.document, checker = doc["valid?"], result = resultOf(doc.verdict, run.silent);
  return [
    html("div", { class: "row" }, html("h1", {}, doc.name), verdictBadge(result)),
    note(present([doc.strategy, `seed ${run.seed}`, `started ${date(run.started)}`, checker !== null && `the checker said :valid? ${checker}`]).join(" · "),
      source.route && [" · ", html("a", { href: source.route(`v1/runs/${encodeURIComponent(doc.run)}/report`), download: `${doc.run}.html` }, "save the report")],
      run.traces.has("") && [" · ", link({ run: doc.run, view: "end" }, "Lamport diagram of the end")]),
    !doc["finished?"] && html("p", { class: result === "running" ? "dim" : "warning" }, `The test was last heard from at ${date(run.heard)}.`,
      run.silent && " It has died, unless its checker is still at work."),
    storeFolder(doc),
    warnings([...run.damage, ...doc.warnings]),
  ];
}

// A run is shown as running only while both its test and the server are heard from.
const resultOf = (verdict, silent) => (verdict !== "running" ? verdict : silent ? "silent" : source.lost ? "unknown" : verdict);

const warnings = (texts) => [...texts].map((text) => html("p", { class: "warning" }, "Warning: ", text));
// A damaged run's document is a stand-in, whose numbers mean nothing.
const isDamaged = (run) => run.verdict === "damaged";

const storeFolder = (doc) => doc.store && note("Store folder: ", html("code", {}, doc.store));

const figure = (name, value, ...detail) => html("div", {}, html("dt", {}, name), html("dd", {}, value, html("small", {}, detail)));

function figures(doc) {
  const types = doc["by-type"];
  return html("section", {}, html("dl", { class: "figures" },
    figure("Duration", clock(millis(doc.duration)), plural(doc.steps, "step")),
    figure("Client ops that succeeded", count(types.ok), `of ${count(types.invoke)}; ${count(types.fail)} failed`),
    figure("Faults", count(doc.faults), `${doc["faults-per-minute"].toFixed(1)} a minute${doc.ineffective ? `; not counting ${count(doc.ineffective)} ineffective` : ""}`),
    figure("Faults at a trigger", count(doc.strikes), `${plural(doc.struck?.length ?? 0, "pair")} covered in all`),
    figure("States", count(doc.states), `${count(doc["new-states"])} new to the campaign`),
    figure("Node events", count(doc.events), `${plural(doc["event-kinds"], "kind")}, counting ops`)));
}

function findingsPanel(doc) {
  if (doc.findings.length === 0) return null;
  return section("Findings", table(["Finding", "Kind", "Found at", "Node", "Times"], doc.findings.map((f) => [
    link({ run: doc.run, finding: f.id }, shorten(f.explanation ?? f.summary, 300) || f.id, "wraps"), html("span", { class: "bad" }, f.kind),
    clock(millis(f.time), 1), f.node, count(f.count)]), "stacks"));
}

function opOf(run, step) {
  if (!step.f) return dim("nothing");
  const value = [step.value, step.result].filter((text) => text && text !== "nil").join(" → ");
  return [html("span", { class: step.heals ? "good" : `key hue${run.hue(step.f)}` }, step.f), " ",
    step.ineffective ? html("span", { class: "warning" }, "ineffective ") : step.failed && html("span", { class: "bad" }, "failed "),
    html("code", { title: value }, shorten(value, 400))];
}

const isFault = (step) => step.f && !step.heals;

function lastFault(run) {
  const step = run.steps.findLast(isFault);
  return step && section("Why the last fault was chosen", html("p", {}, dim(clock(step.start, 1)), " ", opOf(run, step)), html("p", {}, step.why));
}

const together = (content) => html("span", { class: "together" }, content);

function stepsTable(run, steps) {
  const { nodes } = run.document, names = distinctNames(nodes, nodeLetters);
  const nodesOf = (step) => html("span", { class: "names", title: step.nodes?.join(" ") }, step.nodes?.map((node) => [html("span", { class: "name" }, names[nodes.indexOf(node)] ?? node), " "]));
  return table(["Step", "Time", "Op", "Nodes", "Why", "Reward"], steps.map((step) => [
    step.number, clock(step.start, 3), together(opOf(run, step)), nodesOf(step), html("span", { class: "prose" }, step.why), step.reward?.toFixed(2)]), "stacks");
}

// StepList pages through the steps that the chart has in view, newest first.
class StepList {
  element = html("section");
  // before is the number that the page's steps are below; Infinity follows the newest.
  before = Infinity;

  constructor(run, view) { Object.assign(this, { run, view }); }

  turnTo(before) {
    this.before = before;
    this.draw();
  }

  draw() {
    const [from, to] = this.view();
    this.steps = this.run.steps.filter((step) => step.completed >= from && step.start <= to);
    this.end = this.steps.findLastIndex((step) => step.number < this.before) + 1;
    const start = Math.max(this.end - stepsPerPage, 0);
    const turn = (pages) => {
      const end = this.end + pages * stepsPerPage;
      if (end > 0) this.turnTo(this.steps[end]?.number ?? Infinity);
    };
    patch(this.element, html("div", { class: "row tools" }, html("h2", {}, "Steps in view"),
      dim(this.steps.length ? `${count(start + 1)} to ${count(this.end)} of ${count(this.steps.length)}` : "none"),
      button("Newer", () => turn(1), { "aria-disabled": this.end === this.steps.length }), button("Older", () => turn(-1), { "aria-disabled": start === 0 })),
    this.steps.length > 0 && stepsTable(this.run, this.steps.slice(start, this.end).reverse()));
  }
}

function coverage(doc) {
  const title = "Covered (event, fault) pairs", pairs = doc.struck ?? [];
  const never = doc.unstruck && table([`Seen, and never struck: ${plural(doc.unstruck.length, "kind")} of event`], doc.unstruck.map((kind) => [kind]), "tall");
  if (pairs.length === 0) return section(title, note("No fault has landed just after an event from an agent."), never);
  const faults = [...new Set(pairs.map((pair) => pair.fault))].sort(), most = Math.max(...pairs.map((pair) => pair.count));
  const cell = (pair) => {
    const element = html("span", { class: "heat" }, pair ? count(pair.count) : dim("–"));
    element.style.setProperty("--share", `${pair ? 10 + 30 * pair.count / most : 0}%`);
    return element;
  };
  return section(title, note("How often a fault hit a node just after an event there."), table(["Event", ...faults], [...Map.groupBy(pairs, (pair) => pair.kind)].map(([kind, struck]) =>
    [kind, ...faults.map((fault) => cell(struck.find((pair) => pair.fault === fault)))]), "tall"), never);
}

function agentHealth(doc, agent) {
  if (!agent) return html("span", { class: "warning" }, "never heard from");
  const behind = millis(doc.duration - agent.through), { dropped, problems = [] } = agent.health;
  const troubles = present([behind > silentAfter && `silent for ${clock(behind)}`, dropped > 0 && `dropped ${plural(dropped, "event")}`, problems]);
  return troubles.length ? troubles.map((trouble) => html("div", { class: "warning" }, trouble)) : html("span", { class: "good" }, "healthy");
}

function agents(doc) {
  if (doc.agents.length === 0) return section("Agents", note("No agent has reported, so states come from client ops alone."));
  return section("Agents", table(["Node", "Events through", "Health"], doc.nodes.map((node) => {
    const agent = doc.agents.find((a) => a.node === node);
    return [node, agent && clock(millis(agent.through), 1), agentHealth(doc, agent)];
  })), note(`${count(doc["matched-receives"])} receives met their sends, ${count(doc["unmatched-receives"])} didn't; ${plural(doc["late-events"], "event")} came late.`));
}
