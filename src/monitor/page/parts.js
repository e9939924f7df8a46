// What both services' pages are made of. Data goes into text nodes, never into markup.
import { figure, plot } from "./plot.js";

const TIME_UNITS = [
  ["d", 172_800, 86_400],
  ["h", 7200, 3600],
  ["min", 120, 60],
  ["s", 0, 1],
];
const CARD_PADDING_PX = 34;

/** `name` is a tag, with any classes after dots. Children that are falsy are left out. */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.className = classes.join(" ");
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** What is in view is kept after the # of the address, so it can be bookmarked and passed on. */
export const view = () => new URLSearchParams(location.hash.slice(1));

export function addressWith(changes) {
  const next = view();
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return `#${next}`;
}

export const viewLink = (name, changes, ...children) =>
  withAttributes(element(name, ...children), { href: addressWith(changes) });

export const chip = (isChosen, changes, ...children) =>
  withAttributes(viewLink("a.chip", changes, ...children), { "aria-current": isChosen });

export const coins = (page, wei) => `${figure(Number(wei) / 1e18)} ${page.coin}`;
export const whole = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const dotted = (...parts) =>
  parts.filter(Boolean).flatMap((part, i) => (i ? [" · ", part] : [part]));

export function span(ms) {
  const seconds = Math.max(ms, 0) / 1000;
  const [unit, , size] = TIME_UNITS.find(([, from]) => seconds >= from);
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const clockText = (ms) => `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** Such as "3 h ago" or "in 5 min", with the clock's time as its title. */
export function moment(page, ms) {
  const text = ms > page.nowMs ? `in ${span(ms - page.nowMs)}` : `${span(page.nowMs - ms)} ago`;
  return withAttributes(element("time", text), { title: clockText(ms) });
}

/** A link to the chain's explorer. Where it has none, the whole value is there to be copied. */
export function explored(page, kind, value, text = value) {
  if (!/^https?:\/\//.test(page.explorer ?? "")) {
    return withAttributes(element(text === value ? "code" : "code.cut", value), { title: value });
  }
  return withAttributes(element("a.out", element("code", text)), {
    href: `${page.explorer}/${kind}/${encodeURIComponent(value)}`,
    target: "_blank",
    rel: "noreferrer",
  });
}

export const short = (hash) => `${hash.slice(0, 10)}…`;
/** Keys may differ only at their end. */
export const withShortHex = (text) =>
  text.replaceAll(/0x[\da-f]{40,}(:[\da-f]+)?/gi, (hex) => `${hex.slice(0, 8)}…${hex.slice(-4)}`);
export const transactionLink = (page, hash) => explored(page, "tx", hash, short(hash));

export const note = (...children) => element("p.note", ...children);
export const tag = (text, tone = "plain") => element(`span.tag.${tone}`, text);
export const tile = (label, value, ...detail) =>
  element("div", element("small", label), element("b", value), element("small", ...detail));
export const row = (title, badge, ...details) =>
  element("div.row", element("div.head", element("b", title), badge), ...details);
export const card = (id, title, tools, ...children) =>
  withAttributes(
    element("section", element("div.head", element("h2", title), tools), ...children),
    { id },
  );

/** For a list that is newest first, whose oldest row in view has the number `oldest`. */
export function olderLinks({ hasOlder }, oldest) {
  const isPaged = view().has("before");
  return (
    (hasOlder || isPaged) &&
    element(
      "nav.pager",
      isPaged && viewLink("a.chip", { before: null }, "Newest"),
      hasOlder && viewLink("a.chip", { before: oldest }, "Older"),
    )
  );
}

export function plotCard(chart) {
  const legend = chart.series
    .filter(({ name }) => name)
    .map(({ name, tone }) => element(`span.dot.${tone}`, name));
  const widthPx = document.querySelector("main").clientWidth - CARD_PADDING_PX;
  return element(
    "section",
    element("div.head", element("h2", chart.title), element("div.legend", legend)),
    plot(chart, widthPx),
  );
}
