// One stream in detail: its last change in words, then its charts.

// Steps of the golden angle, so that no two regimes share a colour and successive ones are far apart.
const hue = (regime) => `oklch(0.68 0.17 ${270 + 137.5 * regime})`;
const KEYED_REGIMES = 8;
const STATES = {
  warming: "Warming up: too few bars to score yet.",
  stale: "No ticks are arriving, so a change would go unseen.",
};

// With hindsight: a regime runs from its alert's onset, under the id and label that it had once it was relearned.
function regimesOf(bars, alerts) {
  const ahead = [...alerts];
  const named = [];
  let later = null;
  for (const bar of bars.toReversed()) {
    let crossed = false;
    while (ahead.at(-1)?.onset > bar.time) crossed = ahead.pop();
    const unsettled = bar.state === "relearning" || bar.time <= ahead.at(-1)?.time;
    if (crossed || !unsettled || later?.regime == null) later = bar;
    named.push(later);
  }
  named.reverse();
  const runs = runsOf(named, (bar) => bar.regime).filter((run) => run.key != null);
  return runs.map((run) => ({ ...run, label: named[run.last].regime_label ?? "", style: `--hue: ${hue(run.key)}` }));
}

// Behind the price: each regime in its own colour, so that a return to a known one is plain to see.
const regimeShades = (regimes) => ({ x, step, top, bottom }) =>
  regimes.map(({ first, last, label, style }) => {
    const [left, width] = [x(first) - step / 2, (last - first + 1) * step];
    return svg("g", { class: "regime", style },
      svg("rect", { x: left, width, y: top - 18, height: bottom - top + 18 }),
      label.length * 7 + 8 < width && svg("text", { x: left + 5, y: top - 5 }, label));
  });

// A regime's label can drift, so each colour is named after its longest stretch. The ids tell like labels apart.
function regimeKey(regimes) {
  const byLength = regimes.toSorted((a, b) => b.last - b.first - (a.last - a.first));
  const known = [...Map.groupBy(byLength, (regime) => regime.key).values()].map(([longest]) => longest).slice(0, KEYED_REGIMES);
  return regimes.length > 2 && html("p", { class: "key" },
    known.toSorted((a, b) => a.key - b.key).map(({ key, label, style }) => html("small", { style }, html("i", {}), `${key}: ${label}`)));
}

// Behind the score: each alert, shaded from the change's onset until it was raised, and a strip for the states.
const alertMarks = (bars, alerts, headlined) => ({ x, step, top, bottom }) => {
  const at = (time) => x(bars.findIndex((bar) => bar.time >= time));
  let labelled = 0;
  const marks = alerts.filter(({ time }) => time >= bars[0].time && time <= bars.at(-1).time).map((alert) => {
    const [onset, raised] = [at(alert.onset), at(alert.time)];
    const fits = raised - labelled > alert.cause.length * 7 + 12;
    labelled = raised;
    return svg("g", { class: `${alert.severity} ${alert.time === headlined.time ? "headlined" : ""}` },
      svg("rect", { class: "span", x: onset, width: raised - onset + 1, y: top, height: bottom - top }),
      svg("path", { class: "mark", d: `M${raised},${top - 3}l-4,-7h8z` }),
      fits && svg("text", { x: raised - 8, y: top - 4, "text-anchor": "end" }, alert.cause));
  });
  const strips = runsOf(bars, (bar) => bar.state).filter((run) => run.key !== "watching").map(({ key, first, last }) => {
    const [left, width] = [x(first) - step / 2, (last - first + 1) * step];
    return svg("rect", { class: `mark ${key}`, x: left, width, y: bottom + 1, height: 2 });
  });
  return [marks, strips];
};

function stateKey(bars) {
  const states = [...new Set(bars.map((bar) => bar.state))].filter((state) => state !== "watching");
  return html("p", { class: "key" }, states.map((state) => html("small", { class: state }, html("i", { class: "strip" }), state)));
}

function alertCard(alert, onclick) {
  return html("button", { class: `alert ${alert.severity}`, onclick },
    html("span", {}, html("b", {}, alert.stream), html("span", { class: "pill" }, alert.cause)),
    html("p", {}, alert.message),
    html("small", {}, `${alert.severity} · ${moment(alert.time)}`));
}

function headline(state, alert) {
  if (STATES[state]) return html("div", { class: `headline ${state}` }, html("p", {}, STATES[state]));
  if (!alert) return html("div", { class: "headline" }, html("p", {}, "No change reported."));
  return html("div", { class: `headline ${alert.severity}` },
    html("p", {}, alert.message),
    html("small", {}, `A ${alert.severity} change in ${alert.cause}, reported ${moment(alert.time)} UTC`));
}

