// One SVG line chart. Rows are evenly spaced along x, so nights and weekends take no room.

const MARGIN = { left: 8, right: 76, top: 22, bottom: 22 };

function roundTicks(low, high, count) {
  const least = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function extent(values, ceiling) {
  const low = Math.min(...values);
  const high = Math.min(Math.max(...values), ceiling);
  const room = (high - low) * 0.06 || Math.abs(high) * 0.01 || 1;
  return [low - room, high + room];
}

// Round lengths of time, shortest first. `floor` is the same for all times within one.
const PERIODS = [
  ...[1, 5, 15, 30].map((seconds) => fixedPeriod(seconds, 11, 19)),
  ...[1, 2, 5, 15, 30, 60, 120, 240, 720].map((minutes) => fixedPeriod(60 * minutes, 11, 16)),
  ...[1, 2, 7, 14].map((days) => fixedPeriod(86_400 * days, 0, 10)),
  ...[1, 3, 6].map((months) => calendarPeriod(months, 7)),
  ...[1, 2, 5, 10, 50].map((years) => calendarPeriod(12 * years, 4)),
];

function fixedPeriod(seconds, from, to) {
  const floor = (time) => Math.floor(time / (1000 * seconds)) * 1000 * seconds;
  return { floor, name: (time, before) => (day(time) === day(before) ? iso(floor(time)).slice(from, to) : day(time)) };
}

function calendarPeriod(months, to) {
  const floor = (time) => Math.floor((new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth()) / months);
  return { floor, name: (time) => iso(time).slice(0, to) };
}

// At most `count` labels, on the rows where a round period begins.
function timeTicks(rows, count) {
  for (const { floor, name } of PERIODS) {
    const starts = runsOf(rows, (row) => floor(row.time)).slice(1);
    if (starts.length <= count) return starts.map(({ first }) => [first, name(rows[first].time, rows[first - 1].time)]);
  }
  return [];
}

// lines: [{field, name, style}]. band: {low, high, name, style}, two fields to fill between.
// behind(frame) draws under the lines. onZoom(from, to) hears of a drag. label(row) names rows that are not times.
function chart({ title, rows, lines, band, width, height, format = precise, ceiling = Infinity, behind, onZoom, label }) {
  const fields = [...lines.map((line) => line.field), ...(band ? [band.low, band.high] : [])];
  const values = rows.flatMap((row) => fields.map((field) => row[field])).filter((value) => value != null);
  if (!values.length) return null;

  const [low, high] = extent(values, ceiling);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const step = (right - left) / rows.length;
  const x = (index) => left + (index + 0.5) * step;
  const y = (value) => bottom - ((Math.min(value, high) - low) / (high - low)) * (bottom - top);
  const indexAt = (event) => Math.max(0, Math.min(rows.length - 1, Math.floor((event.offsetX - left) / step)));

  const stretches = (field) => runsOf(rows, (row) => row[field] != null).filter((run) => run.key);
  const points = (field, { first, last }) =>
    rows.slice(first, last + 1).map((row, index) => `${x(first + index).toFixed(1)},${y(row[field]).toFixed(1)}`);
  // "h0" gives a lone point a length, so that its round cap shows.
  const stroke = (field) => stretches(field).map((run) => `M${points(field, run).join("L")}h0`).join("");
  const area = () =>
    stretches(band.low).map((run) => `M${[...points(band.high, run), ...points(band.low, run).reverse()].join("L")}Z`).join("");

  let free = 0; // a label that would touch the last one, or leave the chart, is left out
  const ticks = label ? rows.map((row, index) => [index, label(row)]) : timeTicks(rows, (right - left) / 70);
  const fits = ([index, text]) => x(index) - 3.5 * text.length >= free && (free = x(index) + 3.5 * text.length + 12);
  const axes = [
    roundTicks(low, high, height / 30).map((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: right + 6, y: y(value) + 4 }, format(value)),
    ]),
    ticks.filter(fits).map(([index, text]) => svg("text", { class: "tick", x: x(index), y: height - 6 }, text)),
  ];

  const legend = html("span", { class: "legend" });
  const entry = ({ style, name, field }, row) =>
    html("span", {}, html("i", { class: style }), `${name} `, row && field && html("b", {}, format(row[field])));
  const read = (row, where = "") => legend.replaceChildren(where, ...lines.concat(band ?? []).map((each) => entry(each, row)));
  const resting = () => read(label ? null : rows.at(-1));
  resting();

  const cursor = svg("rect", { class: "cursor", y: top, height: bottom - top, width: 0 });
  let dragged = null;
  function point(event) {
    const index = indexAt(event);
    fill(cursor, { x: x(Math.min(index, dragged ?? index)), width: Math.abs(index - (dragged ?? index)) * step + 1 }, []);
    read(rows[index], label?.(rows[index]) ?? [rows[index].regime_label, moment(rows[index].time)].filter(Boolean).join(" · "));
  }
  const pointer = {
    onpointermove: point,
    onpointerenter: point, // also when the live page draws a new chart under a pointer that is at rest
    onpointerleave() {
      dragged = null;
      cursor.setAttribute("width", 0);
      resting();
    },
    onpointerdown: (event) => void (dragged = onZoom ? indexAt(event) : null),
    onpointerup(event) {
      const [first, last] = [dragged ?? indexAt(event), indexAt(event)].sort((a, b) => a - b);
      dragged = null;
      if (last - first > 4) onZoom(rows[first].time, rows[last].time);
    },
  };

  return html("figure", { style: `width: ${width}px` },
    html("figcaption", {}, html("h3", {}, title), legend),
    svg("svg", { width, height, role: "img", "aria-label": title, ...pointer },
      behind?.({ x, step, top, bottom }),
      axes,
      band && svg("path", { class: band.style, d: area() }),
      lines.map((line) => svg("path", { class: `line ${line.style}`, d: stroke(line.field) })),
      cursor));
}
