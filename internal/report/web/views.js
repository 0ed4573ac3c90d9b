// A view fills the page, and returns the function that refreshes it after news.

const main = document.getElementById("main");
// A finding's chart starts this many milliseconds before its first fault.
const leadIn = 10000;

function overviewView(before) {
  main.replaceChildren();
  return (campaigns) => patch(main, html("h1", {}, "Campaigns"), !saved && pager(campaigns, before), campaigns.map(campaignPanel),
    campaigns.length === 0 && !before && section("No runs yet", note("Runs appear here as they start: point a Jepsen test at this server, or try ", html("code", {}, "qnemesis run --target sim"), ".")));
}

function runView(run, source) {
  const [head, totals, findings, why] = [html("div"), html("div"), html("div"), html("div")], lower = html("div", { class: "pair" });
  const chart = new Chart(run, null, () => steps.turnTo(Infinity)), steps = new StepList(run, () => chart.view);
  main.replaceChildren(head, totals, findings, chart.element, why, steps.element, lower);
  return () => {
    patch(head, headline(run, source));
    patch(totals, figures(run.document));
    patch(findings, findingsPanel(run.document));
    patch(why, lastFault(run));
    patch(lower, coverage(run.document), agents(run.document));
    chart.update();
    steps.draw();
  };
}

// diagramSlot returns an element, and the function that puts the diagram in it once its trace has come.
function diagramSlot(run, finding) {
  const slot = html("div", {}, section("Lamport diagram", note("No events are stored for this stretch of the run.")));
  let diagram;
  return [slot, () => {
    const trace = run.traces.get(finding?.id ?? "");
    if (!diagram && trace?.events.length) slot.replaceChildren((diagram = new Diagram(run, trace, finding)).element);
    diagram?.fit();
  }];
}

function findingView(run, id) {
  const current = () => run.document.findings.find((f) => f.id === id), finding = current();
  if (!finding) return problemView(`Run ${run.document.run} has no finding ${id}.`);
  const faults = () => {
    const numbers = new Set(current().faults);
    return run.steps.filter((step) => numbers.has(step.number));
  };
  const time = millis(finding.time), head = html("div"), steps = html("div"), [diagram, drawDiagram] = diagramSlot(run, finding);
  const chart = new Chart(run, [Math.max((faults()[0]?.start ?? time) - leadIn, 0), Math.min(time + leadIn / 2, run.duration)]);
  const [evidence, again] = [html("div"), html("div")];
  main.replaceChildren(head, evidence, again, chart.element, diagram, steps);
  return () => {
    patch(head, html("div", { class: "row" }, html("h1", {}, shorten(finding.explanation ?? finding.summary, 500)), html("span", { class: "verdict is-fail" }, finding.kind)),
      note(`Found at ${clock(time, 3)}${finding.node ? ` on ${finding.node}` : ""} · seen ${plural(current().count, "time")} · signature `, html("code", {}, finding.signature)),
      finding.kind === "checker" && !finding.explanation && note("A checker can judge long after things went wrong: go by the times in its evidence."), storeFolder(run.document), warnings(run.damage));
    patch(evidence, evidencePanel(current()));
    patch(again, againPanel(run.handovers?.[id]));
    patch(steps, section("Faults leading up to it", faults().length ? stepsTable(run, faults()) : note("None.")));
    chart.draw();
    drawDiagram();
  };
}

function endView(run) {
  const [diagram, drawDiagram] = diagramSlot(run);
  main.replaceChildren(html("h1", {}, "The end of the run"), ...warnings(run.damage), diagram);
  return drawDiagram;
}

function problemView(message) {
  main.replaceChildren(section("Nothing to show", html("p", { role: "alert" }, message)));
  return () => {};
}

const setStatus = (text, bad) => patch(document.getElementById("status"), html("span", { class: bad && "warning" }, text));
const saved = document.getElementById("saved");
const source = saved ? savedSource(JSON.parse(saved.textContent)) : liveSource(setStatus);
let visit, refresh;

async function navigate() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { run: id, finding, view, before } = Object.fromEntries(new URLSearchParams(location.hash.slice(1) || source.start));
  patch(document.getElementById("crumbs"), link({ view: "campaigns" }, "qnemesis"), id && link({ run: id }, id), finding && html("span", {}, `finding ${finding.split(".").at(-1)}`));
  main.replaceChildren(note("Loading…"));
  refresh = undefined;
  const showRun = (run) => {
    if (isDamaged(run.document)) refresh = problemView(run.document.warnings.join("; "));
    refresh ??= finding ? findingView(run, finding) : view === "end" ? endView(run) : runView(run, source);
    document.title = `${run.document.name}: ${resultOf(run.document.verdict, run.silent)} · qnemesis`;
    refresh();
  };
  try {
    document.title = "qnemesis";
    await (id ? source.follow(id, showRun, signal) : source.overview(before, overviewView(before), signal));
  } catch (error) {
    if (!signal.aborted) problemView(error.message);
  }
}

document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
});
addEventListener("resize", () => refresh?.());
addEventListener("hashchange", () => {
  navigate();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
navigate();
