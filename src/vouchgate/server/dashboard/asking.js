// For a new user: a box that asks through a route, and the same request as a command.

const BEST_TO_TRY = ["active", "shadow", "off", "passthrough"];

function showAsking({ routes, needs_key: needsKey }) {
  const sorted = routes.toSorted((a, b) => BEST_TO_TRY.indexOf(a.mode) - BEST_TO_TRY.indexOf(b.mode));
  const named = (name) => routes.find(({ id }) => id === name);
  const [usual, chosen] = [named(view.route) ?? sorted[0], named(byId("ask-route").value)];
  draw("ask-route", (ids) => ids.map((id) => new Option(id, id)), sorted.map(({ id }) => id));
  byId("ask-route").value = (chosen ?? usual)?.id;
  draw("command", command, usual ?? { id: "ROUTE" }, needsKey);
}

function askThroughViewedRoute() {
  if (condition?.routes.some(({ id }) => id === view.route)) byId("ask-route").value = view.route;
}

const chatRequest = (model, content) => ({ model, messages: [{ role: "user", content }] });

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command({ id: route, needs_provider_key: needsOwn }, needsKey) {
  const lines = [
    `curl ${shellWord(`${API}chat/completions`)}`,
    "-H 'content-type: application/json'",
    needsKey && (needsOwn ? "-H 'x-vouchgate-key: YOUR_KEY'" : "-H 'authorization: Bearer YOUR_KEY'"),
    needsOwn && "-H 'authorization: Bearer PROVIDER_KEY'",
    `-d ${shellWord(JSON.stringify(chatRequest(route, "What is the capital of France?")))}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

// A button that is really disabled loses the focus.
async function ask(event) {
  event.preventDefault();
  if (byId("send").ariaDisabled) return;
  byId("send").ariaDisabled = true;
  const waiting = fill("asked", muted("Waiting for the answer…")).firstChild;
  const route = condition.routes.find(({ id }) => id === byId("ask-route").value);
  const parts = await answerTo(chatRequest(route.id, byId("question").value)).catch((error) => failure(error, route));
  byId("send").ariaDisabled = null;
  if (!waiting.isConnected) return; // the key has changed meanwhile
  fill("asked", parts);
  load();
}

async function failure(error, route) {
  if (error instanceof Refused) return askForKey(error.message);
  return [
    html("p", { class: "loss" }, prose(error.message)),
    route.needs_provider_key && html("p", {}, "This route needs your own provider key, which this box does not send."),
    error.id && (await decisionOf(error.id)),
  ];
}

async function answerTo(request) {
  const response = await send("POST", "chat/completions", request);
  const { content, refusal } = (await response.json()).choices[0].message;
  const answer = html("pre", {}, content || refusal || "(no text)");
  return [answer, await decisionOf(response.headers.get("x-vouchgate-id"))];
}

async function decisionOf(id) {
  const found = await getJson(`decisions/${id}`).catch(() => null);
  if (!found) return null;
  const link = html("a", { id: "asked-link", href: `#${id}` }, "See the decision");
  return html("p", {}, dot(found.tier ?? "", prose(found.headline)), " ", muted(prose(found.why.join(" "))), " ", link);
}
