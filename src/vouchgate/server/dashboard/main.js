// The view, which the address holds, and the loop that keeps the page up to date.

const REFRESH_MS = 5000;
const PATIENCE_MS = 3000;
const USUAL_VIEW = { route: "", since: "24h", reason: "", outcome: "" };
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let view = viewInAddress();
let condition = null; // as the gateway last gave it; null until the viewer is let in
let shown = null; // the figures on the page: their query, `stats` and time
let problem = "";
let loads = 0;
let timer;

function viewInAddress() {
  const given = new URLSearchParams(location.search);
  return Object.fromEntries(Object.entries(USUAL_VIEW).map(([name, usual]) => [name, given.get(name) ?? usual]));
}

function changeView(changes) {
  view = { ...view, ...changes };
  const unusual = Object.entries(view).filter(([name, value]) => value !== USUAL_VIEW[name]);
  const search = unusual.length ? `?${new URLSearchParams(unusual)}` : "";
  history.replaceState(null, "", location.pathname + search + location.hash);
  load();
}

const totalsQuery = () => String(new URLSearchParams({ route: view.route, since: view.since, tz: ZONE }));

const listQuery = () => String(new URLSearchParams({ ...view, tz: ZONE }));

async function load() {
  clearTimeout(timer);
  const mine = ++loads;
  const slow = setTimeout(() => mine === loads && tell("The gateway is slow to answer."), PATIENCE_MS);
  showView();
  try {
    // Apart from the figures, because an admin needs the kill switch most when those cannot be had.
    const present = await fetchCondition();
    if (mine !== loads) return;
    showCondition(present);
    const found = await fetchFigures(totalsQuery(), listQuery());
    if (mine !== loads) return;
    showFigures(found);
  } catch (error) {
    if (mine !== loads) return;
    report(error);
    if (error instanceof Refused) return;
  } finally {
    clearTimeout(slow);
  }
  timer = setTimeout(() => document.hidden || load(), REFRESH_MS);
}

async function fetchCondition() {
  const found = await getJson("condition");
  // Where callers need no key, the gateway takes any as a caller's own credential.
  const isStranger = sessionStorage.getItem(KEY) && !found.knows_key && !found.is_admin;
  if (isStranger && !(await getJson("decisions?limit=1")).decisions.length) {
    throw new Refused("That is not an admin key.");
  }
  return found;
}

async function fetchFigures(query, ofList) {
  const [stats, newest] = await Promise.all([`stats?${query}`, `decisions?${ofList}`].map(getJson));
  return { query, ofList, stats, newest, time: Date.now() };
}

// The controls, at once. Figures of another view are hidden until theirs have come.
function showView() {
  const stats = shown?.stats;
  const routes = [...(condition?.routes ?? []).map(({ id }) => id), ...(stats?.routes ?? []).map(({ route }) => route)];
  offer("route", routes, view.route);
  offer("reason", Object.keys(stats?.meanings ?? {}), view.reason);
  for (const name of ["since", "outcome"]) {
    const isListed = [...byId(name).options].some(({ value }) => value === view[name]);
    if (!isListed) byId(name).add(new Option(view[name], view[name]));
    byId(name).value = view[name];
  }
  const [totalsWait, listWaits] = [shown?.query !== totalsQuery(), list.query !== listQuery()];
  for (const part of document.querySelectorAll(".totals")) part.ariaBusy = totalsWait;
  byId("list-rows").ariaBusy = listWaits;
  fill("updated", totalsWait || listWaits ? "Loading…" : `Last updated ${when(shown.time, SECOND)}`);
  if (condition) draw("health", health, totalsWait ? null : mishaps(stats), condition, Boolean(problem));
}

function showCondition(present) {
  const isFirst = !condition;
  condition = present;
  showSignIn(false);
  byId("change-key").hidden = condition.is_admin && !sessionStorage.getItem(KEY);
  fill("change-key", sessionStorage.getItem(KEY) ? "Change key" : "Enter a key");
  byId("own").hidden = condition.is_admin;
  byId("no-ledger").hidden = hasLedger();
  showAdmin(condition);
  showAsking(condition);
  showView();
  if (isFirst) openDecision();
}

const hasLedger = () => condition.retention_days !== null;

