// Is quality holding?

const WITHOUT_ACCOUNT = {
  active: "has no `max_loss`, so nothing bounds its wrong answers.",
  shadow: "is in shadow mode, and has no `max_loss` to measure against.",
  off: "is off, so the capable model serves it.",
  passthrough: "has one model and no gate.",
};

function quality(losses, routes, feedback, outside) {
  const accounts = Object.entries(losses);
  const others = routes.filter(({ id }) => !Object.hasOwn(losses, id));
  const uncovered = Object.values(outside).reduce((sum, count) => sum + count, 0);
  const unbounded = others.filter(({ mode }) => mode === "active");
  const named = accounts.length || unbounded.length ? unbounded : others;
  return [
    qualityHeadline(Object.values(losses), unbounded),
    accounts.map(account),
    named.map(({ id, mode }) => html("p", {}, html("code", {}, id), " ", prose(WITHOUT_ACCOUNT[mode]))),
    uncovered > 0 &&
      html("p", { class: "muted" }, `No bound covers ${counted(uncovered, "request")} whose tier was chosen or forced.`),
    feedback.good + feedback.bad > 0 &&
      html("p", { class: "muted" }, `Feedback: ${whole(feedback.good)} good, ${whole(feedback.bad)} bad.`),
    accounts.length > 0 &&
      html("small", { class: "muted" }, accounts[0][1].meaning, " An account counts from its start, whatever the period."),
  ];
}

// The worst news of any route. A shadow route's account counts only where no route is active.
function qualityHeadline(accounts, unbounded) {
  const isShadow = !unbounded.length && accounts.every(({ mode }) => mode === "shadow");
  const losses = accounts.filter(({ mode }) => isShadow || mode !== "shadow");
  const has = (state) => losses.some((one) => one.state === state);
  const about = (tone, some) => {
    const share = Math.max(...some.map((one) => one.of_answers.estimate));
    return headline(tone, `About ${fixed(share * 100, 1)}% ${isShadow ? "would be lost" : "lost"}`);
  };
  const over = losses.filter((one) => one.of_answers?.estimate > one.max_loss);
  if (has("closed")) return headline("loss", isShadow ? "The gate would close" : "The gate has closed");
  if (over.length) return about("loss", over);
  if (unbounded.length || !losses.length) return headline("muted", losses.length ? "Partly measured" : "Not measured");
  if (has("learning")) return headline("", "Still learning");
  if (losses.every(hasEstimate)) return about("for", losses);
  return headline("", isShadow ? "It would serve" : "Serving");
}

// A caller is not told it, and it takes an audit.
const hasEstimate = (one) => typeof one.of_answers?.estimate === "number";

function account([route, figures]) {
  const { state, mode, summary, answers, answers_to_start: max, max_loss: limit } = figures;
  const isLearning = state === "learning";
  const namesLimit = !isLearning && typeof figures.of_served?.estimate === "number";
  return html(
    "p",
    {},
    dot({ serving: "local", closed: "broken" }[state] ?? "", html("code", {}, route)),
    [mode === "shadow" ? " (shadow) " : " ", prose(summary), "."],
    !namesLimit && muted(` The limit is ${Number((limit * 100).toPrecision(4))}%.`),
    isLearning && max && html("progress", { value: answers, max, "aria-label": "Learning" }),
    namesLimit && html("meter", { value: figures.of_answers.estimate, max: limit, "aria-label": "Loss against its limit" }),
  );
}
