// The scripts in this folder are joined into one module. Data enters the page
// only as text nodes and attribute values, through html() and svg().

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// patch replaces a container's content, but leaves alone what hasn't changed,
// so that a live update costs a reader no focus, selection or scroll position.
function patch(container, ...children) {
  const focused = container.contains(document.activeElement) && focusKey(document.activeElement);
  morph(container, html("div", {}, children));
  if (!focused || focusKey(document.activeElement) === focused) return;
  [...container.querySelectorAll("a, [data-key]")].find((e) => focusKey(e) === focused)?.focus({ preventScroll: true });
}

const focusKey = (element) => element.dataset?.key ?? element.getAttribute("href");

function morph(old, fresh) {
  const children = [...fresh.childNodes];
  while (old.childNodes.length > children.length) old.lastChild.remove();
  children.forEach((child, i) => {
    const before = old.childNodes[i];
    if (!before) old.append(child);
    else if (before.nodeType === Node.ELEMENT_NODE && before.cloneNode().isEqualNode(child.cloneNode())) morph(before, child);
    else if (!before.isEqualNode(child)) before.replaceWith(child);
  });
}

const letterWidth = 7;
const dim = (...children) => html("span", { class: "dim" }, children);
const note = (...children) => html("p", { class: "dim" }, children);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const button = (label, click, attributes = {}) => html("button", { type: "button", "data-key": label, click, ...attributes }, label);
const verdictBadge = (verdict) => html("span", { class: `verdict is-${verdict}` }, verdict || "no verdict");
const address = (place) => "#" + new URLSearchParams(place);
const link = (place, label, className) => html("a", { href: address(place), class: className }, label);

function table(headings, rows, className = "") {
  return oneStop(html("div", { class: `scroll ${className}` }, html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map((cell, i) => html("td", { "data-heading": headings[i] }, cell))))))));
}

// oneStop makes a group's controls one stop of the Tab key, however many they are. The arrows move among them.
function oneStop(group, stop = 0) {
  const controls = controlsOf(group);
  for (const control of controls) control.setAttribute("tabindex", control === controls.at(stop) ? 0 : -1);
  group.classList.add("group");
  return group;
}

const controlsOf = (group) => [...group.querySelectorAll("a, button, [role=button]")];

addEventListener("keydown", (press) => {
  const group = press.target.closest?.(".group"), move = { ArrowUp: -1, ArrowDown: 1 }[press.key];
  if (!group || !move || press.ctrlKey || press.metaKey || press.altKey) return;
  const controls = controlsOf(group), at = controls.indexOf(press.target);
  if (at < 0 || !controls[at + move]) return;
  press.preventDefault();
  // The stop follows the focus, so that Tab leaves the group.
  oneStop(group, at + move);
  controls[at + move].focus();
});

const grouped = new Intl.NumberFormat("en-US");
const count = (n) => grouped.format(n);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const shorten = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const date = (time) => new Date(time).toLocaleString("sv-SE", { dateStyle: "short", timeStyle: "long" });

// distinctNames cuts names to a length. It drops as much of their starts as it takes to keep them apart.
function distinctNames(names, length) {
  const longest = Math.max(...names.map((name) => name.length)), context = 4;
  let shared = 0;
  while (shared < longest && names.every((name) => name[shared] === names[0][shared])) shared++;
  const from = (start) => names.map((name) => shorten(start > 0 && name.length > length ? "…" + name.slice(Math.min(start, name.length - length + 1)) : name, length));
  const distinct = (cut) => new Set(cut).size === names.length;
  if (distinct(from(0))) return from(0);
  for (let start = shared - context; start < longest; start++) if (distinct(from(start))) return from(start);
  return names.map((name, i) => shorten(`${i + 1}. ${name}`, length));
}

// Times are milliseconds since the run began. Documents have nanoseconds.
const millis = (nanoseconds) => nanoseconds / 1e6;

function clock(time, decimals = 0) {
  const whole = Math.floor(time / 1000), two = (n) => String(n).padStart(2, "0");
  const hours = Math.floor(whole / 3600), minutes = Math.floor(whole / 60) % 60;
  const fraction = decimals ? "." + String(Math.floor(time % 1000)).padStart(3, "0").slice(0, decimals) : "";
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}${fraction}`;
}

function tally(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}
