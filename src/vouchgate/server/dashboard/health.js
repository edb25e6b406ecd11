// Is anything broken? An admin can also act on it.

const SERVER_STATES = {
  unused: ["", "not called yet"],
  ok: ["local", "answering"],
  failing: ["broken", "failing"],
  open: ["broken", "breaker open"],
};

function health(outcomes, { servers, kill_switch: isEngaged }) {
  const failed = outcomes.failed ?? 0;
  const broken = (servers ?? []).filter(({ state }) => SERVER_STATES[state][0] === "broken").length;
  const worst =
    (isEngaged && "The kill switch is on") ||
    (broken && `${counted(broken, "server")} failing`) ||
    (failed && `${counted(failed, "request")} failed`);
  const ending = (outcome) =>
    button(
      { id: `only-${outcome}`, class: "link" },
      () => narrowList({ outcome, reason: "" }),
      `${whole(outcomes[outcome] ?? 0)} ${outcome}`,
    );
  return [
    worst ? headline("loss", worst) : headline("for", servers ? "Nothing is broken" : "No request failed"),
    html("p", {}, "Requests: ", ending("failed"), ", ", ending("refused"), ", ", ending("cancelled"), "."),
    isEngaged && html("p", {}, "The capable model serves all that may leave the local one."),
    servers?.map(server) ?? html("p", { class: "muted" }, "An admin key shows the servers and the kill switch."),
  ];
}

function server({ target, host, state, failing }) {
  const [tone, words] = SERVER_STATES[state];
  const causes = Object.entries(failing).map(([purpose, cause]) => `${purpose}: ${cause}`);
  return html("div", {}, dot(tone, html("code", {}, target)), ` ${words}`, causes.length > 0 && ` (${causes.join("; ")})`, muted(` ${host}`));
}

function showAdmin({ is_admin: isAdmin, kill_switch: isEngaged }) {
  byId("admin").hidden = !isAdmin;
  const toggle = fill("kill-switch", `${isEngaged ? "Release" : "Engage"} the kill switch`);
  toggle.onclick = () => act("PUT", "kill-switch", { engaged: !isEngaged }, switchResult);
}

const switchResult = ({ engaged, warning }) => warning ?? `The kill switch is ${engaged ? "engaged" : "released"}.`;

const reloadResult = ({ needs_restart: keys }) =>
  keys.length ? `Reloaded, but these need a restart: ${keys.join(", ")}.` : "Reloaded.";

async function act(method, path, body, result) {
  fill("acted", "Working…");
  try {
    fill("acted", result(await (await send(method, path, body)).json()));
  } catch (error) {
    fill("acted", html("span", { class: "loss" }, prose(error.message)));
  }
  load();
}
