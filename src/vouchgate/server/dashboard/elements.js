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

function fill(id, ...children) {
  byId(id).replaceChildren();
  return filled(byId(id), {}, children);
}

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

const fixed = (value, places) =>
  value.toLocaleString("en-US", { minimumFractionDigits: places, maximumFractionDigits: places });

const whole = (count) => fixed(count, 0);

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

const saving = (amount) => html("span", { class: amount < 0 ? "loss" : "" }, dollars(amount));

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