function showFigures(found) {
  const { stats } = (shown = found);
  const routes = condition.routes.filter(({ id }) => !view.route || id === view.route);
  const kept = hasLedger() ? [{ text: `The ledger keeps a request for ${counted(condition.retention_days, "day")}.` }] : [];
  draw("loss", quality, stats.loss, routes, stats.feedback, stats.outside_account);
  draw("saving", savings, { ...stats, since: null }, hasLedger());
  draw("warnings", notes, stats.notes.filter(({ warning }) => warning));
  draw("notes", notes, [...stats.notes.filter(({ warning }) => !warning), ...kept]);
  byId("empty").hidden = stats.requests > 0 || !hasLedger();
  byId("report").hidden = !stats.requests;
  if (stats.requests) showReport(stats);
  showNewest(found.ofList, found.newest);
  tell("");
}

const notes = (some) => some.map(({ text, warning }) => html("p", { class: warning ? "warning" : "" }, prose(text)));

function showReport(stats) {
  draw("tiles", tiles, { ...stats, since: null });
  draw("reasons", reasons, stats.reasons, stats.shadow, stats.meanings);
  draw("days", dayTable, stats.days, partDay(stats.since));
  draw("keys", keyTable, stats.keys, stats.requests);
  draw("routes", routeTable, stats.routes);
  draw("scores", scoreCharts, stats.scores);
  drawTimeline();
}

const reasons = (counts, shadow, meanings) => [
  reasonBars(counts, meanings, "reason"),
  shadow?.decided > 0 && [html("h3", {}, "If shadow routes were active"), reasonBars(shadow.reasons, meanings, "shadow")],
];

function drawTimeline() {
  if (!shown?.stats.requests) return;
  draw("timeline", timeline, { ...shown.stats, since: null }, byId("timeline").clientWidth);
}

function tell(text) {
  problem = text;
  const age = text && shown && ` The figures are from ${when(shown.time, SECOND)}, and may be out of date.`;
  draw("problem", prose, text + (age || ""));
  byId("problem").hidden = !text;
  showView();
}

const report = (error) => (error instanceof Refused ? askForKey(error.message) : tell(error.message));

function showSignIn(isNeeded) {
  byId("sign-in").hidden = !isNeeded;
  byId("controls").hidden = byId("board").hidden = isNeeded;
}

// Nothing that the last key could see stays in the page.
function askForKey(why) {
  loads += 1; // drops a load that is under way
  clearTimeout(timer);
  sessionStorage.removeItem(KEY);
  [condition, shown, list] = [null, null, NO_LIST];
  byId("dialog").close();
  eraseAll();
  for (const id of ["explanation", "asked", "acted"]) fill(id);
  byId("question").value = "";
  showSignIn(true);
  byId("key").focus();
  tell(why);
}

function signIn(event) {
  event.preventDefault();
  const key = byId("key").value.trim().replace(/^Bearer\s+/i, "");
  byId("key").value = "";
  if (/[^!-~]/.test(key)) return askForKey("A key has only ASCII letters, digits and marks.");
  if (key) sessionStorage.setItem(KEY, key);
  tell("");
  load();
}

// A plain link could not carry the key.
async function download(format) {
  try {
    const href = URL.createObjectURL(await (await get(`stats?${totalsQuery()}&format=${format}`)).blob());
    html("a", { href, download: `vouchgate-stats.${format}` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    report(error);
  }
}

for (const name in USUAL_VIEW) byId(name).onchange = ({ target }) => changeView({ [name]: target.value });
byId("sign-in").onsubmit = signIn;
byId("change-key").onclick = () => askForKey("");
byId("csv").onclick = () => download("csv");
byId("json").onclick = () => download("json");
byId("route").addEventListener("change", askThroughViewedRoute);
byId("reload").onclick = () => act("POST", "reload", {}, reloadResult);
byId("ask").onsubmit = ask;
byId("copy-command").onclick = () => copy(byId("command").textContent, "command-copied");
byId("copy-link").onclick = () => copy(location.href, "link-copied");
byId("decisions").onscroll = onListScrolled;
byId("decisions").onclick = ({ target }) => {
  if (!target.closest("a")) target.closest("tr")?.querySelector("a")?.click();
};
byId("close").onclick = () => byId("dialog").close();
byId("dialog").onclose = onDialogClosed;
document.onvisibilitychange = () => {
  if (!document.hidden && byId("sign-in").hidden) load();
};
window.onhashchange = openDecision;
window.onresize = drawTimeline;
load();
