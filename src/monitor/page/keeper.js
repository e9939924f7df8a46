// The keeper's page: its jobs, its transactions and its books.
import {
  card,
  chip,
  clockText,
  coins,
  counted,
  dotted,
  element,
  moment,
  note,
  olderLinks,
  plotCard,
  span,
  tag,
  tile,
  transactionLink,
  view,
  viewLink,
  whole,
  withAttributes,
  withShortHex,
  words,
} from "./parts.js";
import { figure } from "./plot.js";

/** In the order in which the server lists them. */
const STATE_TONES = {
  failing: "bad",
  "held back": "warn",
  resting: "second",
  open: "calm",
  due: "good",
  waiting: "plain",
};
/** Where the keeper stops counting. */
const CALLS_LEFT_MAX = 1_000_000;
const STATES = Object.keys(STATE_TONES);
const EVENT_TONES = { ...STATE_TONES, missed: "bad", success: "good", reverted: "bad" };

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const jobCount = (actions, states = STATES) =>
  sum(actions.flatMap(({ counts }) => states.map((state) => counts[state])));
const latestVerdict = (page, action) => page.latest?.actions?.find(({ name }) => name === action);

function bounty(page, action, wei) {
  const { paysToken } = page.stored.actions.find(({ name }) => name === action) ?? {};
  return paysToken ? `tokens valued at ${coins(page, wei)}` : coins(page, wei);
}

function stateChips(actions) {
  const chosen = view().get("state");
  const shown = actions.filter(({ name }) => (view().get("action") ?? name) === name);
  const one = (state, count, label) =>
    chip(chosen === state, { state, skip: null }, label, element("b", whole(count)));
  return element(
    "nav.chips",
    one(null, jobCount(shown), "all"),
    STATES.filter((state) => state === chosen || jobCount(shown, [state]) > 0).map((state) =>
      one(state, jobCount(shown, [state]), element(`span.dot.${STATE_TONES[state]}`, state)),
    ),
  );
}

/** A bar for an action with a list, or the reason why an action has no job. */
function actionRow(page, action) {
  const { name, counts } = action;
  if (jobCount([action]) === 0) {
    const reason = latestVerdict(page, name)?.reason ?? "not looked at yet";
    return element("div.action", element("b", name), element("small", reason));
  }
  const states = STATES.filter((state) => counts[state] > 0);
  const parts = states.map((state) => {
    const part = element(`i.${STATE_TONES[state]}`);
    part.style.flexGrow = counts[state];
    return part;
  });
  const isChosen = view().get("action") === name;
  const link = viewLink(
    "a.action",
    { action: isChosen ? null : name, skip: null },
    element("b", name),
    element("span.bar", parts),
    element("small", states.map((state) => `${whole(counts[state])} ${state}`).join(", ")),
  );
  return withAttributes(link, { "aria-current": isChosen });
}

function eventRow(page, { time, block, state, outcome, event, reason, hash, cost }) {
  const what = state ?? outcome ?? `keeper: ${event}`;
  return element(
    `li.${EVENT_TONES[what] ?? (event ? "plain" : "warn")}`,
    element("b", words(what)),
    element("small", dotted(clockText(Date.parse(time)), block && `block ${whole(block)}`)),
    note(hash ? dotted(`gas ${coins(page, cost)}`, transactionLink(page, hash)) : reason),
  );
}

function timeline(page) {
  const events = page.stored.timeline ?? [];
  if (!events.some(({ job }) => job)) return note("Its state has not changed.");
  return element(
    "ol.timeline",
    events.map((event) => eventRow(page, event)),
  );
}

/** The stored reason has the figures of an older block, and the last pass may have newer ones. */
function reasonOf(page, { action, job, state, reason, reasonBlock, nextRun, nextRunBlock }) {
  const fresh = latestVerdict(page, action);
  const isFresh = (fresh?.job ?? fresh?.name) === job && fresh.state === state && !fresh.skipped;
  if (isFresh && state !== "due" && !nextRun && !nextRunBlock) return fresh.reason;
  const isOlder = reasonBlock && reasonBlock !== page.block;
  return isOlder && /\d/.test(reason) ? `${reason} (at block ${whole(reasonBlock)})` : reason;
}

