// Shows status.json. Whatever it holds goes into text nodes, never into markup.
import { figure, plot } from "./plot.js";

const REFRESH_MS = 3000;
const TIMEOUT_MS = 10_000;
const VERDICTS = {
  ok: ["good", "Healthy"],
  standby: ["calm", "Standing by"],
  unhealthy: ["bad", "Needs attention"],
};
const OUTCOME_TONES = { success: "good", reverted: "bad" };
const TIME_UNITS = [
  ["d", 172_800, 86_400],
  ["h", 7200, 3600],
  ["min", 120, 60],
  ["s", 0, 1],
];

const main = document.querySelector("main");

/** `name` is a tag, with any classes after dots. Children that are false or null are left out. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  node.append(...children.flat().filter(Boolean));
  return node;
}

const coins = (page, wei) => `${figure(Number(wei) / 1e18)} ${page.coin}`;
const whole = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const short = (hash) => `${hash.slice(0, 10)}…`;
const words = (name) => name.replaceAll("_", " ");

function age(page, sinceMs) {
  const seconds = Math.max(page.nowMs - sinceMs, 0) / 1000;
  const [unit, , size] = TIME_UNITS.find(([, from]) => seconds >= from);
  return `${Math.floor(seconds / size)} ${unit}`;
}

const note = (text) => element("p.note", text);
const tag = (text, tone = "") => element(`span.tag.${tone}`, text);
const tile = (label, value, detail) =>
  element("div", element("small", label), element("b", value), element("small", detail));
const row = (title, badge, ...details) =>
  element(
    "div.row",
    element("div", element("b", title), badge),
    details.map((text) => text && note(text)),
  );
const card = (title, rows, whenEmpty) =>
  element("section", element("h2", title), rows.length > 0 ? rows : note(whenEmpty));
const linesOf = (page, type) => page.stored?.status.filter((line) => line.type === type) ?? [];

function plotCard(chart) {
  const legend = chart.series
    .filter(({ name }) => name)
    .map(({ name, tone }) => element(`span.${tone}`, name));
  const section = element(
    "section.wide",
    element("h2", chart.title),
    element("div.legend", legend),
  );
  const paddingPx = 34;
  section.append(plot(chart, main.clientWidth - paddingPx));
  return section;
}

function identityCard(page) {
  const { deployment, revision, accepted, digest, contracts } = page.latest?.identity ?? {};
  const list = (facts) =>
    element(
      "dl",
      facts
        .filter(([, value]) => value)
        .flatMap(([name, value]) => [element("dt", name), element("dd", value)]),
    );
  const acceptance = accepted ? tag("accepted", "good") : tag("not accepted", "warn");
  const addresses = Object.entries({ ...contracts, "gas wallet": page.wallet });
  const columns = [
    list([
      ["Chain", String(page.chainId)],
      ["Deployment", deployment],
      ["Revision", digest && [`${revision || "none"} `, acceptance]],
      ["Digest", digest && element("code", short(digest))],
    ]),
    list(addresses.map(([name, address]) => [name, address && element("code", address)])),
  ];
  return element("section.wide", element("h2", "Identity"), element("div.columns", columns));
}

function blockTile(page, label) {
  return page.blockMs
    ? tile(label, whole(page.block), `${age(page, page.blockMs)} ago`)
    : tile(label, "none yet");
}

const JOB_TONES = {
  due: "good",
  open: "good",
  "held back": "warn",
  resting: "warn",
  failing: "bad",
};

function actionRow(page, { name, job, state, reason, cost, bounty }) {
  const badge = tag(state ?? "not looked at", JOB_TONES[state]);
  return row(
    job ?? name,
    badge,
    reason,
    cost && `costs ${coins(page, cost)}, pays ${coins(page, bounty)}`,
  );
}

function transactionRows(page) {
  const lines = linesOf(page, "transaction").reverse();
  const attempts = lines.filter(({ state }) => state === "open");
  const open = attempts
    .slice(0, 1)
    .map(({ job, kind, nonce, maxFee, hash }) =>
      row(
        kind === "cancel" ? `cancel of ${job}` : job,
        tag(
          page.latest?.openSinceMs ? `open for ${age(page, page.latest.openSinceMs)}` : "open",
          "calm",
        ),
        `nonce ${nonce} · ${counted(attempts.length, "attempt")} · up to ${figure(maxFee / 1e9)} gwei`,
        hash,
      ),
    );
  const settled = lines
    .filter(({ state }) => state !== "open")
    .slice(0, 3)
    .map(({ job, outcome, block, bounty, hash }) =>
      row(
        job,
        tag(words(outcome), OUTCOME_TONES[outcome] ?? "warn"),
        `block ${whole(block)} · earned ${coins(page, bounty)} · ${short(hash)}`,
      ),
    );
  return [...open, ...settled];
}

/** The receipts are only the newest, so the sums are worked back from the totals. */
function earningsChart({ nowMs, coin, stored: { receipts } }, totals) {
  const running = (column, total) => {
    let sum = BigInt(total);
    const points = receipts.map((receipt) => {
      const point = [receipt[0] * 1000, Number(sum) / 1e18];
      sum -= BigInt(receipt[column]);
      return point;
    });
    const [newestMs, value] = points[0];
    const start = [points.at(-1)[0], Number(sum) / 1e18];
    return [start, ...points.reverse(), [Math.max(newestMs, nowMs), value]];
  };
  const series = [
    { name: "Bounties earned", tone: "good", points: running(2, totals.bounties) },
    { name: "Gas spent", tone: "second", points: running(1, totals.gasPaid) },
  ];
  return { title: `Gas and bounties, in ${coin}`, series, totals: true };
}

