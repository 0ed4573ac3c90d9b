// The first page: how each campaign has gone, and its latest runs.

// A run with one of these results says nothing about the system.
const lostResults = ["inconclusive", "silent", "damaged"];

function pager(campaigns, before) {
  const positions = campaigns.flatMap((campaign) => campaign.runs.map((run) => run.position)), full = positions.length === runsPerPage;
  if (!before && !full) return null;
  return note(positions.length ? `Totals and findings are of whole campaigns, not only of the ${plural(positions.length, "run")} on this page.` : "There are no older runs.",
    before && [" · ", link({ view: "campaigns" }, "Latest runs")], full && [" · ", link({ view: "campaigns", before: Math.min(...positions) }, "Older runs")]);
}

function campaignPanel(campaign) {
  return html("section", {}, html("h2", {}, campaign.name, " ", dim(`(${campaign.strategy})`)),
    campaignFigures(campaign), campaign.findings.length > 0 && groupsTable(campaign.findings), runsTable(campaign.runs));
}

function campaignFigures({ totals, findings }) {
  const { results, novelty } = totals, sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const listed = (names) => names.filter((name) => results[name]).map((name) => `${count(results[name])} ${name}`).join(", ");
  const minutes = millis(totals.duration) / 60000;
  return html("dl", { class: "figures" },
    figure("Distinct findings", count(findings.length), findings.length > 0 && `seen ${plural(sum(findings.map((group) => group.count)), "time")}`),
    figure("Tested for", minutes < 60 ? `${count(+minutes.toFixed(1))} min` : `${count(+(minutes / 60).toFixed(1))} h`, plural(totals.faults, "fault")),
    figure("Runs", count(totals.runs), listed(["pass", "fail", "running"])),
    figure("Runs lost", count(sum(lostResults.map((name) => results[name] ?? 0))), listed(lostResults)),
    figure("New behaviour", !novelty ? "too soon to say" : novelty.continuing ? "still coming" : "has dried up", plural(totals["new-states"], "state"),
      novelty && `: ${count(novelty["first-quarter"])} from the first quarter of the time, ${count(novelty["last-quarter"])} from the last`));
}

function groupsTable(groups) {
  const seen = (s) => link({ run: s.run, finding: s.id }, date(s.date));
  return table(["Finding", "Times", "Runs", "First seen", "Last seen"], groups.map((group) => [
    html("span", { class: "bad prose" }, shorten(group.explanation ?? group.summary, 300)), count(group.count), count(group.runs), seen(group.first), seen(group.last)]), "stacks");
}

function runsTable(runs) {
  const found = (run) => count(run["finding-count"]) + (run.repeats ? ` (${count(run["finding-count"] + run.repeats)} times)` : "");
  const numbers = (run) => [clock(millis(run.duration)), count(run.faults), count(run.states), count(run["new-states"]), found(run)];
  return table(["Run", "Result", "Started", "Duration", "Faults", "States", "New states", "Findings"], runs.toReversed().map((run) => {
    const result = resultOf(run.verdict, run.silent);
    return [link({ run: run.run }, run.run), [verdictBadge(result), result !== run.verdict && together(dim(`last heard from ${date(run.heard)}`))],
      together(date(run.started)), ...numbers(run).map((number) => (isDamaged(run) ? dim("–") : together(number)))];
  }), "tall stacks");
}