function jobRow(page, job) {
  const isOpen = view().get("job") === job.job;
  const run = (label, time, block) =>
    element(
      time || block ? "small.run" : "small.run.none",
      element("span", label),
      time ? moment(page, Date.parse(time)) : block ? `block ${whole(block)}` : "–",
    );
  const summary = viewLink(
    "a.job",
    { job: isOpen ? null : job.job },
    element(
      "span.state",
      tag(job.state, STATE_TONES[job.state]),
      job.overdue && tag("overdue", "bad"),
    ),
    element(
      "b",
      job.action,
      job.key && element("span", ` ${isOpen ? job.key : withShortHex(job.key)}`),
    ),
    note(reasonOf(page, job)),
    run("last run ", job.lastRun, job.lastRunBlock),
    run("next run ", job.nextRun, job.nextRunBlock),
  );
  withAttributes(summary, { "aria-expanded": isOpen });
  return element("div.row", summary, isOpen && timeline(page));
}

/** A transaction may lead to a job that has left its list since. */
function goneRow(page) {
  const name = view().get("job");
  if (!name || name !== view().get("search")) return null;
  const head = element("div.job", element("span.state", tag("gone")), element("b", name));
  return element("div.row", head, timeline(page));
}

function jobPager({ jobs, jobTotal, jobsSkipped, jobsAPage }) {
  const end = jobsSkipped + jobs.length;
  return (
    jobTotal > jobsAPage &&
    element(
      "nav.pager",
      element("small", `${whole(jobsSkipped + 1)}–${whole(end)} of ${whole(jobTotal)}`),
      jobsSkipped > 0 &&
        viewLink("a.chip", { skip: Math.max(jobsSkipped - jobsAPage, 0) }, "Previous"),
      end < jobTotal && viewLink("a.chip", { skip: end }, "Next"),
    )
  );
}

function jobsCard(page) {
  const { actions, jobs } = page.stored;
  const search = withAttributes(element("input"), {
    id: "search",
    type: "search",
    placeholder: "Search keys and reasons",
    "aria-label": "Search the jobs",
    autocomplete: "off",
    spellcheck: false,
  });
  const lists = actions.filter((action) => action.isList || jobCount([action]) === 0);
  return card(
    "jobs",
    "Jobs",
    search,
    stateChips(actions),
    element(
      "div.actions",
      lists.map((action) => actionRow(page, action)),
    ),
    element(
      "div.rows",
      jobs.map((job) => jobRow(page, job)),
    ),
    jobs.length === 0 &&
      (goneRow(page) || note(jobCount(actions) > 0 ? "No job matches." : "None yet.")),
    jobPager(page.stored),
  );
}

const jobLink = (job, label) =>
  viewLink("a", { search: job, job, state: null, action: null, skip: null }, label);

function transactionRow(badge, { job, label, kind }, when, ...facts) {
  return element(
    "div.row.transaction",
    element("span.state", badge),
    element("b", kind === "cancel" && "cancel of ", jobLink(job, withShortHex(label))),
    note(dotted(...facts)),
    element("small", when),
  );
}

