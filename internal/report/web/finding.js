// The parts of a finding's page that say what went wrong, and how to get it again.

const block = (text) => html("pre", { tabindex: 0 }, text);
const titled = (title, lines) => lines?.length > 0 && [html("h3", {}, title), block(lines.join("\n"))];
const saveAs = (name, text, label) => html("a", { href: `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`, download: name }, label);

function evidencePanel(finding) {
  const logs = finding.logs?.map((line) => `${(line.time / 1e9).toFixed(3)} s ${line.node} ${line.text}`);
  const parts = present([titled("The ops that the checker blames", finding.blamed), titled("The faults then in force", finding["in-force"]),
    titled("The nodes' logs at that moment", logs), titled("As it was reported", finding.evidence && [finding.evidence])]);
  return parts.length > 0 && section("Evidence", parts);
}

function againPanel(handover) {
  if (!handover) return section("Get it again", note("Its schedule comes once the run has finished, for a run's first 20 findings."));
  if (handover.problem) return section("Get it again", warnings([`it has no schedule: ${handover.problem}`]));
  return section("Get it again",
    handover.guessed && note("It is not on record how this test was started: run these in its folder, with its own command."),
    html("pre", { tabindex: 0, id: "replay" }, handover.replay), html("pre", { tabindex: 0, id: "shrink" }, handover.shrink),
    html("p", {}, saveAs("bug.edn", handover.schedule, "Save its schedule"), ", which replays on any machine, or ",
      saveAs("bug.md", handover["bug-report"], "save a bug report"), " to paste upstream."));
}
