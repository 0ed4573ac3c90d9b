// The chart puts states, faults and client outcomes on one time axis. It sums
// what is in view into columns, so its size follows the screen and not the run.

const leastGutter = 76, statesHeight = 84, clientsHeight = 28, faultHeight = 5, laneGap = 8, shortestView = 2000;
const outcomes = ["ok", "fail", "info"];
const tickLengths = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200].map((s) => s * 1000);

const box = (x, y, width, height) => `M${x.toFixed(1)} ${y.toFixed(1)}h${width.toFixed(1)}v${height.toFixed(1)}h${(-width).toFixed(1)}z`;
const shape = (className, parts) => svg("path", { class: className, d: parts.join("") });

class Chart {
  // range is the [from, to] in view, or null for the whole run.
  constructor(run, range, onMove) {
    Object.assign(this, { run, range, onMove, length: run.duration });
    this.readout = html("p", { class: "readout" });
    this.legend = html("div", { class: "row legend" });
    this.plot = html("div", {
      class: "chart", tabindex: 0, role: "application", "aria-label": "Timeline. Plus and minus zoom, the arrows move, 0 shows it all.",
      keydown: (event) => this.#press(event), pointerdown: (event) => this.#startBrush(event),
      pointermove: (event) => this.#point(event), pointerup: (event) => this.#endBrush(event), pointerleave: () => this.#describe(),
    });
    this.element = html("section", {}, html("div", { class: "row tools" }, html("h2", {}, "Timeline"),
      button("Earlier", () => this.pan(-1)), button("Later", () => this.pan(1)), button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)), button("Whole run", () => this.show(null))), this.plot, this.legend, this.readout);
  }

  get view() { return this.range ?? [0, this.run.duration]; }

  show(range) {
    const length = range ? Math.max(range[1] - range[0], shortestView) : Infinity;
    const from = range && clamp(range[0], 0, this.run.duration - length);
    this.range = length < this.run.duration ? [from, from + length] : null;
    this.draw();
    this.onMove?.();
  }

  pan(direction) {
    const [from, to] = this.view;
    this.show(this.view.map((time) => time + direction * (to - from) / 4));
  }

  zoom(factor) {
    const [from, to] = this.view;
    const fixed = to >= this.run.duration && !this.run.document["finished?"] ? to : (from + to) / 2;
    this.show(this.view.map((time) => fixed + (time - fixed) * factor));
  }

  // update redraws after news. A view that touches the end stays at the end.
  update() {
    const grown = this.run.duration - this.length;
    if (this.range?.[1] >= this.length - 1) this.range = this.range.map((time) => time + grown);
    this.length = this.run.duration;
    this.draw();
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    switch (event.key) {
      case "ArrowLeft": this.pan(-1); break;
      case "ArrowRight": this.pan(1); break;
      case "+": case "=": this.zoom(0.5); break;
      case "-": this.zoom(2); break;
      case "0": this.show(null); break;
      default: return;
    }
    event.preventDefault();
  }

  #x(time) {
    const from = this.range?.[0] ?? 0, to = this.range?.[1] ?? this.run.duration;
    return this.gutter + clamp((time - from) / (to - from), 0, 1) * (this.width - this.gutter);
  }

  #timeAt(event) {
    const [from, to] = this.view, x = event.clientX - this.plot.getBoundingClientRect().left;
    return from + clamp((x - this.gutter) / (this.width - this.gutter), 0, 1) * (to - from);
  }

  #startBrush(event) {
    if (event.button !== 0) return;
    this.anchor = this.#timeAt(event);
    this.plot.setPointerCapture(event.pointerId);
  }

  #point(event) {
    const time = this.#timeAt(event), [left, right] = [this.#x(this.anchor ?? time), this.#x(time)];
    this.brush.setAttribute("d", box(Math.min(left, right), 0, Math.max(Math.abs(right - left), 2), this.height));
    this.#describe(time);
  }

  #endBrush(event) {
    const ends = [this.anchor ?? NaN, this.#timeAt(event)].sort((a, b) => a - b);
    this.anchor = undefined;
    if (this.#x(ends[1]) - this.#x(ends[0]) > 5) this.show(ends);
  }

  #describe(time) {
    if (time === undefined) {
      this.brush.setAttribute("d", "");
      this.readout.textContent = `Showing ${this.view.map((t) => clock(t)).join(" to ")} on the test's clock. Drag to zoom, or use + − ← → 0.`;
      return;
    }
    const window = this.run.windows.find((w) => w.end > time && w.end - this.run.windowLength <= time);
    const active = new Set(this.run.spans.filter((span) => span.from <= time && time <= span.to).map((span) => span.step));
    const total = (k) => window.clients.reduce((sum, n, i) => (i % outcomes.length === k ? sum + n : sum), 0);
    this.readout.textContent = present([clock(time, 1), window && [`state ${window.state}`, outcomes.map((name, k) => `${count(total(k))} ${name}`).join(", ")],
      [...active].map((step) => `${step.f} ${step.nodes?.join(" ") ?? ""}`)]).join(" · ");
  }

  draw() {
    this.width = this.plot.clientWidth;
    if (this.width <= leastGutter) return;
    const { run } = this, [from, to] = this.view, { nodes } = run.document;
    const letters = Math.min(Math.max(...nodes.map((node) => node.length)), Math.max(Math.floor(this.width / 5 / letterWidth), 9));
    const names = distinctNames(nodes, letters);
    this.gutter = Math.max(leastGutter, letters * letterWidth + 13);
    const windows = run.windows.filter((w) => w.end > from && w.end - run.windowLength < to);
    const spans = Map.groupBy(run.spans.filter((span) => span.to >= from && span.from <= to), (span) => span.node);
    const columns = this.#columns(windows), faultsHeight = faultHeight * Math.min(run.hues.size, 6);
    const parts = [this.#states(windows, columns)], lanes = [box(this.gutter, 0, this.width - this.gutter, statesHeight + 2)];
    let y = statesHeight + 2 + laneGap;
    if (spans.has(undefined)) {
      lanes.push(box(this.gutter, y, this.width - this.gutter, faultsHeight + 5));
      parts.push(this.#label(y + faultsHeight / 2 + 6, "no node", "dim"), this.#faults(spans.get(undefined), y + 3));
      y += faultsHeight + 3 + laneGap;
    }
    const busiest = columns.reduce((most, column) => Math.max(most, column.busiest), 1e-9);
    nodes.forEach((node, i) => {
      const bottom = y + 5 + faultsHeight + clientsHeight;
      lanes.push(box(this.gutter, y, this.width - this.gutter, bottom - y));
      parts.push(this.#label((y + bottom) / 2 + 4, names[i], undefined, node), this.#faults(spans.get(node) ?? [], y + 5), this.#clients(columns, i, bottom, busiest));
      y = bottom + laneGap;
    });
    this.height = y;
    this.brush = shape("brush", []);
    this.plot.replaceChildren(svg("svg", { width: "100%", height: y + 22, "aria-hidden": true }, shape("lane", lanes), this.#axis(), parts, this.#findings(), this.brush));
    patch(this.legend, [...run.hues].map(([f, hue]) => html("span", { class: `key hue${hue}` }, shorten(f, 40))),
      run.document.strikes > 0 && html("span", {}, "▼ at a trigger"),
      outcomes.map((name) => html("span", { class: `key ${name}` }, `client :${name}`)));
    this.#describe();
  }

  #label(y, text, className, title = text) {
    return svg("text", { x: this.gutter - 10, y, "text-anchor": "end", class: className }, text, svg("title", {}, title));
  }

  #axis() {
    const [from, to] = this.view, least = (to - from) * 90 / (this.width - this.gutter);
    const length = tickLengths.find((l) => l >= least) ?? Math.ceil(least / 864e5) * 864e5, ticks = [];
    for (let time = Math.ceil(from / length) * length; time <= to; time += length) {
      const x = Math.round(this.#x(time)) + 0.5;
      ticks.push(shape("rule", [`M${x} 0V${this.height}`]),
        svg("text", { x, y: this.height + 13, class: "dim", "text-anchor": x > this.width - 30 ? "end" : "middle" }, clock(time, length < 1000 ? 1 : 0)));
    }
    return ticks;
  }

  // #columns joins windows until each is a few pixels wide.
  #columns(windows) {
    const [from, to] = this.view, { windowLength } = this.run;
    const joined = Math.ceil((to - from) / windowLength / ((this.width - this.gutter) / 3)), length = joined * windowLength;
    return [...Map.groupBy(windows, (w) => Math.ceil(w.end / length))].map(([n, group]) => {
      const clients = group[0].clients.map((_, i) => group.reduce((sum, w) => sum + w.clients[i], 0));
      const totals = this.run.document.nodes.map((_, node) => outcomes.reduce((sum, _, k) => sum + clients[node * outcomes.length + k], 0));
      const x = this.#x((n - 1) * length);
      return { x, width: this.#x(n * length) - x, clients, busiest: Math.max(...totals), seen: group.at(-1).seen };
    });
  }

  #states(windows, columns) {
    const most = Math.max(windows.at(-1)?.seen ?? 0, 1), y = (seen) => statesHeight - (statesHeight - 14) * seen / most;
    const curve = columns.map((c, i) => `${i ? "L" : "M"}${c.x.toFixed(1)} ${y(c.seen).toFixed(1)}h${c.width.toFixed(1)}`);
    // A dot is a window, at the height where its state first came.
    const rank = new Map(), dots = new Set();
    for (const w of this.run.windows) if (!rank.has(w.state)) rank.set(w.state, w.seen);
    for (const w of windows) dots.add(Math.round(this.#x(w.end - this.run.windowLength / 2) / 3) * 1000 + Math.round(y(rank.get(w.state)) / 3));
    return [this.#label(statesHeight / 2 + 10, "states"), this.#label(18, count(windows.length ? most : 0), "dim"), this.#label(statesHeight, "0", "dim"),
      shape("state", [...dots].map((dot) => box(Math.floor(dot / 1000) * 3 - 1, dot % 1000 * 3 - 1, 2.5, 2.5))), shape("curve", curve)];
  }

  #faults(spans, top) {
    const crowded = spans.length > this.width / 4;
    const bands = [...Map.groupBy(spans, (span) => span.hue)].map(([hue, group]) => {
      const y = top + hue * faultHeight, ends = group.map((span) => [this.#x(span.from), this.#x(span.to)]);
      return shape(`filled hue${hue}`, crowded ? density(ends, y) : ends.map(([left, right]) => box(left, y, Math.max(right - left, 2), faultHeight - 1)));
    });
    const strikes = crowded ? [] : spans.filter((span) => span.step.trigger && span.from >= this.view[0]);
    return [bands, shape("strike", strikes.map((span) => `M${this.#x(span.from).toFixed(1)} ${top + span.hue * faultHeight}l-3 -5h6z`))];
  }

  #clients(columns, node, bottom, busiest) {
    const bars = outcomes.map(() => []);
    for (const { x, width, clients } of columns) {
      let y = bottom;
      bars.forEach((bar, k) => {
        const n = clients[node * outcomes.length + k], height = Math.max(clientsHeight * n / busiest, 1);
        if (n > 0) bar.push(box(x, y -= height, width > 6 ? width - 1 : width, height));
      });
    }
    return bars.map((bar, k) => shape(`filled ${outcomes[k]}`, bar));
  }

  #findings() {
    const [from, to] = this.view;
    let clear = 0;
    return this.run.document.findings.map((f) => ({ kind: f.kind, time: millis(f.time) })).filter((f) => from <= f.time && f.time <= to)
      .sort((a, b) => a.time - b.time).map(({ kind, time }) => {
        const x = Math.min(this.#x(time), this.width - 1), labelled = x > clear, after = x < this.gutter + 80;
        if (labelled) clear = x + (after ? 160 : 80);
        return [shape("found", [`M${x} 0V${this.height}`]), labelled && svg("text", { x: x + (after ? 5 : -5), y: 10, class: "bad", "text-anchor": after ? "start" : "end" }, kind)];
      });
  }
}

// density draws spans that are too many to tell apart: a bar's height is the share of its time that they cover.
function density(ends, y) {
  const width = 4, cover = [];
  for (const [left, right] of ends) {
    for (let i = Math.floor(left / width); i * width <= right; i++) {
      cover[i] = (cover[i] ?? 0) + Math.min(right, (i + 1) * width) - Math.max(left, i * width);
    }
  }
  return cover.map((covered, i) => box(i * width, y, width, clamp(covered / width, 0.1, 1) * (faultHeight - 1)));
}
