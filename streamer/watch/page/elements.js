// Building elements and formatting values. Text only ever enters the page as text nodes, never as markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const digits = (count) => orDash(new Intl.NumberFormat("en", { maximumSignificantDigits: count }).format);
const precise = digits(7);
const rough = digits(3);
const tenths = orDash((value) => value.toFixed(1));
const percent = orDash((value) => `${rough(value * 100)}%`);

// Times are milliseconds, and always shown in UTC like the records.
const iso = (time) => new Date(time).toISOString();
const day = (time) => iso(time).slice(0, 10);
const clock = (time) => iso(time).slice(11, 19);

// The end of a bar. One that ends at midnight covers the day before. A daily price ends one default bar after midnight.
function moment(time) {
  if (clock(time) === "00:00:00") return `${day(time - 1000)} 24:00`;
  return clock(time) === "00:00:10" ? day(time) : `${day(time)} ${clock(time)}`;
}

// Tables arrive as columns.
function rowsOf(columns) {
  const names = Object.keys(columns ?? {});
  return (columns?.[names[0]] ?? []).map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

// The stretches of consecutive rows that share a key.
function runsOf(rows, keyOf) {
  const runs = [];
  rows.forEach((row, index) => {
    if (runs.length && runs.at(-1).key === keyOf(row)) runs.at(-1).last = index;
    else runs.push({ key: keyOf(row), first: index, last: index });
  });
  return runs;
}
