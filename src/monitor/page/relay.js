// The relay's page: what waits for its operator, its destinations, and its posts.
import {
  card,
  counted,
  dotted,
  element,
  moment,
  note,
  olderLinks,
  plotCard,
  row,
  span,
  tag,
  tile,
  transactionLink,
  whole,
} from "./parts.js";

const OUTCOME_TONES = {
  posted: "good",
  waiting: "calm",
  held: "bad",
  parked: "warn",
  skipped: "warn",
};

/** What to check, and the answers that `keepwatch resolve post` takes. */
const ADVICE = {
  held: [
    "It may or may not have arrived, and no later post goes there until you answer. See whether it is there, and run one of these:",
    { posted: "It is there", retry: "It is missing: send it again", skip: "Go on without it" },
  ],
  parked: [
    "It was refused, and later posts have gone on. Run one of these:",
    { retry: "Send it again", skip: "Give it up" },
  ],
  skipped: [
    "It may or may not have arrived, and will not be sent again. See whether it is there, and post it by hand if it is not.",
    {},
  ],
};

function unpostedRow({ destination, outcome, key, reason, text }) {
  const [advice, answers] = ADVICE[outcome];
  const commands = Object.entries(answers).map(([answer, meaning]) => [
    element("dt", meaning),
    element(
      "dd",
      element("code.command", `keepwatch resolve post ${destination} ${key} ${answer}`),
    ),
  ]);
  return row(
    destination,
    tag(outcome, OUTCOME_TONES[outcome]),
    element("blockquote", text ?? key),
    note(reason),
    element("p", advice),
    element("dl.answers", commands),
  );
}

function queueRow(page, queue) {
  const { posted, waiting, parked, skipped } = queue;
  const badge = queue.isHeld
    ? tag("held", "bad")
    : waiting
      ? tag(`${whole(waiting)} waiting`, queue.problem ? "warn" : "calm")
      : parked
        ? tag(`${whole(parked)} parked`, "warn")
        : tag(skipped ? "nothing waits" : "up to date", skipped ? "plain" : "good");
  const passed = page.stored.postTotal - posted - waiting - parked - skipped;
  const counts = Object.entries({ posted, waiting, parked, skipped, "passed over": passed })
    .filter(([name, count]) => count > 0 || name === "posted")
    .map(([name, count]) => `${whole(count)} ${name}`);
  const wait =
    queue.waitingSinceMs > 0 && `the oldest has waited ${span(page.nowMs - queue.waitingSinceMs)}`;
  return row(
    queue.destination,
    badge,
    note(dotted(...counts, wait)),
    queue.problem && !queue.isHeld && note(queue.problem),
  );
}

function postRow(page, { key, block, time, event, text, isWithdrawn, results }) {
  /** A post that a reorg has withdrawn waits for nothing. */
  const shown = results.filter(({ outcome, atMs }) => !isWithdrawn || atMs || outcome === "held");
  const tags = shown.map(({ destination, outcome }) =>
    tag(`${destination}: ${outcome}`, OUTCOME_TONES[outcome]),
  );
  const troubles = shown.filter(({ outcome, detail }) => detail && outcome !== "posted");
  const when = moment(page, Math.min(time * 1000, page.nowMs));
  return row(
    event,
    element(
      "small",
      dotted(when, `block ${whole(block)}`, transactionLink(page, key.split(":")[0])),
    ),
    element("p.post", text),
    element("div.chips", isWithdrawn && tag("withdrawn", "warn"), tags),
    troubles.map(({ destination, detail }) => note(`${destination}: ${detail}`)),
  );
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

function tiles(page) {
  const { cursor, startBlock, finalBlock, finalBlockMs, postTotal, queues } = page.stored;
  if (cursor === undefined) return element("div.tiles", tile("Read up to", "none yet"));
  const waiting = queues.reduce((sum, queue) => sum + queue.waiting, 0);
  return element(
    "div.tiles",
    page.blockMs
      ? tile("Read up to", whole(page.block), moment(page, page.blockMs))
      : tile("Read up to", whole(cursor), "before this start"),
    finalBlockMs &&
      tile("Finalized block", whole(finalBlock), "moved ", moment(page, finalBlockMs)),
    tile("Posts", whole(postTotal), `since block ${whole(startBlock)}`),
    page.mode === "live" &&
      tile("Waiting", whole(waiting), `for ${counted(queues.length, "destination")}`),
  );
}

export function relayCards(page) {
  const { queues, unposted, posts, values } = page.stored;
  const heldFirst = unposted.toSorted((a, b) => a.outcome.localeCompare(b.outcome));
  const list = (id, title, rows, ...rest) =>
    card(id, title, null, element("div.rows", rows), ...rest);
  return [
    tiles(page),
    unposted.length > 0 && list("unposted", "Posts that need you", heldFirst.map(unpostedRow)),
    page.mode === "live" &&
      list(
        "destinations",
        "Destinations",
        queues.map((queue) => queueRow(page, queue)),
      ),
    list(
      "posts",
      "Posts",
      posts.map((post) => postRow(page, post)),
      posts.length === 0 && note("None yet."),
      olderLinks(page.stored, posts.at(-1)?.seq),
    ),
    ...valueCharts(values).map(plotCard),
  ];
}
