// The ranking, the list of alerts and the choice of a stream. A report carries its data; the live page asks for it.

const REPORT = JSON.parse(byId("report").textContent);
const ROW_HEIGHT = 48;
const shown = { streams: [], alerts: [], name: null, tables: null, focus: {}, pressed: false };

const replace = (id, ...children) => byId(id).replaceChildren(...children.flat(Infinity).filter(Boolean));

async function ask(path) {
  const answer = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(10_000) });
  return answer.json();
}

function drawHeader({ title, status, problem, alert_count }) {
  const states = Object.entries(Object.groupBy(shown.streams, (stream) => stream.state)).sort();
  document.title = title ? `regimed · ${title}` : "regimed";
  replace("title", title);
  replace("states", states.map(([state, all]) => html("span", { class: `pill ${state}` }, `${precise(all.length)} ${state}`)));
  replace("status", status ?? html("span", { class: `pill ${problem ? "failing" : "healthy"}` }, problem ?? "live"));
  replace("ranked-by", REPORT ? "Peak score" : "Score");
  replace("alert-count", alert_count > shown.alerts.length ? `last ${shown.alerts.length} of ${precise(alert_count)}` : "UTC");
}

const alertCount = (count) => html("small", { class: "count" }, count > 0 && `${precise(count)} alert${count > 1 ? "s" : ""}`);

function meter({ score, threshold }) {
  const share = Math.min(1, (score ?? 0) / threshold || 0);
  return html("span", { class: `meter ${share >= 1 ? "major" : share > 0.7 ? "minor" : ""}`, style: `--share: ${share * 100}%` });
}

function rankingRow(stream, place) {
  const watching = stream.state === "watching";
  const note = [!watching && stream.state, stream.regime_label].filter(Boolean).join(" · ");
  return html("button", {
    class: stream.stream === shown.name ? "row chosen" : "row",
    style: `top: ${place * ROW_HEIGHT}px`,
    title: `${stream.stream}\n${note}`,
    onclick: () => choose(stream.stream),
  },
    html("b", {}, stream.stream),
    html("span", { class: "score" }, tenths(stream.score)),
    html("small", { class: watching ? "" : stream.state }, note),
    REPORT ? alertCount(stream.alerts) : meter(stream));
}

// Only the rows in view exist, so thousands of streams cost no more than twenty.
function drawRanking() {
  const wanted = byId("search").value.toLowerCase();
  const streams = shown.streams.filter((stream) => stream.stream.toLowerCase().includes(wanted));
  byId("rows").style.height = `${streams.length * ROW_HEIGHT}px`;
  const first = Math.floor(byId("ranking").scrollTop / ROW_HEIGHT);
  const visible = streams.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT));
  replace("rows", visible.map((stream, index) => rankingRow(stream, first + index)));
}

function drawStream() {
  if (!shown.tables?.score.length) return replace("stream", html("p", { class: "empty" }, "No bars to show."));
  replace("stream", streamView(shown.name, shown.tables, byId("stream").clientWidth - 40, shown.focus, focusOn));
}

// An alert in a report is shown among the bars around it.
function focusOn(focus) {
  const bars = shown.tables.scores;
  if (REPORT && focus.alert && !focus.range) {
    const index = bars.findIndex((bar) => bar.time >= focus.alert.time);
    focus.range = [bars[Math.max(0, index - 200)].time, bars[Math.min(bars.length - 1, index + 100)].time];
    byId("stream").scrollTop = 0;
  }
  shown.focus = focus;
  drawStream();
}

async function load(name) {
  const details = REPORT?.details ?? (await ask(`stream?name=${encodeURIComponent(name)}`));
  const own = (table) => {
    const { stream, ...columns } = table.find((each) => each.stream === name) ?? {};
    return rowsOf(columns).map((row) => ({ ...row, stream }));
  };
  if (name === shown.name) shown.tables = Object.fromEntries(Object.entries(details).map(([kind, table]) => [kind, own(table)]));
}

async function choose(name, alert) {
  history.replaceState(null, "", `#${new URLSearchParams({ stream: name })}`);
  shown.name = name;
  drawRanking();
  await load(name);
  if (name === shown.name) focusOn({ alert });
}

// Rows keep their places under the pointer, so that a click lands on the stream that it was aimed at.
function inShownOrder(streams) {
  const places = new Map(shown.streams.map(({ stream }, place) => [stream, place]));
  return streams.sort((a, b) => (places.get(a.stream) ?? places.size) - (places.get(b.stream) ?? places.size));
}

// Until a stream is chosen, the page follows the latest alert.
async function draw(overview) {
  shown.streams = byId("rows").matches(":hover") ? inShownOrder(rowsOf(overview.streams)) : rowsOf(overview.streams);
  shown.alerts = rowsOf(overview.alerts);
  const chosen = new URLSearchParams(location.hash.slice(1)).get("stream");
  const name = chosen ?? shown.alerts[0]?.stream ?? shown.name ?? shown.streams[0]?.stream ?? null;
  if (name !== shown.name) Object.assign(shown, { name, focus: {} });
  if (name !== null) await load(name);
  if (shown.pressed) return; // a redraw would take the element from under a click or a drag
  drawHeader(overview);
  drawRanking();
  const cards = shown.alerts.map((alert) => alertCard(alert, () => choose(alert.stream, REPORT ? alert : undefined)));
  replace("feed", cards.length ? cards : html("p", { class: "empty" }, "No alerts."));
  drawStream();
}

async function follow() {
  try {
    if (!document.hidden) await draw(await ask("overview"));
  } catch (error) {
    replace("status", html("span", { class: "pill failing" }, "no answer from regimed: this page is out of date"));
    console.warn(error);
  }
  setTimeout(follow, 500 + shown.streams.length / 2);
}

byId("search").oninput = byId("ranking").onscroll = drawRanking;
onresize = () => shown.tables && (drawRanking(), drawStream());
onpointerdown = (event) => void (shown.pressed = event.button === 0);
onpointerup = onpointercancel = onpointermove = (event) => void (shown.pressed &&= event.buttons > 0);
if (REPORT) draw(REPORT.overview);
else follow();
