// Values over time, as SVG.

const SVG = "http://www.w3.org/2000/svg";
const HEIGHT_PX = 190;
const MARGIN_PX = { top: 10, right: 8, bottom: 24 };
const DIGIT_PX = 6.6;
const LABEL_DIGITS_MAX = 8;
const MS_PER_DAY = 86_400_000;

/** Plain decimals, as prices are tiny and an exponent is easy to misread. */
export const figure = (value, digits = 4) =>
  Number(value).toLocaleString("en", { maximumSignificantDigits: digits });

/** For an axis: 1.25M, or an exponent past trillions and for what is tiny. */
function tickLabels(ticks) {
  const size = Math.max(...ticks.map(Math.abs));
  const notation =
    size >= 1e15 || size < 1e-6 ? "scientific" : size >= 1e5 ? "compact" : "standard";
  for (let digits = 3; ; digits++) {
    const options = { notation, maximumSignificantDigits: digits };
    const labels = ticks.map((tick) => (tick ? tick.toLocaleString("en", options) : "0"));
    if (new Set(labels).size === labels.length || digits === LABEL_DIGITS_MAX) return labels;
  }
}

function draw(parent, tag, attributes, text = "") {
  const node = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

/** About four round values that enclose the range. */
function roundTicks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
}

function timeLabel(ms, spanMs) {
  const day = { month: "short", day: "numeric" };
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const second = spanMs < 300_000 ? "2-digit" : undefined;
  const parts = spanMs > 3 * MS_PER_DAY ? day : second ? { ...time, second } : { ...day, ...time };
  return new Date(ms).toLocaleString("en", parts);
}

/** `series` are `{ tone, points: [[ms, value]] }`. Running totals are steps; the rest are dots. */
export function plot({ title, series, totals }, widthPx) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", title);
  const points = series.flatMap((one) => one.points);
  const range = (values) => [Math.min(...values), Math.max(...values)];
  const [start, end] = range(points.map(([ms]) => ms));
  const ticks = roundTicks(...range(points.map(([, value]) => value)));
  const labels = tickLabels(ticks);
  const left = 16 + DIGIT_PX * Math.max(...labels.map((label) => label.length));
  const [right, bottom] = [widthPx - MARGIN_PX.right, HEIGHT_PX - MARGIN_PX.bottom];
  const x = (ms) => left + (right - left) * (end > start ? (ms - start) / (end - start) : 0.5);
  const y = (value) =>
    bottom - ((bottom - MARGIN_PX.top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);

  ticks.forEach((tick, i) => {
    draw(svg, "line", { x1: left, x2: right, y1: y(tick), y2: y(tick) });
    draw(svg, "text", { x: left - 12, y: y(tick) + 4, "text-anchor": "end" }, labels[i]);
  });
  const marks = { start, end, ...(widthPx > 600 && { middle: (start + end) / 2 }) };
  for (const [anchor, ms] of Object.entries(end > start ? marks : { middle: start })) {
    const place = { x: x(ms), y: HEIGHT_PX - 5, "text-anchor": anchor };
    draw(svg, "text", place, timeLabel(ms, end - start));
  }
  for (const { tone, points } of series) {
    const group = draw(svg, "g", { class: tone });
    const steps = points.map(
      ([ms, value], i) => `${i ? "H" : "M"}${x(ms)}${i ? "V" : ","}${y(value)}`,
    );
    if (totals) draw(group, "path", { d: steps.join("") });
    for (const [ms, value] of totals ? points.slice(-1) : points) {
      const dot = draw(group, "circle", { cx: x(ms), cy: y(value), r: 3.5 });
      draw(dot, "title", {}, `${figure(value, 6)} at ${new Date(ms).toLocaleString()}`);
    }
  }
  return svg;
}
