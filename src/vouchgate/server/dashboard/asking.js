// For a new user: a box that asks through a route, and the same request as a command.

function showAsking({ routes, needs_key: needsKey }) {
  const gatedFirst = routes.toSorted((a, b) => (a.mode === "passthrough") - (b.mode === "passthrough"));
  const ids = gatedFirst.map(({ id }) => id);
  draw("ask-route", (names) => names.map((id) => new Option(id, id)), ids);
  draw("command", command, ids.includes(view.route) ? view.route : (ids[0] ?? "ROUTE"), needsKey);
}

const chatRequest = (model, content) => ({ model, messages: [{ role: "user", content }] });

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(route, needsKey) {
  const lines = [
    `curl ${shellWord(new URL("v1/chat/completions", location.href).href)}`,
    "-H 'content-type: application/json'",
    needsKey && "-H 'authorization: Bearer YOUR_KEY'",
    `-d ${shellWord(JSON.stringify(chatRequest(route, "What is the capital of France?")))}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

async function ask(event) {
  event.preventDefault();
  if (byId("send").disabled) return;
  byId("send").disabled = true;
  fill("asked", muted("Waiting for the answer…"));
  try {
    const parts = await answerTo(chatRequest(byId("ask-route").value, byId("question").value));
    if (shown) fill("asked", parts);
  } catch (error) {
    if (error instanceof Refused) return askForKey(error.message);
    fill("asked", html("p", { class: "loss" }, prose(error.message)), error.id && (await decisionOf(error.id)));
  } finally {
    byId("send").disabled = false;
  }
  if (shown) load();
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
