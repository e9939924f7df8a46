// What each destination is sent, and the settings that say where.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import twitter from "twitter-text";
import { toHex } from "viem";
import { BOARD } from "../support/board.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { EVERY, notesOf, startPublishing } from "../support/publishing.mjs";
import { seededRandom } from "../support/random.mjs";
import { eventEncoder } from "../support/scripted-node.mjs";
import { reply } from "../support/services/service.mjs";

const SAID = "Said(string words, uint256 amount)";

test("every destination gets exactly the text that the dry run shows", async (t) => {
  const { app, post, emit, services, webhook, x, bluesky, node } = await startPublishing(t, EVERY);
  const [key] = post(2);
  emit("Styled()");
  const dry = await app.succeed("relay once --json", { DRY_RUN: "true", X_API_KEY: undefined });
  assert.ok(services.every(({ sends }) => sends.length === 0));

  await app.succeed("relay once");
  for (const { name, texts } of services) {
    const shown = dry.filter({ type: "post" }).map((line) => line.destinations[name]);
    assert.equal(texts.length, 3, name);
    assert.deepEqual(texts, shown, name);
  }
  const link = `https://scan.example/tx_${key.split(":")[0]}`;
  const { address, ...body } = webhook.posts[0].json;
  const args = { id: "1", amount: "1" };
  assert.deepEqual(body, { key, text: "Note 1", link, block: node.head - 1, event: "Noted", args });
  assert.equal(address.toLowerCase(), BOARD);
  assert.equal(webhook.sends[0].headers["webhook-id"], key);
  assert.deepEqual(x.texts.flatMap(twitter.extractUrls), []);

  const { text, facets } = bluesky.posts[2].record;
  const { byteStart, byteEnd } = facets[0].index;
  assert.equal(String(Buffer.from(text).subarray(byteStart, byteEnd)), facets[0].features[0].uri);
});

test("markup is escaped and mentions are muted where a service would obey them", async (t) => {
  const { app, emit, slack, discordWebhook } = await startPublishing(t, [
    "slack",
    "discordWebhook",
  ]);
  emit("Styled()");
  await app.succeed("relay once");
  assert.deepEqual(slack.texts, [
    "# *a* _b_ [c] &amp; &lt;!channel&gt; @everyone é https://scan.example/a_b?c=1&amp;d=2",
  ]);
  assert.deepEqual(discordWebhook.texts, [
    String.raw`\# \*a\* \_b\_ \[c\] & \<!channel> @everyone é https://scan.example/a_b?c=1&d=2`,
  ]);
  const [{ mrkdwn, pings }] = slack.posts;
  assert.deepEqual([mrkdwn, pings, discordWebhook.posts[0].pings], [false, false, false]);
});

