const REFRESH_MS = 5000;
const KEY = "vouchgate-key";

let shown = null; // the figures on the page
let shownAs = "";
let loads = 0;
let timer;

class Refused extends Error {}

// Paths are relative, so that the page works under a proxy's prefix.
async function get(path, query = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = key ? { "x-vouchgate-key": key } : {};
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, { headers }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Refused(key ? "The gateway does not know that key." : "");
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The gateway answered ${response.status}.`);
}

const getJson = async (path, query) => (await get(path, query)).json();

const filters = () => ({ route: byId("route").value, since: byId("since").value });

function tell(problem) {
  fill("problem", problem).hidden = !problem;
}

function askForKey(problem) {
  loads += 1; // drops a load that is under way
  clearTimeout(timer);
  sessionStorage.removeItem(KEY);
  [shown, shownAs] = [null, ""];
  byId("route").length = 1;
  for (const id of ["controls", "empty", "loss", "report"]) byId(id).hidden = true;
  for (const id of ["warnings", "notes", "loss", "decisions", "explanation"]) fill(id);
  byId("sign-in").hidden = false;
  byId("key").focus();
  tell(problem);
}

async function load() {
  clearTimeout(timer);
  const [mine, started] = [++loads, performance.now()];
  try {
    const [stats, { decisions }] = await Promise.all([
      getJson("stats", filters()),
      getJson("decisions", filters()),
    ]);
    if (mine !== loads) return;
    show(stats, decisions);
  } catch (error) {
    if (mine !== loads) return;
    if (error instanceof Refused) return askForKey(error.message);
    tell(error.message + (shown ? " The figures below may be out of date." : ""));
  }
  // A large ledger takes long to add up, and the gateway has other work.
  const pause = Math.max(REFRESH_MS, 20 * (performance.now() - started));
  timer = setTimeout(() => document.hidden || load(), pause);
}

function show(stats, decisions) {
  tell("");
  const state = JSON.stringify([{ ...stats, since: null }, decisions]);
  if (state === shownAs) return; // keeps the focus and any selection
  const isFirst = !shown;
  [shown, shownAs] = [stats, state];
  byId("sign-in").hidden = true;
  byId("controls").hidden = false;
  byId("change-key").hidden = stats.callers === "all" && !sessionStorage.getItem(KEY);
  byId("empty").hidden = stats.requests > 0;
  byId("report").hidden = !stats.requests;
  for (const { route } of stats.routes) {
    const isListed = [...byId("route").options].some((option) => option.value === route);
    if (!isListed) byId("route").add(new Option(route, route));
  }
  const notes = (warning) => stats.notes.filter((note) => note.warning === warning);
  fill("warnings", notes(true).map(({ text }) => html("p", { class: "warning" }, prose(text))));
  fill("notes", notes(false).map(({ text }) => html("p", {}, prose(text))));
  fill("loss", lossAccounts(stats.loss)).hidden = !Object.keys(stats.loss).length;
  if (stats.requests) showReport(stats, decisions);
  if (isFirst) openDecision();
}

function showReport(stats, decisions) {
  const { shadow, meanings } = stats;
  fill("tiles", tiles(stats));
  fill(
    "reasons",
    reasonBars(stats.reasons, meanings),
    shadow?.decided > 0 && [
      html("h3", {}, "If shadow routes were active"),
      reasonBars(shadow.reasons, meanings),
    ],
  );
  fill("scores", scoreCharts(stats.scores));
  const focused = document.activeElement.hash;
  fill("decisions", decisionTable(decisions));
  const links = [...byId("decisions").querySelectorAll("a")];
  if (!byId("dialog").open) links.find((link) => link.hash === focused)?.focus({ preventScroll: true });
  fill("routes", routeTable(stats.routes));
  drawTimeline();
}

function drawTimeline() {
  if (shown?.requests) fill("timeline", timeline(shown, byId("timeline").clientWidth));
}

function lossAccounts(losses) {
  const account = ([route, { state, summary, answers, answers_to_start: max }]) =>
    html(
      "p",
      {},
      dot({ serving: "local", closed: "capable" }[state] ?? "", html("code", {}, route)),
      [" ", prose(summary), " "],
      state === "learning" && max && html("progress", { value: answers, max, "aria-label": "Learning" }),
    );
  const meaning = Object.values(losses)[0]?.meaning;
  return [html("h2", {}, "Lost answers"), Object.entries(losses).map(account), html("p", { class: "muted" }, meaning)];
}

// A request with no price is left out of a sum, which then says so.
function known(figures, name) {
  const [all, part] = [figures[`${name}_usd`], figures[`${name}_on_priced_usd`]];
  return all === null && part ? `at least ${dollars(part)}` : dollars(all);
}

function knownSaving({ requests, unpriced_requests: unpriced, saved_usd, saved_on_priced_usd }) {
  if (!unpriced || unpriced === requests) return saving(saved_usd);
  const coverage = html("small", {}, ` on ${whole(requests - unpriced)} of ${whole(requests)} requests`);
  return html("span", {}, saving(saved_on_priced_usd), coverage);
}

function tiles(stats) {
  const { latency, shadow, saved_seconds: saved } = stats;
  const tile = (title, figure, detail) =>
    html("div", { class: "card" }, title, html("strong", {}, figure), html("small", {}, detail));
  const net = saved && `; in all, an est. ${duration(Math.abs(saved))} ${saved > 0 ? "saved" : "lost"}`;
  return [
    tile(
      "Estimated net saving",
      knownSaving(stats),
      `spent ${known(stats, "spent")}; always-capable ${known(stats, "baseline")}`,
    ),
    tile(
      "Served locally",
      percent(stats.local_share),
      `${whole(stats.local)} of ${whole(stats.local + stats.capable)} requests`,
    ),
    tile(
      "Median latency",
      duration(latency.all.p50_seconds),
      `local ${duration(latency.local.p50_seconds)}; capable ${duration(latency.capable.p50_seconds)}`,
    ),
    tile("Waiting for the gate", duration(stats.waited_seconds), ["before escalations", net || ""]),
    shadow?.decided > 0 &&
      tile(
        "Estimated saving if active",
        saving(shadow.projected_saved_usd),
        `${percent(shadow.local_share)} of ${whole(shadow.decided)} shadow decisions local`,
      ),
  ];
}

function routeTable(routes) {
  const mode = (one) => html("span", { class: "muted" }, ` ${one.mode}`);
  const columns = [
    ["Route", "prose", (one) => [one.route, mode(one)]],
    ["Requests", "number", (one) => whole(one.requests)],
    ["Local", "number", (one) => percent(one.local_share)],
    ["p50", "wide number", (one) => duration(one.latency.all.p50_seconds)],
    ["p95", "wide number", (one) => duration(one.latency.all.p95_seconds)],
    ["Spent", "wide number", (one) => known(one, "spent")],
    ["On verifiers", "wide number", (one) => dollars(one.verifiers_usd)],
    ["On wasted attempts", "wide number", (one) => dollars(one.wasted_attempts_usd)],
    ["On audits", "wide number", (one) => dollars(one.audits_usd)],
    ["Est. saving", "number", knownSaving],
  ];
  return table(columns, routes);
}

async function openDecision() {
  const { hash } = location;
  if (!/^#\w+$/.test(hash) || !shown) return byId("dialog").close();
  const content = await getJson(`decisions/${hash.slice(1)}`)
    .then(explanation)
    .catch((error) => html("p", {}, prose(error.message)));
  if (location.hash !== hash) return;
  fill("explanation", content);
  byId("dialog").showModal();
}

// A plain link could not carry the key.
async function download(format) {
  try {
    const href = URL.createObjectURL(await (await get("stats", { ...filters(), format })).blob());
    html("a", { href, download: `vouchgate-stats.${format}` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    tell(error.message);
  }
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  const key = byId("key").value.trim().replace(/^Bearer\s+/i, "");
  byId("key").value = "";
  if (!/^[!-~]+$/.test(key)) return askForKey("A key has only ASCII letters, digits and marks.");
  sessionStorage.setItem(KEY, key);
  load();
};
byId("change-key").onclick = () => askForKey("");
byId("route").onchange = byId("since").onchange = load;
byId("csv").onclick = () => download("csv");
byId("json").onclick = () => download("json");
byId("decisions").onclick = ({ target }) => {
  if (!target.closest("a")) target.closest("tr")?.querySelector("a")?.click();
};
byId("close").onclick = () => byId("dialog").close();
byId("dialog").onclose = () => {
  if (shown && !byId("dialog").open) history.replaceState(null, "", location.pathname);
};
document.onvisibilitychange = () => {
  if (!document.hidden && byId("sign-in").hidden) load();
};
window.onhashchange = openDecision;
window.onresize = drawTimeline;
fill("base-url", new URL("v1", location.href).href);
load();
