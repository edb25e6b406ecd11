// Is quality holding?

function quality(losses, routes, feedback, outside) {
  const accounts = Object.entries(losses);
  const unbounded = routes.filter(({ id, mode }) => mode === "active" && !Object.hasOwn(losses, id));
  const uncovered = Object.values(outside).reduce((sum, count) => sum + count, 0);
  return [
    qualityHeadline(Object.values(losses), unbounded),
    accounts.map(account),
    unbounded.map(({ id }) =>
      html("p", {}, html("code", {}, id), prose(" has no `max_loss`, so nothing bounds its wrong answers.")),
    ),
    uncovered > 0 &&
      html("p", { class: "muted" }, `No bound covers ${counted(uncovered, "request")} whose tier was chosen or forced.`),
    feedback.good + feedback.bad > 0 &&
      html("p", { class: "muted" }, `Feedback: ${whole(feedback.good)} good, ${whole(feedback.bad)} bad.`),
    accounts.length > 0 && html("small", { class: "muted" }, accounts[0][1].meaning),
  ];
}

// The worst news of any route.
function qualityHeadline(losses, unbounded) {
  const has = (state) => losses.some((one) => one.state === state);
  if (has("closed")) return headline("loss", "The gate has closed");
  if (unbounded.length || !losses.length) return headline("muted", losses.length ? "Partly measured" : "Not measured");
  if (has("learning")) return headline("", "Still learning");
  const shares = losses.map((one) => one.of_answers?.estimate ?? null);
  if (shares.includes(null)) return headline("", "Serving");
  const isOver = losses.some((one) => one.of_answers.estimate > one.max_loss);
  return headline(isOver ? "loss" : "for", `About ${fixed(Math.max(...shares) * 100, 1)}% lost`);
}

function account([route, { state, summary, answers, answers_to_start: max, max_loss: limit, of_answers: loss }]) {
  const isLearning = state === "learning";
  return html(
    "p",
    {},
    dot({ serving: "local", closed: "broken" }[state] ?? "", html("code", {}, route)),
    [" ", prose(summary)],
    !loss?.upper && muted(`. The limit is ${Number((limit * 100).toPrecision(4))}%.`),
    isLearning && max && html("progress", { value: answers, max, "aria-label": "Learning" }),
    !isLearning && loss?.upper && html("meter", { value: loss.estimate, max: limit, "aria-label": "Loss against its limit" }),
  );
}