test("a hostile string makes one harmless post that keeps its amount, and the next follows", async (t) => {
  const { app, emit, post, services, node, discord } = await startPublishing(t, EVERY);
  const hostile = "@everyone <!channel> **b** https://evil.example \0 #tag $CASH ";
  const bytes = Buffer.concat([
    Buffer.from(hostile),
    Buffer.from([0xff, 0xc3]),
    Buffer.alloc(5000, "A"),
  ]);
  const raw = eventEncoder("event Said(bytes words, uint256 amount)");
  const { topics } = eventEncoder(`event ${SAID}`)(BOARD, "", 0n);
  node.emit(node.head + 1, [{ ...raw(BOARD, toHex(bytes), 123456789n), topics }]);
  emit(SAID, "界".repeat(5000), 123456789n);
  post();
  await app.succeed("relay once");
  for (const { name, texts } of services) {
    assert.equal(texts.length, 3, name);
    for (const text of texts.slice(0, 2)) {
      assert.match(text, / paid 123456789 wei/, name);
      assert.doesNotMatch(text, /@everyone|<!channel|evil\.example|#tag|\$CASH|\0/, name);
    }
    assert.match(texts[2], /^Note 1/, name);
  }
  assert.ok(discord.texts[0].includes(String.raw`\*\*b\*\*`));
});

test("a text that cannot fit is parked unsent, never cut", async (t) => {
  const { app, emit, post, x, slack } = await startPublishing(t, ["x", "slack"]);
  emit("Spoke()");
  post();
  (await app.run("relay once")).expect(EXIT.DONE, /x: post \S+ is parked .*over the limit of 280/);
  assert.deepEqual([x.sends.length, notesOf(x)], [1, [1]]);
  assert.match(slack.texts[0], /It is 42\.$/);
});

test("X's length is never below that of twitter-text, and equal to it for ordinary posts", () => {
  const random = seededRandom();
  const pieces = [
    ...["a", "Z", "7", "co", "com", "io", "рф", "中国", "0.25", "x".repeat(30)],
    ...[" ", " ", "\n", ".", ".", "/", "-", "_", ",", "(", ")", "?", "=", "@", "#", "$", ":", "*"],
    ...["http://", "https://", "www.", "t.co", "a.com", "https://a.io", "https://b.org/c"],
    ...["é", "e\u0301", "\u0344", "\u0958", "…", "—", "界", "©", "®", "™", "\u200d", "\ufe0f"],
    ...["😀", "👍🏽", "👨‍👩‍👧", "🇫🇷", "1\ufe0f\u20e3", "\u{1d160}"],
  ];
  const ordinary = [
    "Wall 3 got 0.25 ETH… (ref 0a)",
    `See https://etherscan.io/tx/0x${"a".repeat(64)}`,
  ];
  const made = () => Array.from({ length: random.int(1, 8) }, () => random.pick(pieces)).join("");
  const texts = [...ordinary, ...Array.from({ length: 5000 }, made)];
  const input = texts.map((text) => `${JSON.stringify(text)}\n`).join("");
  const output = execFileSync(projectPath("build/checked/tests/x_lengths"), { input });
  const lengths = String(output).split("\n").map(Number);
  for (const [i, text] of texts.entries()) {
    const { weightedLength } = twitter.parseTweet(text);
    const holds =
      i < ordinary.length ? lengths[i] === weightedLength : lengths[i] >= weightedLength;
    assert.ok(holds, `${JSON.stringify(text)}: ${lengths[i]} against ${weightedLength}`);
  }
});

test("a credential that a service echoes reaches neither output nor store", async (t) => {
  for (const kinds of [EVERY, ["discordWebhook"]]) {
    const { app, post, services } = await startPublishing(t, kinds);
    for (const service of services) {
      service.onSend = (take, { path, headers }) => {
        const known = service.secrets.filter((_, i) => service.name !== "bluesky" || i < 2);
        return reply(403, { known, path, authorization: headers.authorization });
      };
    }
    post();
    const run = (await app.run("relay once --json")).expect(EXIT.FAULT, /HTTP 403 .*\*{8}/);
    const status = await app.run("status");
    const files = readdirSync(app.dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));
    const everything = [run.stdout, run.stderr, status.stdout, ...files].join();
    for (const secret of services.flatMap(({ secrets }) => secrets)) {
      assert.ok(!everything.includes(secret), secret);
    }
  }
});

test("a wrong setting is named before anything is sent", async (t) => {
  const { app, post, services } = await startPublishing(t, EVERY);
  post();
  for (const [env, message] of [
    [{ PUBLISH_TO: "telegran" }, /did you mean telegram/],
    [{ PUBLISH_TO: "x, X" }, /names X twice/],
    [{ WEBHOOK_SECRET: "not base64!" }, /WEBHOOK_SECRET is not whsec_/],
    [{ X_ACCESS_SECRET: undefined }, /X_ACCESS_SECRET is not set/],
    [{ MASTODON_TOKEN: "Bearer abc" }, /MASTODON_TOKEN holds a space/],
    [{ SLACK_CHANNEL: "#general" }, /SLACK_CHANNEL is a name/],
    [{ DISCORD_CHANNEL_ID: "general" }, /DISCORD_CHANNEL_ID is "general"/],
    [{ DISCORD_WEBHOOK_URL: services[0].url }, /both set/],
    [{ TELEGRAM_IF_UNCLEAR: "guess" }, /TELEGRAM_IF_UNCLEAR.*hold, resend, skip/],
  ]) {
    (await app.run("relay once", env)).expect(EXIT.USAGE, message);
  }
  assert.ok(services.every(({ sends }) => sends.length === 0));
});
