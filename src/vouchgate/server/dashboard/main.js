// The view, which the address holds, and the loop that keeps the page up to date.

const REFRESH_MS = 5000;
const PATIENCE_MS = 3000;
const USUAL_VIEW = { route: "", since: "24h", reason: "", outcome: "" };
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let view = viewInAddress();
let shown = null; // the figures on the page: their query, `stats`, `condition` and time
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
    const found = await fetchAll(totalsQuery(), listQuery());
    if (mine !== loads) return;
    show(found);
  } catch (error) {
    if (mine !== loads) return;
    report(error);
    if (error instanceof Refused) return;
  } finally {
    clearTimeout(slow);
  }
  timer = setTimeout(() => document.hidden || load(), REFRESH_MS);
}

async function fetchAll(query, ofList) {
  const paths = ["condition", `stats?${query}`, `decisions?${ofList}`];
  const [condition, stats, newest] = await Promise.all(paths.map(getJson));
  // Where callers need no key, the gateway takes any as a caller's own credential.
  const isStranger = sessionStorage.getItem(KEY) && !condition.knows_key && !condition.is_admin;
  if (isStranger && !(await getJson("decisions?limit=1")).decisions.length) {
    throw new Refused("That is not an admin key.");
  }
  return { query, ofList, condition, stats, newest, time: Date.now() };
}

// The controls, at once. Figures of another view are hidden until theirs have come.
function showView() {
  const { stats, condition } = shown ?? {};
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
}

function show(found) {
  const [{ stats, condition }, isFirst] = [found, !shown];
  shown = found;
  tell("");
  showSignIn(false);
  byId("change-key").hidden = condition.is_admin && !sessionStorage.getItem(KEY);
  fill("change-key", sessionStorage.getItem(KEY) ? "Change key" : "Enter a key");
  const routes = condition.routes.filter(({ id }) => !view.route || id === view.route);
  draw("loss", quality, stats.loss, routes, stats.feedback, stats.outside_account);
  draw("saving", savings, { ...stats, since: null });
  draw("health", health, stats.outcomes, condition);
  draw("warnings", notes, stats.notes.filter(({ warning }) => warning));
  draw("notes", notes, stats.notes.filter(({ warning }) => !warning));
  showAdmin(condition);
  showAsking(condition);
  byId("empty").hidden = stats.requests > 0;
  byId("report").hidden = !stats.requests;
  if (stats.requests) showReport(stats);
  showNewest(found.ofList, found.newest);
  showView();
  if (isFirst) openDecision();
}

const notes = (some) => some.map(({ text, warning }) => html("p", { class: warning ? "warning" : "" }, prose(text)));

function showReport(stats) {
  draw("tiles", tiles, { ...stats, since: null });
  draw("reasons", reasons, stats.reasons, stats.shadow, stats.meanings);
  draw("days", dayTable, stats.days);
  draw("keys", keyTable, stats.keys);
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

function tell(problem) {
  const age = problem && shown && ` The figures are from ${when(shown.time, SECOND)}, and may be out of date.`;
  fill("problem", prose(problem), age).hidden = !problem;
}

const report = (error) => (error instanceof Refused ? askForKey(error.message) : tell(error.message));

function showSignIn(isNeeded) {
  byId("sign-in").hidden = !isNeeded;
  byId("controls").hidden = byId("board").hidden = isNeeded;
}

// Nothing that the last key could see stays in the page.
function askForKey(problem) {
  loads += 1; // drops a load that is under way
  clearTimeout(timer);
  sessionStorage.removeItem(KEY);
  [shown, list] = [null, NO_LIST];
  byId("dialog").close();
  eraseAll();
  for (const id of ["explanation", "asked", "acted"]) fill(id);
  byId("question").value = "";
  showView();
  showSignIn(true);
  byId("key").focus();
  tell(problem);
}

function signIn(event) {
  event.preventDefault();
  const key = byId("key").value.trim().replace(/^Bearer\s+/i, "");
  byId("key").value = "";
  if (/[^!-~]/.test(key)) return askForKey("A key has only ASCII letters, digits and marks.");
  if (key) sessionStorage.setItem(KEY, key);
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
