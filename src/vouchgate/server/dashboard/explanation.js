// One decision, in a dialog. The address names it after its #.

let opener = ""; // the id of what had the focus before the dialog

async function openDecision() {
  if (!location.hash || !condition) return byId("dialog").close();
  if (!byId("dialog").open) opener = document.activeElement.id;
  const waiting = fill("explanation", muted("Loading…")).firstChild;
  fill("link-copied");
  byId("dialog").showModal();
  byId("close").focus();
  const content = await linkedDecision(location.hash.slice(1)).catch((error) =>
    error instanceof Refused ? askForKey(error.message) : html("p", { class: "warning" }, prose(error.message)),
  );
  if (waiting.isConnected) fill("explanation", content);
}

// A link in a sentence often takes the next punctuation mark along.
async function linkedDecision(text) {
  const [, id, rest] = text.match(/^([\w-]*)(.*)$/);
  if (!id) throw new Error("This link names no decision.");
  const note = rest && html("p", { class: "warning" }, `The link ends in “${rest}”, which was left out.`);
  return [note, explanation(await getJson(`decisions/${id}`))];
}

function onDialogClosed() {
  if (!condition || byId("dialog").open) return; // the link has to outlast signing in
  history.replaceState(null, "", location.pathname + location.search);
  if (opener) byId(opener)?.focus();
}

function rating(id, given, problem) {
  const rate = (good) => {
    const place = byId("rating"); // by the time of the answer, another decision may be open
    const show = (...state) => place.isConnected && fill("rating", rating(id, ...state));
    send("POST", "feedback", { id, good }).then(
      () => show(good),
      (error) => (error instanceof Refused ? askForKey(error.message) : show(given, error)),
    );
  };
  const choice = (good, name) =>
    button({ id: `rate-${name.toLowerCase()}`, "aria-pressed": given === good }, () => rate(good), name);
  const result = problem ? problem.message : given !== null && `Rated ${given ? "good" : "bad"}.`;
  return ["How was the reply? ", choice(true, "Good"), " ", choice(false, "Bad"), " ", muted(result)];
}

function traceTable(trace) {
  const total = Math.max(...trace.map((one) => one.start_seconds + one.seconds)) || 1;
  const bar = ({ skipped, start_seconds, seconds }) => {
    if (skipped || start_seconds === null) return null;
    const width = Math.max(seconds / total * 100, 1);
    const x = Math.min(start_seconds / total * 100, 100 - width);
    const track = { class: "track", viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": "true" };
    return svg("svg", track, svg("rect", { x, width, height: 10 }));
  };
  const result = ({ skipped, result, supports, model, server }) => [
    skipped
      ? html("span", { class: "muted" }, prose(`skipped: ${skipped}`))
      : html("span", { class: { true: "for", false: "against" }[supports] ?? "" }, prose(result ?? "")),
    model && html("span", { class: "muted" }, ` ${model}${server ? ` at ${server}` : ""}`),
  ];
  const took = (one) => !one.skipped && duration(one.seconds);
  const columns = [
    ["Stage", "", (one) => html("code", {}, one.stage)],
    ["When", "", bar],
    ["Result", "prose", (one) => [result(one), onPhones(took(one))]],
    ["Cost", "wide number", (one) => one.target && dollars(one.cost_usd)],
    ["Took", "wide number", took],
  ];
  return html("div", { id: "trace", class: "scroll" }, table(columns, trace));
}

function explanation(found) {
  const section = (title, present, content) => present ? [html("h3", {}, title), content()] : null;
  const verdict = ({ supports, result }) =>
    html("span", { class: supports === null ? "muted" : supports ? "for" : "against" }, prose(result));
  const tokens = (field) => (call) => `${call.estimated ? "~" : ""}${whole(call[field])}`;
  const evidence = [
    ["Name", "", (piece) => html("code", {}, piece.name)],
    ["Question", "wide prose", (piece) => prose(piece.question)],
    ["Result", "prose", verdict],
  ];
  const calls = [
    ["Purpose", "", (call) => [call.purpose, call.outcome !== "ok" && ` (${call.outcome})`]],
    ["Model", "wide", (call) => call.model],
    ["In", "number", tokens("input_tokens")],
    ["Cached", "wide number", tokens("cache_read_tokens")],
    ["Out", "number", tokens("output_tokens")],
    ["Cost", "number", (call) => dollars(call.cost_usd)],
    ["Took", "wide number", (call) => duration(call.seconds)],
  ];
  const source = `${found.id} to ${found.route}, ${when(found.time, DAY, SECOND)}`;
  return [
    html("h2", {}, prose(found.headline)),
    html("p", { class: "muted" }, `${source}, ${duration(found.seconds)}`),
    html("p", {}, prose(found.why.join(" "))),
    html("p", { id: "rating" }, rating(found.id, found.feedback)),
    found.held_since && html("p", {}, html("a", { href: `#${found.held_since}` }, "Open that escalation")),
    section(`Rule of the ${found.branch} branch`, found.rule, () => html("p", {}, prose(found.rule))),
    section("Evidence", found.evidence.length, () => table(evidence, found.evidence)),
    section("What would have changed it", found.would_change.length, () =>
      html("ul", {}, found.would_change.map((change) => html("li", {}, prose(change)))),
    ),
    section("Timeline", found.trace.length, () => traceTable(found.trace)),
    section("Calls", found.calls.length, () => html("div", { class: "scroll" }, table(calls, found.calls))),
    html("h3", {}, "Cost"),
    html(
      "p",
      {},
      `Spent ${dollars(found.spent_usd)}. Estimated: always-capable ${dollars(found.baseline_usd)}, net saving `,
      saving(found.saved_usd),
      ".",
    ),
    Object.entries({ Task: found.task, Attempt: found.attempt, Answer: found.answer }).map(
      ([title, text]) => section(title, text, () => html("pre", {}, text)),
    ),
  ];
}