function priceAndScore(bars, alerts, headlined, isChain, shared) {
  const regimes = regimesOf(bars, alerts);
  const limit = Math.max(...bars.map((bar) => bar.threshold ?? 0));
  return [
    html("section", {},
      chart({
        ...shared, rows: bars, height: isChain ? 160 : 240, behind: regimeShades(regimes), format: isChain ? percent : precise,
        title: `${isChain ? "Implied volatility at the money" : "Price"}${regimes.length ? ", shaded by regime" : ""}`,
        lines: [{ field: "price", name: "close", style: "ink" }],
      }),
      regimeKey(regimes)),
    bars.some((bar) => bar.score != null) && html("section", {},
      chart({
        ...shared, title: "Score", rows: bars, height: 170, format: tenths, behind: alertMarks(bars, alerts, headlined),
        ceiling: 2 * limit, // one huge score must not flatten the rest
        lines: [
          { field: "score", name: "score", style: "thin" },
          { field: "score_ema", name: "EMA", style: "accent" },
          { field: "threshold", name: "threshold", style: "limit" },
        ],
      }),
      stateKey(bars)),
  ];
}

function forecastView(bars, forecasts, latest, shared) {
  if (!latest) return null;
  const byTime = new Map(forecasts.map((row) => [row.time, row]));
  const similar = latest.similar_times?.length ? ` Most similar past: ${latest.similar_times.slice(0, 3).map(moment).join(", ")}.` : "";
  return html("section", {},
    chart({
      ...shared, title: `Volatility over ${latest.horizon} bars`, height: 150, format: percent,
      rows: bars[0]?.bars > 1 ? forecasts : bars.map(({ time }) => byTime.get(time) ?? { time }), // in line with the price
      band: { low: "low", high: "high", name: "band", style: "band" },
      lines: [
        { field: "realised", name: `the last ${latest.horizon}:`, style: "ink" },
        { field: "volatility", name: `the next ${latest.horizon}:`, style: "accent" },
      ],
    }),
    html("small", {}, `The band held ${percent(latest.coverage)} of recent outcomes. Skill against an EWMA: ${percent(latest.skill)}.${similar}`));
}

function surfaceView(patches, snapshots, shared) {
  if (!patches.length) return null;
  const twoErrors = (patch, sign) => (patch.slope_error == null ? null : patch.slope + sign * 2 * patch.slope_error);
  const across = {
    rows: patches.map((patch) => ({ ...patch, low: twoErrors(patch, -1), high: twoErrors(patch, 1) })),
    width: shared.width > 700 ? shared.width / 2 - 10 : shared.width, height: 180, label: (patch) => `Δ${rough(patch.delta)}`,
  };
  return [
    html("div", { class: "pair" },
      chart({
        ...across, title: "Smile", format: percent,
        lines: [{ field: "iv", name: "now", style: "ink" }, { field: "forecast", name: "next", style: "accent" }],
      }),
      chart({
        ...across, title: "Persistence of shocks", format: rough,
        band: { low: "low", high: "high", name: "±2 errors", style: "band" },
        lines: [{ field: "slope", name: "slope", style: "accent" }],
      })),
    chart({
      ...shared, title: "Implied volatility less its forecast", rows: snapshots, height: 130, format: percent,
      lines: [{ field: "residual", name: "mean residual", style: "second" }],
    }),
  ];
}

// tables: this stream's rows, by table. focus: {range, alert}, both optional. onFocus hears of a new one.
function streamView(name, tables, width, focus, onFocus) {
  const { range = [-Infinity, Infinity], alert = tables.alerts.at(-1) } = focus;
  const within = (rows) => rows.filter(({ time }) => time >= range[0] && time <= range[1]);
  const [latest] = tables.score;
  const bars = within(tables.scores);
  const shared = { width, onZoom: (...zoomed) => onFocus({ ...focus, range: zoomed }) };
  const thinned = bars[0]?.bars > 1 ? `${bars[0].bars} bars a point · ` : "";
  return [
    html("div", { class: "heading" },
      html("h1", {}, name),
      html("span", { class: `pill ${latest.state}` }, latest.state),
      latest.regime_label && html("span", { class: "pill" }, latest.regime_label),
      latest.resembles && html("span", { class: "pill" }, `resembles ${latest.resembles}`),
      html("small", {}, `${thinned}last bar ${moment(latest.time)} UTC`),
      focus.range && html("button", { onclick: () => onFocus({}) }, "Zoom out")),
    headline(focus.alert ? null : latest.state, alert),
    priceAndScore(bars, tables.alerts, alert, tables.surface.length > 0, shared),
    surfaceView(tables.surface, within(tables.surfaces), shared),
    forecastView(bars, within(tables.forecasts), tables.forecast[0], shared),
    tables.alerts.length > 0 && html("section", {},
      html("h2", {}, `Alerts of ${name}`),
      tables.alerts.toReversed().map((each) => alertCard(each, () => onFocus({ alert: each })))),
  ];
}
