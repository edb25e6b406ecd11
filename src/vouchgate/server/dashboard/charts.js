const LOCAL_REASONS = ["verified", "checked", "reviewed", "tool_call", "trusted", "kept_local", "over_budget"];

const legend = (...entries) => html("p", { class: "legend" }, entries);

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

const rule = (x1, x2, y, style = "") => svg("line", { x1, x2, y1: y, y2: y, class: style });

// One bar: `local` stands on the floor, and `capable` on top of it.
function stack(x, width, floor, local, capable) {
  const seen = (height) => (height ? Math.max(height, 1) : 0);
  const [lower, upper] = [seen(local), seen(capable)];
  return [
    svg("rect", { class: "local", x, width, y: floor - lower, height: lower }),
    svg("rect", { class: "capable", x, width, y: floor - lower - upper, height: upper }),
  ];
}

// [time, running total] at each period's start and end. Null if any period is unknown.
function runningTotal(periods, step, field) {
  if (periods.some((period) => period[field] === null)) return null;
  let total = 0;
  return periods.flatMap((period) => {
    const start = Date.parse(period.start);
    return [[start, total], [start + step, (total += period[field])]];
  });
}

function roundTicks(low, high) {
  const rough = (high - low || 0.01) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  const places = step >= 1 ? 0 : Math.max(2, -Math.floor(Math.log10(step)));
  return Array.from({ length: count }, (_, n) => {
    const value = (first + n) * step;
    return { value, text: `${value < 0 ? "−" : ""}$${fixed(Math.abs(value), places)}` };
  });
}

function savingLines(lines, x, left, width, height) {
  const totals = lines.flatMap(({ points }) => points.map(([, total]) => total));
  const ticks = roundTicks(Math.min(...totals), Math.max(...totals));
  const [low, high] = [ticks[0].value, ticks.at(-1).value];
  const y = (value) => 6 + ((high - value) / (high - low)) * (height - 6);
  return [
    ticks.map(({ value, text }) => [
      rule(left, width, y(value), value ? "" : "zero"),
      label(left - 8, y(value) + 4, "end", text),
    ]),
    lines.map(({ points, style }) =>
      svg("polyline", { class: style, points: points.map(([t, v]) => `${x(t)},${y(v)}`).join(" ") }),
    ),
  ];
}

function timeline(stats, width) {
  const { periods } = stats;
  const step = stats.period_seconds * 1000;
  const [first, last] = [Date.parse(periods[0].start), Date.parse(periods.at(-1).start) + step];
  const [left, plot, floor] = [66, 150, 214];
  const x = (time) => left + ((time - first) / (last - first)) * (width - left);
  const saved = stats.unpriced_requests < stats.requests ? "saved_on_priced_usd" : "saved_usd";
  const lines = [
    { field: saved, style: "", name: "running total" },
    { field: "projected_saved_usd", style: "dashed", name: "shadow routes alone, if active" },
  ]
    .filter(({ style }) => !style || stats.shadow?.decided)
    .map((line) => ({ ...line, points: runningTotal(periods, step, line.field) }))
    .filter(({ points }) => points);
  const most = Math.max(1, ...periods.map((period) => period.local + period.capable));
  const clock = step < 60_000 ? [SECOND] : last - first < 2 * 86_400_000 ? [DAY, MINUTE] : [DAY];
  const slot = x(first + step) - left;
  const bars = periods.map(({ start, local, capable, saved_usd }) => {
    const [from, scale] = [x(Date.parse(start)), 44 / most];
    const counts = `${whole(local)} local, ${whole(capable)} capable`;
    return svg(
      "g",
      {},
      svg("title", {}, `${when(start, DAY, SECOND)}: ${counts}, saving ${dollars(saved_usd)}`),
      svg("rect", { x: from, width: slot, y: 0, height: floor }),
      stack(from + slot * 0.1, slot * 0.8, floor, local * scale, capable * scale),
    );
  });
  const name = `Requests over time. Estimated net saving: ${dollars(stats[saved])}`;
  return [
    svg(
      "svg",
      { height: floor + 18, role: "img", "aria-label": name },
      lines.length
        ? savingLines(lines, x, left, width, plot)
        : label(width / 2, plot / 2, "middle", "Unknown, because a price is missing"),
      bars,
      label(left - 8, floor - 14, "end", "requests,"),
      label(left - 8, floor, "end", `≤ ${whole(most)}`),
      label(left, floor + 15, "start", when(first, ...clock)),
      label(width, floor + 15, "end", when(last, ...clock)),
    ),
    legend(
      dot("local", "local"),
      dot("capable", "capable"),
      lines.filter(({ style }) => style).map(({ name }) => dot("dashed", name)),
    ),
  ];
}

function reasonBars(counts, meanings, group) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const most = Math.max(...Object.values(counts));
  return Object.entries(counts).map(([reason, count]) => {
    const bar = html("div", { class: `bar ${LOCAL_REASONS.includes(reason) ? "local" : "capable"}` });
    bar.style.width = `${(count / most) * 100}%`;
    const share = html("span", { class: "muted" }, percent(count / total));
    const parts = [html("code", {}, reason), bar, html("span", {}, whole(count)), share];
    const attributes = { id: `${group}-${reason}`, class: "reason", title: meanings[reason] };
    return button(attributes, () => narrowList({ reason, outcome: "" }), parts);
  });
}

function histogram({ route, mode, branch, threshold, accepted, rejected }) {
  const floor = 84;
  const counts = accepted.map((count, bin) => count + rejected[bin]);
  const total = counts.reduce((sum, count) => sum + count);
  const [scale, slot] = [(floor - 18) / Math.max(...counts), 100 / counts.length];
  const bars = counts.map((_, bin) => {
    const range = `${fixed((bin * slot) / 100, 2)} to ${fixed(((bin + 1) * slot) / 100, 2)}`;
    return svg(
      "g",
      {},
      svg("title", {}, `${range}: ${accepted[bin]} accepted, ${rejected[bin]} escalated`),
      stack(`${bin * slot + 0.3}%`, `${slot - 0.6}%`, floor, accepted[bin] * scale, rejected[bin] * scale),
    );
  });
  const at = `${threshold * 100}%`;
  const anchor = threshold < 0.2 ? "start" : threshold > 0.8 ? "end" : "middle";
  const name = `${whole(total)} scores of ${branch}${threshold === null ? "" : `, against the threshold ${threshold}`}`;
  const source = ` ${route}${mode === "shadow" ? " (shadow)" : ""}, ${whole(total)} scored`;
  return html(
    "figure",
    {},
    html("figcaption", {}, html("code", {}, branch), html("span", { class: "muted" }, source)),
    svg(
      "svg",
      { height: floor + 16, role: "img", "aria-label": name },
      bars,
      rule(0, "100%", floor, "zero"),
      threshold !== null && [
        svg("line", { class: "threshold", x1: at, x2: at, y1: 16, y2: floor }),
        label(at, 12, anchor, `threshold ${Number(threshold.toPrecision(4))}`),
      ],
      label(0, floor + 13, "start", "0"),
      label("100%", floor + 13, "end", "1"),
    ),
  );
}

function scoreCharts(scores) {
  if (!scores.length) return html("p", { class: "muted" }, "No attempt has had a score.");
  return [
    html("div", { class: "charts" }, scores.map(histogram)),
    legend(
      dot("local", "accepted"),
      dot("capable", "escalated"),
      "A score is the judge's opinion, not a probability. Other evidence can accept a low one.",
    ),
  ];
}
