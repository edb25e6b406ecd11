// Everything from the ledger enters the page as a text node. The page's policy forbids any other way.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The focus moves to the new element that has the id of the one that held it, or else stays near.
function fill(id, ...children) {
  const [part, focused] = [byId(id), document.activeElement];
  part.replaceChildren();
  filled(part, {}, children);
  if (!focused.isConnected) (byId(focused.id) ?? Object.assign(part, { tabIndex: -1 })).focus({ preventScroll: true });
  return part;
}

const drawn = new Map();

// A part whose data has not changed is left alone, and so keeps what is selected in it.
function draw(id, view, ...data) {
  const state = JSON.stringify(data);
  if (drawn.get(id) !== state) fill(id, view(...data));
  drawn.set(id, state);
}

function eraseAll() {
  for (const id of drawn.keys()) fill(id);
  drawn.clear();
}

function button(attributes, onclick, ...label) {
  return Object.assign(html("button", { type: "button", ...attributes }, label), { onclick });
}

// Browsers keep the clipboard from a page that came over plain HTTP from another machine.
async function copy(text, messageId) {
  try {
    await navigator.clipboard.writeText(text);
    fill(messageId, "Copied.");
  } catch {
    fill(messageId, "The browser did not allow it. Copy this: ", html("code", { class: "whole" }, text));
  }
}

// Offers these values after the first option. The chosen one stays, whether or not it is among them.
function offer(id, values, chosen) {
  const [select, wanted] = [byId(id), [...new Set([...values, chosen])].filter(Boolean)];
  if (String([...select.options].slice(1).map((one) => one.value)) !== String(wanted)) {
    select.length = 1;
    select.append(...wanted.map((value) => new Option(value, value)));
  }
  select.value = chosen;
}

const muted = (...text) => html("span", { class: "muted" }, text);

// Stands in for a column that a narrow screen has no room for.
const onPhones = (...text) => html("small", { class: "narrow muted" }, text);

const headline = (tone, ...text) => html("strong", { class: `headline ${tone}` }, text);

// The gateway's own sentences put names in backticks.
const prose = (text) => text.split("`").map((part, n) => (n % 2 ? html("code", {}, part) : part));

const dot = (tone, ...text) => html("span", { class: `dot ${tone}` }, text);

// Each column is [heading, class, cell of an item].
function table(columns, items) {
  const heading = ([name, style]) => html("th", { class: style, scope: "col" }, name);
  const cells = (item) => columns.map(([, style, cell]) => html("td", { class: style }, cell(item)));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, columns.map(heading))),
    html("tbody", {}, items.map((item) => html("tr", {}, cells(item)))),
  );
}

// `toFixed` rounds as `vouchgate stats` does, and `toLocaleString` alone does not.
const fixed = (value, places) =>
  Number(value.toFixed(places)).toLocaleString("en-US", { minimumFractionDigits: places });

const whole = (count) => fixed(count, 0);

const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

function percent(share) {
  if (share === null) return "–";
  const isNearAnEnd = share > 0 && share < 1 && Math.abs(share - 0.5) > 0.49;
  return `${fixed(share * 100, isNearAnEnd ? 1 : 0)}%`;
}

function dollars(amount) {
  if (amount === null) return "unknown";
  const size = Number(Math.abs(amount).toFixed(6));
  const places = size >= 1 || !size ? 2 : size >= 0.001 ? 4 : 6;
  return `${amount < 0 && size ? "−" : ""}$${fixed(size, places)}`;
}

const saving = (amount) => html("span", { class: amount < 0 ? "amount loss" : "amount" }, dollars(amount));

function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds >= 7200) return `${fixed(seconds / 3600, 1)} h`;
  if (seconds >= 120) return `${fixed(seconds / 60, 1)} min`;
  return seconds >= 1 ? `${fixed(seconds, 1)} s` : `${Math.round(seconds * 1000)} ms`;
}

const DAY = { month: "short", day: "numeric" };
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const SECOND = { ...MINUTE, second: "2-digit" };
const when = (time, ...parts) => new Date(time).toLocaleString([], Object.assign({}, ...parts));