function transactionsCard(page) {
  const { open, openCount, transactions } = page.stored;
  const onlyFailed = view().has("failed");
  const pending = open.map((it) =>
    transactionRow(
      tag("open", "calm"),
      it,
      `open for ${span(page.nowMs - it.sinceMs)}`,
      `nonce ${it.nonce}`,
      counted(it.attempts, "attempt"),
      `up to ${figure(it.maxFee / 1e9)} gwei`,
      transactionLink(page, it.hash),
    ),
  );
  const settled = transactions.map((it) =>
    transactionRow(
      tag(words(it.outcome), EVENT_TONES[it.outcome] ?? "warn"),
      it,
      moment(page, Math.min(it.time * 1000, page.nowMs)),
      `cost ${coins(page, it.cost)}`,
      it.value && `carried ${coins(page, it.value)}`,
      it.bounty > 0 && `earned ${bounty(page, it.action, it.bounty)}`,
      `block ${whole(it.block)}`,
      transactionLink(page, it.hash),
    ),
  );
  const more = openCount - open.length;
  const rows = [
    ...(view().has("before") ? [] : pending),
    !view().has("before") && more > 0 && element("div.row", note(`${whole(more)} more are open.`)),
    ...settled,
  ].filter(Boolean);
  return card(
    "transactions",
    "Transactions",
    element(
      "nav.chips",
      chip(!onlyFailed, { failed: null, before: null }, "all"),
      chip(onlyFailed, { failed: 1, before: null }, "unsuccessful"),
    ),
    element("div.rows", rows),
    rows.length === 0 && note("None."),
    olderLinks(page.stored, transactions.at(-1)?.nonce),
  );
}

/** The receipts are only the newest, so the sums are worked back from the totals. */
function booksChart({ nowMs, coin, stored: { receipts, bounties, gasPaid } }, hasTokens) {
  const running = (column, total) => {
    let rest = BigInt(total);
    const points = receipts.map((receipt) => {
      const point = [receipt[0] * 1000, Number(rest) / 1e18];
      rest -= BigInt(receipt[column]);
      return point;
    });
    const [newestMs, value] = points[0];
    const start = [points.at(-1)[0], Number(rest) / 1e18];
    return [start, ...points.reverse(), [Math.max(newestMs, nowMs), value]];
  };
  const name = hasTokens ? "Bounties, with tokens at the profile's price" : "Bounties earned";
  const series = [
    bounties > 0 && { name, tone: "good", points: running(2, bounties) },
    { name: "Gas spent", tone: "second", points: running(1, gasPaid) },
  ].filter(Boolean);
  const title = `${bounties > 0 ? "Gas and bounties" : "Gas"}, in ${coin}`;
  return { title, series, totals: true };
}

function tiles(page, hasTokens) {
  const { balance, balanceMs, actionsLeft } = page.latest ?? {};
  const { actions, gasPaid, valuePaid, bounties, transactionTotal, missedRuns } = page.stored;
  const isLive = page.mode === "live";
  return element(
    "div.tiles",
    page.blockMs
      ? tile("Last block", whole(page.block), moment(page, page.blockMs))
      : tile("Last block", "–", "not one since this start"),
    balance &&
      tile(
        ["Wallet, read ", moment(page, balanceMs)],
        coins(page, balance),
        `${actionsLeft < CALLS_LEFT_MAX ? "about" : "over"} ${counted(actionsLeft, "call")} left`,
      ),
    isLive &&
      tile("Gas spent", coins(page, gasPaid), `on ${counted(transactionTotal, "transaction")}`),
    bounties > 0
      ? tile(
          hasTokens ? "Bounties, valued at" : "Bounties earned",
          coins(page, bounties),
          hasTokens
            ? "with tokens at the profile's price"
            : `${coins(page, bounties - gasPaid - valuePaid)} net`,
        )
      : tile("Jobs", whole(jobCount(actions)), isLive && counted(missedRuns, "missed run")),
  );
}

export function keeperCards(page) {
  const hasTokens = page.stored.actions.some(({ paysToken }) => paysToken);
  return [
    tiles(page, hasTokens),
    jobsCard(page),
    page.mode === "live" && transactionsCard(page),
    page.stored.receipts.length > 0 && plotCard(booksChart(page, hasTokens)),
  ];
}

/** Leads from a problem to the job that it is about. */
export const keeperAdvice = ({ name, subject }) =>
  name === "job_overdue" && subject && jobLink(subject, "Show its timeline");
