// Run gathers one run's updates. A report has one update; the live page gets many.
class Run {
  steps = [];
  windows = [];
  spans = [];
  traces = new Map();
  hues = new Map();
  damage = new Set();
  #states = new Set();
  #open = [];

  add(update) {
    this.document = update.document;
    for (const damage of update.damage ?? []) this.damage.add(damage);
    this.started = update.started;
    this.heard = update.heard;
    this.silent = update.silent;
    this.seed = update.seed;
    this.next = update.next;
    this.handovers = update.handovers ?? this.handovers;
    this.windowLength = update["window-length"];
    this.undo = new Map(update.faults.map((fault) => [fault.f, fault.undo]));
    for (const f of this.undo.keys()) this.hue(f);
    if (update.revised) this.#revise(update.revised);
    for (const step of update.steps) this.#addStep(step);
    for (const [end, state, ...clients] of update.windows) {
      this.windows.push({ end, state, clients, seen: this.#states.add(state).size });
    }
    for (const trace of update.traces) this.traces.set(trace.finding, trace);
    const ends = [this.document.duration, ...this.document.findings.map((finding) => finding.time)].map(millis);
    this.duration = Math.max(...ends, this.windows.at(-1)?.end ?? 0, 1000);
  }

  // hue numbers the kinds of fault; the last number is shared by all that are left.
  hue(f) {
    if (!this.hues.has(f)) this.hues.set(f, Math.min(this.hues.size, 5));
    return this.hues.get(f);
  }

  #revise(revised) {
    const byNumber = new Map(revised.map((step) => [step.number, step])), earlier = this.steps;
    [this.steps, this.spans, this.#open] = [[], [], []];
    for (const step of earlier) this.#addStep(byNumber.get(step.number) ?? step);
  }

  // A span is a fault on one node, or on none that is known, until the op that undoes it.
  #addStep(step) {
    this.steps.push(step);
    if (!step.f || step.ineffective) return;
    if (step.heals) {
      if (step.failed) return;
      // An undo that names nodes heals only those.
      const named = step.value?.includes('"') ? this.document.nodes.filter((node) => step.value.includes(JSON.stringify(node))) : [];
      const ended = (span) => this.undo.get(span.step.f) === step.f && (!named.length || !span.node || named.includes(span.node));
      for (const span of this.#open.filter(ended)) span.to = step.completed;
      this.#open = this.#open.filter((span) => !ended(span));
      return;
    }
    const lasts = this.undo.get(step.f) && !step.failed;
    for (const node of step.nodes ?? [undefined]) {
      const span = { step, node, hue: this.hue(step.f), from: step.start, to: lasts ? Infinity : step.completed };
      this.spans.push(span);
      if (lasts) this.#open.push(span);
    }
  }
}

// A source has overview(before, show, signal) and follow(id, show, signal). Each calls
// show with what it has, and again with any news, until the signal aborts.

function savedSource(saved) {
  return {
    start: saved.start,
    overview: async (_before, show) => show(saved.overview),
    async follow(id, show, signal) {
      if (!Object.hasOwn(saved.runs, id)) throw new Error(`This report has no run ${id}.`);
      const packed = atob(saved.runs[id]), bytes = new Uint8Array(packed.length);
      for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
      const run = new Run();
      run.add(await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
      if (!signal.aborted) show(run);
    },
  };
}

const retryAfter = 2000, runsPerPage = 200;
// The server speaks every 5 s or so. After lostAfter milliseconds the page says that it hasn't, and after giveUpAfter it connects again.
const lostAfter = 15000, giveUpAfter = 120000;

function liveSource(setStatus) {
  // An address typed with credentials would otherwise pass them on, which fetch refuses.
  const route = (path) => location.origin + location.pathname.replace(/[^/]*$/, "") + path;
  const pause = () => new Promise((resolve) => setTimeout(resolve, retryAfter));
  let heard, watchdog, showAgain;

  function lose() {
    live.lost = true;
    setStatus(`no answer from the server${heard ? ` since ${date(heard)}` : ""}; trying again`, true);
    showAgain?.();
  }

  function expectAnswer() {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, lostAfter);
  }

  function hear() {
    [heard, live.lost] = [Date.now(), false];
    setStatus("live");
    expectAnswer();
  }

  // watch minds the server's silence for as long as ask goes on. ask is given a function that shows its news.
  async function watch(show, signal, ask) {
    showAgain = undefined;
    expectAnswer();
    try {
      await ask((news) => (showAgain = () => show(news))());
    } finally {
      if (!signal.aborted) {
        clearTimeout(watchdog);
        setStatus("");
      }
    }
  }

  // get returns nothing when the server is away, and throws when it refuses.
  async function get(url, signal) {
    const patient = AbortSignal.any([signal, AbortSignal.timeout(giveUpAfter)]);
    const reply = await fetch(url, { signal: patient, headers: { Accept: "application/json" } }).catch(() => null);
    const body = await reply?.json().catch(() => null);
    if (signal.aborted) return null;
    if (reply?.status >= 400 && reply.status < 500) throw new Error(body?.error ?? reply.statusText);
    if (reply?.ok && body) hear();
    else lose();
    return reply?.ok ? body : null;
  }

  function listen(url, take, signal) {
    const socket = new WebSocket(url.replace(/^http/, "ws"));
    return new Promise((resolve) => {
      const leave = () => { socket.close(); resolve(); };
      let patience = setTimeout(leave, giveUpAfter);
      socket.onmessage = (message) => {
        clearTimeout(patience);
        patience = setTimeout(leave, giveUpAfter);
        hear();
        take(JSON.parse(message.data));
      };
      signal.onabort = socket.onclose = leave;
    });
  }

  const live = {
    route,
    lost: false,
    overview: (before, show, signal) => watch(show, signal, async (tell) => {
      const query = new URLSearchParams({ limit: runsPerPage, ...(before && { before }) });
      for (; !signal.aborted; await pause()) {
        const campaigns = await get(route(`v1/overview?${query}`), signal);
        if (campaigns) tell(campaigns);
      }
    }),
    follow: (id, show, signal) => watch(show, signal, async (tell) => {
      const run = new Run();
      const url = () => route(`v1/runs/${encodeURIComponent(id)}/live?${new URLSearchParams(run.next)}`);
      const take = (update) => { run.add(update); tell(run); };
      const wanted = () => !signal.aborted && !run.document?.["finished?"];
      while (wanted()) {
        await listen(url(), take, signal);
        // A plain request says why the socket closed, and gets through proxies that pass none.
        const update = wanted() && await get(url(), signal);
        if (update) take(update);
        if (wanted()) await pause();
      }
    }),
  };
  return live;
}
