// The list of decisions: the newest page, and the older ones that were scrolled to.

const NO_LIST = { query: null, decisions: [], hasMore: false, isPaged: false, isBehind: false };
let list = NO_LIST;
let isPaging = false;

// New rows go on top of older pages. If they do not join up, the pages stay for their reader.
function showNewest(query, { decisions, has_more: hasMore }) {
  const isPaged = list.isPaged && list.query === query;
  const joint = list.decisions.findIndex(({ id }) => id === decisions.at(-1)?.id);
  if (list.query !== query) byId("decisions").scrollTop = 0;
  if (!isPaged) list = { ...NO_LIST, query, decisions, hasMore };
  else if (joint < 0) list = { ...list, isBehind: true };
  else list = { ...list, decisions: [...decisions, ...list.decisions.slice(joint + 1)] };
  drawList();
}

async function showOlder() {
  if (isPaging || !list.hasMore || list.query !== listQuery()) return;
  const [query, before] = [list.query, list.decisions.at(-1).id];
  isPaging = true;
  try {
    const { decisions, has_more: hasMore } = await getJson(`decisions?${query}&before=${before}`);
    if (list.query !== query || list.decisions.at(-1)?.id !== before) return;
    list = { ...list, decisions: [...list.decisions, ...decisions], hasMore, isPaged: true };
    drawList();
  } catch (error) {
    report(error);
  } finally {
    isPaging = false;
  }
}

function onListScrolled({ target }) {
  if (target.scrollTop + 1.5 * target.clientHeight >= target.scrollHeight) showOlder();
}

function backToNewest() {
  list = NO_LIST;
  load();
}

function narrowList(filters) {
  changeView(filters);
  byId("list").scrollIntoView({ block: "nearest" });
}

function drawList() {
  draw("decisions", decisionTable, list.decisions, when(Date.now(), DAY));
  draw("list-end", listEnd, list.decisions.length, list.hasMore, list.isBehind);
}

function listEnd(count, hasMore, isBehind) {
  const extent = hasMore ? `${counted(count, "decision")} so far.` : `${counted(count, "decision")} in all.`;
  return [
    muted(count ? `${extent} ` : "No decision matches."),
    hasMore && button({ id: "older" }, showOlder, "Show older"),
    isBehind && [" Newer ones have come. ", button({ id: "newest" }, backToNewest, "Show the newest")],
  ];
}

function decisionTable(decisions, today) {
  if (!decisions.length) return null;
  const link = ({ id, time }) => {
    const isToday = when(time, DAY) === today;
    return html("a", { id: `row-${id}`, href: `#${id}` }, isToday ? when(time, SECOND) : when(time, DAY, MINUTE));
  };
  const reason = ({ tier, reason, shadow_reason, outcome }) => [
    dot(tier ?? "", html("code", {}, reason ?? "undecided")),
    shadow_reason && [" ", html("code", { class: "muted" }, `(${shadow_reason})`)],
    outcome !== "served" && html("span", { class: "loss" }, ` ${outcome}`),
  ];
  // Rounded down, so that a score that fell short never looks as if it had passed.
  const score = ({ score }) => score !== null && fixed(Math.floor(score * 1000 + 1e-9) / 1000, 3);
  const columns = [
    ["Time", "", (one) => [link(one), onPhones(one.route)]],
    ["Route", "wide name", (one) => one.route],
    ["Reason", "", (one) => [reason(one), onPhones("est. saving ", saving(one.saved_usd))]],
    ["Model", "wide name", (one) => one.model],
    decisions.some((one) => one.task) && ["Task", "wide task", (one) => one.task],
    ["Branch", "wide", (one) => one.branch],
    ["Score", "wide number", score],
    ["Took", "wide number", (one) => duration(one.seconds)],
    ["Est. saving", "wide number", (one) => saving(one.saved_usd)],
  ];
  return table(columns.filter(Boolean), decisions);
}