function keeperCards(page) {
  const { actions = [], balance, actionsLeft } = page.latest ?? {};
  const [totals] = linesOf(page, "totals");
  const tiles = [
    blockTile(page, "Last block"),
    balance && tile("Wallet", coins(page, balance), `${counted(actionsLeft, "action")} left`),
    totals &&
      tile(
        "Gas spent",
        coins(page, totals.gasPaid),
        `on ${counted(totals.transactions, "transaction")}`,
      ),
    totals &&
      tile(
        "Bounties earned",
        coins(page, totals.bounties),
        `${coins(page, totals.bounties - totals.gasPaid - totals.valuePaid)} net`,
      ),
  ];
  return [
    element("div.tiles", tiles),
    card(
      "Actions",
      actions.map((action) => actionRow(page, action)),
      "No block has been looked at yet.",
    ),
    card(
      "Transactions",
      transactionRows(page),
      page.mode === "live" ? "None yet." : "A dry run signs nothing.",
    ),
    totals && page.stored.receipts.length > 0 && plotCard(earningsChart(page, totals)),
  ];
}

function queueRow(page, queue) {
  const badge = queue.held
    ? tag("held", "bad")
    : queue.waiting
      ? tag(`${whole(queue.waiting)} waiting`, "warn")
      : tag("up to date", "good");
  const facts = [
    `${whole(queue.posted)} posted`,
    queue.parked.length > 0 && `${whole(queue.parked.length)} parked`,
    queue.waiting_since && `the oldest has waited ${age(page, Date.parse(queue.waiting_since))}`,
  ];
  return row(queue.destination, badge, facts.filter(Boolean).join(" · "), queue.problem);
}

/** One for each name, since their units differ. */
function valueCharts(values) {
  return [...new Set(values.map(([, name]) => name))].map((title) => {
    const points = values
      .filter(([, name]) => name === title)
      .map(([time, , value]) => [time * 1000, Number(value)]);
    return { title, series: [{ tone: "calm", points }] };
  });
}

function relayCards(page) {
  if (!page.stored) return [];
  const { posts, values, finalBlock, finalBlockMs } = page.stored;
  const [cursor] = linesOf(page, "cursor");
  const queues = linesOf(page, "queue");
  const waiting = queues.reduce((sum, queue) => sum + queue.waiting, 0);
  const tiles = [
    blockTile(page, "Read up to"),
    finalBlockMs &&
      tile("Finalized block", whole(finalBlock), `moved ${age(page, finalBlockMs)} ago`),
    cursor && tile("Posts", whole(cursor.posts), `since block ${whole(cursor.start_block)}`),
    page.mode === "live" &&
      tile("Waiting", whole(waiting), `for ${counted(queues.length, "destination")}`),
  ];
  const postRow = ([time, event, text]) =>
    row(event, element("small", `${age(page, time * 1000)} ago`), text);
  return [
    element("div.tiles", tiles),
    card(
      "Destinations",
      queues.map((queue) => queueRow(page, queue)),
      "A dry run publishes nothing.",
    ),
    card("Latest posts", posts.map(postRow), "None yet."),
    ...valueCharts(values).map(plotCard),
  ];
}

/** Replaces the children only if they differ, which keeps a selection and spares a screen reader. */
function fill(parent, children) {
  const fresh = children.filter(Boolean);
  fresh.forEach((node, i) => {
    const old = parent.children[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.children.length > fresh.length) parent.lastElementChild.remove();
}

function showVerdict(tone, title, findings) {
  fill(document.querySelector("#health"), [
    element(`div.banner.${tone}`, element("strong", title), findings),
  ]);
}

function show(page) {
  const [tone, title] = VERDICTS[page.health];
  const subject = `${page.service} · ${page.profile}`;
  document.title = `${title} · ${subject}`;
  document.querySelector("#subject").textContent = subject;
  document.querySelector("#version").textContent =
    `keepwatch ${page.version}, up ${age(page, page.startedMs)}`;
  fill(document.querySelector("#mode"), [
    tag(words(page.mode), page.mode === "live" ? "good" : "calm"),
  ]);
  showVerdict(tone, title, [
    ...[page.standby, ...page.problems].filter(Boolean).map((text) => element("p", text)),
    ...page.warnings.map((text) => element("p.warn", text)),
  ]);
  const cards = page.standby ? [] : (page.service === "keeper" ? keeperCards : relayCards)(page);
  fill(main, [...cards, identityCard(page)]);
}

async function refresh() {
  setTimeout(refresh, REFRESH_MS);
  if (document.hidden && main.children.length > 0) return;
  const page = await fetch("status.json", { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.json())
    .catch(() => null);
  main.classList.toggle("stale", !page);
  if (page) return show(page);
  document.title = "No answer · keepwatch";
  showVerdict(
    "bad",
    "No answer",
    element("p", "The service cannot be reached. What follows is the last that it said."),
  );
}

refresh();
