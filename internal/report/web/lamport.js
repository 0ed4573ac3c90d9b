// The Lamport diagram has a line for each node and a row for each event, in
// causal order from the top. Common kinds of event are folded away.

const rowHeight = 19, timeColumn = 96, narrowestColumn = 64;
// The outer nodes have this much of a column beside them, for labels.
const margin = 0.8;
// Kinds are shown from the rarest up, while they come to no more than shownBudget events.
const shownBudget = 240, lastShown = 8, unfoldedAtOnce = 40;
// A receive is taken for the cause of what its node does within this many milliseconds.
const reaction = 5;
const faultPrefix = "nemesis:";

const fitted = (text, pixels) => shorten(text, Math.floor(pixels / letterWidth));

class Diagram {
  constructor(run, trace, finding) {
    Object.assign(this, { run, trace, finding, unfolded: new Set() });
    this.events = linkEvents(trace);
    this.kinds = [...tally(this.events.map((event) => event.kind))].sort((a, b) => a[1] - b[1]);
    let total = 0;
    this.shownKinds = new Set(this.kinds.filter(([kind, n]) => kind.startsWith(faultPrefix) || (total += n) <= shownBudget).map(([kind]) => kind));
    this.toggles = html("div", { class: "row tools legend" });
    this.plot = html("div", { class: "scroll lamport", tabindex: 0, role: "group", "aria-label": "Lamport diagram" });
    this.element = html("section", {},
      html("div", { class: "row tools" }, html("h2", {}, "Lamport diagram"), button("Save for ShiViz", () => this.#save())),
      note(`${plural(this.events.length, "event")} in causal order, from the top. An arrow is a message, and ↛ one whose receive is not here. Choose a grey row to unfold it. Not every event of the common kinds is here.`),
      html("details", {}, html("summary", {}, "Kinds of event to show"), this.toggles), this.plot);
  }

  // fit draws when the width is new, and starts at the end, where the finding is.
  fit() {
    const first = this.width === undefined;
    if (this.width === this.element.clientWidth) return;
    this.width = this.element.clientWidth;
    this.draw();
    if (first) this.plot.scrollTop = this.plot.scrollHeight;
  }

  #save() {
    const href = URL.createObjectURL(new Blob([this.trace.shiviz], { type: "text/plain" }));
    html("a", { href, download: `${this.finding?.id ?? this.run.document.run}.shiviz.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  #toggle(kind) {
    if (!this.shownKinds.delete(kind)) this.shownKinds.add(kind);
    this.draw();
  }

  // #rows returns the events to show, and arrays of those that are folded between them.
  #rows() {
    const chosen = this.events.filter((event) => this.shownKinds.has(event.kind));
    const shown = new Set([...chosen, ...chosen.flatMap((event) => event.cause ?? []), ...this.events.slice(-lastShown), ...this.unfolded]);
    for (const event of shown) {
      if (event.sender) shown.add(event.sender);
      for (const receiver of event.receivers) shown.add(receiver);
    }
    const rows = [];
    for (const event of this.events) {
      if (shown.has(event)) rows.push(event);
      else if (Array.isArray(rows.at(-1))) rows.at(-1).push(event);
      else rows.push([event]);
    }
    return rows.map((row) => (row.length === 1 ? row[0] : row));
  }

  draw() {
    const { nodes } = this.trace, rows = this.#rows();
    const columns = nodes.length - 1 + 2 * margin;
    this.column = Math.max(narrowestColumn, Math.floor((this.plot.clientWidth - timeColumn - 20) / columns));
    const width = timeColumn + this.column * columns, height = (rows.length + 2) * rowHeight;
    const ys = new Map(rows.map((row, i) => [row, (i + 0.7) * rowHeight]));
    const lifelines = nodes.map((_, node) => `M${this.#x(node)} 0V${height}`);
    const arrows = rows.filter((row) => ys.has(row.sender)).map((row) => this.#arrow(row, ys));
    patch(this.toggles, this.kinds.map(([kind, n]) =>
      button(`${shorten(kind, 60)} × ${count(n)}`, () => this.#toggle(kind), { "aria-pressed": this.shownKinds.has(kind), "data-key": kind })));
    oneStop(this.toggles);
    const { scrollTop } = this.plot, heads = distinctNames(nodes, Math.floor(0.85 * this.column / letterWidth));
    this.plot.replaceChildren(
      svg("svg", { class: "heads", width, height: 24 }, nodes.map((node, i) => svg("text", { x: this.#x(i), y: 16, "text-anchor": "middle" }, heads[i], svg("title", {}, node)))),
      svg("svg", { width, height },
        svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 12, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" }, shape("", ["M0 1L8 4L0 7z"])),
        shape("lifeline", lifelines), rows.filter(Array.isArray).map((row) => this.#fold(row, ys.get(row), width)), arrows,
        rows.filter((row) => !Array.isArray(row)).map((row) => this.#event(row, ys.get(row), width)), this.#ending(height - rowHeight, width)));
    oneStop(this.plot, -1).scrollTop = scrollTop;
  }

  #x(node) { return timeColumn + (margin + node) * this.column; }

  #arrow(receive, ys) {
    return shape("message", [`M${this.#x(receive.sender.node)} ${ys.get(receive.sender)}L${this.#x(receive.node)} ${ys.get(receive)}`]);
  }

  #event(event, y, width) {
    const x = this.#x(event.node), f = event.kind.startsWith(faultPrefix) && event.kind.slice(faultPrefix.length);
    const lost = event.send > 0 && event.receivers.length === 0, quiet = !this.shownKinds.has(event.kind) || event.send || event.recv;
    // A label keeps out of its arrow's way, or else goes where it fits.
    const peer = event.sender ?? event.receivers[0], cramped = (event.kind.length + 3) * letterWidth > width - x && x > width / 2;
    const left = peer ? peer.node > event.node : cramped, room = (left ? x - timeColumn : width - x) - 9;
    return svg("g", { class: f ? `event fault hue${this.run.hues.get(f) ?? 5}` : "event" },
      svg("title", {}, `${event.kind} on ${this.trace.nodes[event.node]}${lost ? "; its receive is not in the trace" : ""}`),
      svg("text", { x: timeColumn - 12, y: y + 4, class: "dim", "text-anchor": "end" }, clock(event.time, 3)),
      svg("circle", { cx: x, cy: y, r: f ? 5 : 3 }),
      svg("text", { x: x + (left ? -9 : 9), y: y + 4, class: quiet ? "label dim" : "label", "text-anchor": left ? "end" : "start" },
        fitted((f || event.kind) + (lost ? " ↛" : ""), room)));
  }

  #fold(events, y, width) {
    const commonest = [...tally(events.map((event) => event.kind))].sort((a, b) => b[1] - a[1]);
    const text = `${count(events.length)} folded: ${commonest.slice(0, 4).map(([kind, n]) => (n > 1 ? `${kind} × ${count(n)}` : kind)).join(", ")}${commonest.length > 4 ? ", …" : ""}`;
    const unfold = () => {
      for (const event of events.slice(-unfoldedAtOnce)) this.unfolded.add(event);
      this.draw();
      (this.plot.querySelector(`[data-key="${events[0].number}"]`) ?? this.plot).focus({ preventScroll: true });
    };
    const keydown = (press) => {
      if (press.key !== "Enter" && press.key !== " ") return;
      press.preventDefault();
      unfold();
    };
    return svg("g", { class: "fold", role: "button", "data-key": events[0].number, click: unfold, keydown },
      svg("rect", { x: timeColumn, y: y - 8, width: width - timeColumn, height: 16, rx: 4 }),
      svg("text", { x: timeColumn + 8, y: y + 4, class: "dim" }, fitted(text, width - timeColumn)));
  }

  #ending(y, width) {
    if (!this.finding) return null;
    return [shape("found", [`M0 ${y - 4}H${width}`]), svg("text", { x: timeColumn - 12, y: y + 12, class: "bad", "text-anchor": "end" }, clock(millis(this.finding.time), 3)),
      svg("text", { x: timeColumn + 8, y: y + 12, class: "label bad" }, fitted(this.finding.summary, width - timeColumn))];
  }
}

// linkEvents joins each receive to its send, and each event to the receive that set it off.
function linkEvents(trace) {
  const sends = new Map(), lastReceive = [];
  return trace.events.map(([micros, node, kind, send, recv], number) => {
    const event = { number, time: micros / 1000, node, kind: trace.kinds[kind], send, recv, sender: sends.get(recv), receivers: [] };
    event.sender?.receivers.push(event);
    if (send) sends.set(send, event);
    if (event.sender) lastReceive[node] = event;
    else if (!event.kind.startsWith(faultPrefix) && event.time - lastReceive[node]?.time <= reaction) event.cause = lastReceive[node];
    return event;
  });
}
