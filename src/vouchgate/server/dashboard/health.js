// Is anything broken? An admin can also act on it.

const SERVER_STATES = {
  unused: ["", "not called yet"],
  ok: ["local", "answering"],
  failing: ["broken", "failing"],
  open: ["broken", "breaker open"],
};

// The client still gets its reply, so no outcome shows these.
const LOCAL_FAULTS = ["local_unavailable", "local_timed_out", "breaker_open"];

function mishaps({ outcomes, reasons, shadow }) {
  const faults = LOCAL_FAULTS.map((reason) => [reason, (reasons[reason] ?? 0) + (shadow?.reasons[reason] ?? 0)]);
  const { failed = 0, refused = 0, cancelled = 0 } = outcomes;
  return { failed, refused, cancelled, faults: faults.filter(([, count]) => count) };
}

// `counts` is null while the view's figures have not come.
function health(counts, present, isStale) {
  const { servers, kill_switch: isEngaged, has_other_workers: hasOthers } = present;
  return [
    healthHeadline(counts, present, isStale),
    counts && hasLedger() && mishapLinks(counts),
    isEngaged && html("p", {}, "The capable model serves all that may leave the local one."),
    servers?.map(server) ?? html("p", { class: "muted" }, "An admin key shows the servers and the kill switch."),
    servers && hasOthers && html("p", { class: "muted" }, "As one of the workers has found them. Others may differ."),
  ];
}

// Good news claims no more than the page knows.
function healthHeadline(counts, { servers, kill_switch: isEngaged, has_other_workers: hasOthers }, isStale) {
  const broken = (servers ?? []).filter(({ state }) => SERVER_STATES[state][0] === "broken").length;
  const missed = counts?.faults.reduce((sum, [, count]) => sum + count, 0);
  const worst =
    (isEngaged && "The kill switch is on") ||
    (broken && `${counted(broken, "server")} failing`) ||
    (counts?.failed && `${counted(counts.failed, "request")} failed`) ||
    (missed && `Local model missed ${counted(missed, "request")}`);
  if (worst) return headline("loss", worst);
  if (isStale) return headline("muted", "Not known");
  if (servers && !hasOthers && counts) return headline("for", "Nothing is broken");
  return counts ? headline("for", "No request failed") : headline("muted", "Loading…");
}

function mishapLinks({ faults, ...outcomes }) {
  const link = (filter, name, count) => {
    const [text, only] = [`${whole(count)} ${name}`, { reason: "", outcome: "", [filter]: name }];
    return count ? button({ id: `only-${name}`, class: "link" }, () => narrowList(only), text) : text;
  };
  const line = (title, links) => links.length > 0 && html("p", {}, title, links.map((one, n) => [n > 0 && ", ", one]), ".");
  return [
    line("Requests: ", Object.entries(outcomes).map(([name, count]) => link("outcome", name, count))),
    line("Missed by the local model: ", faults.map(([name, count]) => link("reason", name, count))),
  ];
}

function server({ target, host, state, failing }) {
  const [tone, words] = SERVER_STATES[state];
  const causes = Object.entries(failing).map(([purpose, cause]) => `${purpose}: ${cause}`);
  const why = causes.length > 0 && ` (${causes.join("; ")})`;
  return html("div", {}, dot(tone, html("code", {}, target)), ` ${words}`, why, muted(` ${host}`));
}

function showAdmin({ is_admin: isAdmin, kill_switch: isEngaged }) {
  byId("admin").hidden = !isAdmin;
  draw("kill-switch", (engaged) => `${engaged ? "Release" : "Engage"} the kill switch`, isEngaged);
  // The second click of a double click would undo the first.
  byId("kill-switch").onclick = ({ detail: clicks }) =>
    clicks > 1 || act("PUT", "kill-switch", { engaged: !isEngaged }, switchResult);
}

const switchResult = ({ engaged, warning }) => warning ?? `You ${engaged ? "engaged" : "released"} the kill switch.`;

const reloadResult = ({ needs_restart: keys }) =>
  keys.length ? `Reloaded, but these need a restart: ${keys.join(", ")}.` : "Reloaded.";

async function act(method, path, body, result) {
  const say = (...words) => condition && fill("acted", muted(`${when(Date.now(), SECOND)} `), words);
  say("Working…");
  try {
    say(result(await (await send(method, path, body)).json()));
  } catch (error) {
    say(html("span", { class: "loss" }, prose(error.message)));
  }
  if (condition) load();
}
