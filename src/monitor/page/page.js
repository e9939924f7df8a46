// Fetches status.json for what is in view, and keeps the page in step with it.
import { keeperAdvice, keeperCards } from "./keeper.js";
import {
  addressWith,
  card,
  clockText,
  counted,
  element,
  explored,
  short,
  span,
  tag,
  view,
  withShortHex,
  words,
} from "./parts.js";
import { relayCards } from "./relay.js";

const REFRESH_MS = 3000;
const TIMEOUT_MS = 10_000;
const TYPING_MS = 150;
const OVERDUE_SHOWN = 3;
const VERDICTS = {
  ok: ["good", "Healthy"],
  warned: ["warn", "Working, with warnings"],
  standby: ["calm", "Standing by"],
  unhealthy: ["bad", "Needs attention"],
};

const main = document.querySelector("main");
let timer;
let newestRequest = 0;
let answeredMs;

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
    list(addresses.map(([name, it]) => [name, it && explored(page, "address", it)])),
  ];
  return card("identity", "Identity", null, element("div.columns", columns));
}

/** Changes only what differs, which keeps the focus, a selection and what has been typed. */
function fill(parent, children) {
  const fresh = children.filter(Boolean);
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    const isSame = old.nodeName === node.nodeName && old.id === node.id;
    /** The content security policy lets no style be copied as an attribute. */
    if (!isSame || !old.attributes || node.hasAttribute("style")) return old.replaceWith(node);
    for (const name of old.getAttributeNames()) {
      if (!node.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    fill(old, [...node.childNodes]);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function showVerdict(tone, title, findings) {
  fill(document.querySelector("#health"), [
    element(`div.banner.${tone}`, element("strong.dot", title), findings),
  ]);
}

/** A post's whole key stands in its commands, and a job's whole reason in its row, further down. */
const causeOf = ({ name, cause }) =>
  /^(post_held|post_parked|job_overdue)$/.test(name) ? withShortHex(cause) : cause;

/** The worst first. With many overdue actions, the rest of the page must stay in reach. */
function findingsOf({ problems }) {
  const hidden = problems.filter(({ name }) => name === "job_overdue").slice(OVERDUE_SHOWN);
  const more = { cause: `${counted(hidden.length, "more action")} overdue`, isWarning: false };
  return problems
    .filter((it) => !hidden.includes(it))
    .concat(hidden.length > 0 ? [more] : [])
    .toSorted((a, b) => a.isWarning - b.isWarning)
    .map((it) => element(it.isWarning ? "p.warning" : "p", `${causeOf(it)} `, keeperAdvice(it)));
}

function show(page) {
  const isWarned = page.health === "ok" && page.problems.length > 0;
  const [tone, title] = VERDICTS[isWarned ? "warned" : page.health];
  const subject = `${page.service} · ${page.profile}`;
  document.title = `${title} · ${subject}`;
  document.querySelector("#subject").textContent = subject;
  document.querySelector("#version").textContent =
    `keepwatch ${page.version}, up ${span(page.nowMs - page.startedMs)}`;
  fill(document.querySelector("#mode"), [
    tag(words(page.mode), page.mode === "live" ? "good" : "calm"),
  ]);
  showVerdict(tone, title, [page.standby && element("p", page.standby), ...findingsOf(page)]);
  const cards = page.stored ? (page.service === "keeper" ? keeperCards : relayCards)(page) : [];
  fill(main, [...cards, identityCard(page)]);
  const search = document.querySelector("#search");
  if (search && search !== document.activeElement) search.value = view().get("search") ?? "";
}

function showSilence() {
  document.title = "No answer · keepwatch";
  const last = answeredMs && ` What follows is what it said at ${clockText(answeredMs)}.`;
  showVerdict("bad", "No answer", element("p", "The service cannot be reached.", last));
}

/** It goes on in a hidden tab, whose title shows the verdict. */
async function refresh() {
  const request = ++newestRequest;
  clearTimeout(timer);
  const page = await fetch(`status.json?${view()}`, { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.ok && response.json())
    .catch(() => null);
  if (request !== newestRequest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  /** A proxy may answer in the service's place. */
  const isAnswer = Boolean(page?.service && page.health in VERDICTS);
  main.classList.toggle("stale", !isAnswer);
  if (!isAnswer) return showSilence();
  answeredMs = page.nowMs;
  show(page);
}

document.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", addressWith({ search: target.value.trim(), skip: null }));
  newestRequest++;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});

/** Left to itself, a link to an empty view would scroll to the top. */
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const leadsToJobs = !link.closest("#jobs, nav");
  history.pushState(null, "", link.getAttribute("href"));
  await refresh();
  if (leadsToJobs) document.querySelector("#jobs")?.scrollIntoView();
});

addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
