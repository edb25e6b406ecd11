// What did it save?

// A request with no price is left out of a sum, which then says so.
function known(figures, name) {
  const [all, part] = [figures[`${name}_usd`], figures[`${name}_on_priced_usd`]];
  return all === null && part ? `at least ${dollars(part)}` : dollars(all);
}

function knownSaving({ requests, unpriced_requests: unpriced, saved_usd, saved_on_priced_usd }) {
  if (!unpriced || unpriced === requests) return saving(saved_usd);
  const coverage = html("small", {}, `on ${whole(requests - unpriced)} of ${whole(requests)} requests`);
  return html("span", {}, saving(saved_on_priced_usd), " ", coverage);
}

function savings(stats, isRecorded) {
  if (!isRecorded) return [headline("muted", "Not recorded"), stats.caps.map(cap)];
  const cost = (name, amount) => amount > 0 && `${name} ${dollars(amount)}`;
  const overheads = [
    cost("verifiers", stats.verifiers_usd),
    cost("audits", stats.audits_usd),
    cost("wasted attempts", stats.wasted_attempts_usd),
  ].filter(Boolean);
  const [spent, baseline] = [known(stats, "spent"), known(stats, "baseline")];
  const sums = [
    spent !== "unknown" && `Spent ${spent}. `,
    baseline === "unknown"
      ? "The capable model had no price for these requests."
      : `Without the gate, the estimate is ${baseline}.`,
  ];
  return [
    headline("", knownSaving(stats)),
    html("p", {}, sums),
    overheads.length > 0 && html("p", { class: "muted" }, `That is net of ${overheads.join(", ")}.`),
    stats.caps.map(cap),
  ];
}

function cap({ owner, usd, per, spent_usd: spent, resets }) {
  const meter = { value: spent, max: usd, low: 0.8 * usd, high: 0.999 * usd, optimum: 0, "aria-label": owner };
  return html(
    "p",
    { class: "cap" },
    html("code", {}, owner),
    ` ${dollars(spent)} of ${dollars(usd)} a ${per}`,
    muted(`, until ${when(resets, DAY, MINUTE)}`),
    spent !== null && html("meter", meter),
  );
}

function tiles(stats) {
  const { latency, shadow, saved_seconds: saved } = stats;
  const tile = (title, figure, detail) =>
    html("div", { class: "card" }, title, headline("", figure), html("small", { class: "muted" }, detail));
  const net = saved && `; in all, an est. ${duration(Math.abs(saved))} ${saved > 0 ? "saved" : "lost"}`;
  return [
    tile(
      "Served locally",
      percent(stats.local_share),
      `${whole(stats.local)} of ${whole(stats.local + stats.capable)} requests`,
    ),
    tile(
      "Median latency",
      duration(latency.all.p50_seconds),
      `local ${duration(latency.local.p50_seconds)}; capable ${duration(latency.capable.p50_seconds)}`,
    ),
    tile("Waiting for the gate", duration(stats.waited_seconds), ["before escalations", net || ""]),
    shadow?.decided > 0 &&
      tile(
        "Estimated saving if active",
        knownSaving({
          requests: shadow.decided,
          unpriced_requests: shadow.unpriced_requests,
          saved_usd: shadow.projected_saved_usd,
          saved_on_priced_usd: shadow.projected_saved_on_priced_usd,
        }),
        `${percent(shadow.local_share)} of ${whole(shadow.decided)} shadow decisions local`,
      ),
  ];
}

function breakdown([title, style, name], items, more = []) {
  const columns = [
    [title, style, (one) => [name(one), onPhones(counted(one.requests, "request"))]],
    ["Requests", "wide number", (one) => whole(one.requests)],
    ["Local", "wide number", (one) => percent(one.local + one.capable ? one.local / (one.local + one.capable) : null)],
    ...more,
    ["Spent", "number", (one) => known(one, "spent")],
    ["Est. saving", "number", knownSaving],
  ];
  return table(columns, items);
}

// The day that a period such as the last 24 hours has only the end of.
function partDay(since) {
  const start = new Date(since);
  return since && start.getHours() + start.getMinutes() > 0 && start.toDateString();
}

function dayTable(days, part) {
  const name = ({ day }) => {
    const noon = new Date(`${day}T12:00`); // with no zone, so it is the same day wherever it is read
    return [when(noon, { weekday: "short" }, DAY), noon.toDateString() === part && muted(" (part)")];
  };
  return breakdown(["Day", "", name], days.toReversed());
}

function keyTable(keys, requests) {
  const named = Object.entries(keys).map(([name, figures]) => ({ name, ...figures }));
  const rest = named.reduce((left, one) => left - one.requests, requests);
  return [
    named.length > 0 && breakdown(["Key", "prose", (one) => one.name], named),
    rest > 0 && html("p", { class: "muted" }, prose(`${counted(rest, "request")} had no key of \`[keys.NAME]\`.`)),
  ];
}

const routeTable = (routes) =>
  breakdown(["Route", "prose", (one) => [one.route, muted(` ${one.mode}`)]], routes, [
    ["Failed", "wide number", (one) => whole(one.outcomes.failed ?? 0)],
    ["p50", "wide number", (one) => duration(one.latency.all.p50_seconds)],
    ["p95", "wide number", (one) => duration(one.latency.all.p95_seconds)],
    ["On verifiers", "wide number", (one) => dollars(one.verifiers_usd)],
    ["On wasted attempts", "wide number", (one) => dollars(one.wasted_attempts_usd)],
    ["On audits", "wide number", (one) => dollars(one.audits_usd)],
  ]);
