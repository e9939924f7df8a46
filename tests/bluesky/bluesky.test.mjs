// The relay against Bluesky's own server, with an in-memory directory of identities.
import assert from "node:assert/strict";
import { Server } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { TestNetworkNoAppView } from "@atproto/dev-env";
import { defer } from "../support/cleanup.mjs";
import { serve } from "../support/http.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startPublishing } from "../support/publishing.mjs";

const HANDLE = "relay.test";

/** By default its servers listen on every interface, and it names two services elsewhere. */
async function startServer(t) {
  const { url: nowhere } = await serve(t, (request, response) => response.writeHead(404).end());
  const { listen } = Server.prototype;
  t.mock.method(Server.prototype, "listen", function (where, ...rest) {
    const options = typeof where === "object" ? where : { port: where };
    const callbacks = rest.filter((argument) => typeof argument === "function");
    return listen.call(this, { ...options, host: "127.0.0.1" }, ...callbacks);
  });
  const pds = { bskyAppViewUrl: nowhere, modServiceUrl: nowhere, crawlers: [] };
  const network = await TestNetworkNoAppView.create({ pds });
  defer(t, () => network.close());
  const agent = network.pds.getAgent();
  await agent.createAccount({
    handle: HANDLE,
    email: "relay@example.com",
    password: "main-password",
  });
  const { data } = await agent.com.atproto.server.createAppPassword({ name: "relay" });
  return { url: `http://127.0.0.1:${network.pds.port}`, agent, password: data.password };
}

/** Passes requests on. Each of `changes` may alter one putRecord, and says whether to cut its reply. */
async function startFront(t, target) {
  const front = { changes: [], answers: [] };
  const { url } = await serve(t, async (incoming, response) => {
    const { method, headers } = incoming;
    const request = { authorization: headers.authorization, body: await text(incoming) };
    const isPut = incoming.url.endsWith("putRecord");
    const isCut = isPut && front.changes.shift()?.(request);
    const answer = await fetch(target + incoming.url, {
      method,
      body: request.body || undefined,
      headers: {
        ...(request.body && { "content-type": headers["content-type"] }),
        ...(request.authorization && { authorization: request.authorization }),
      },
    });
    const body = await answer.text();
    if (isPut) front.answers.push(JSON.parse(body).error ?? answer.status);
    if (isCut) response.destroy();
    else response.writeHead(answer.status).end(body);
  });
  return Object.assign(front, { url });
}

const cutReply = () => true;
const withText = (replacement) => (request) => {
  const body = JSON.parse(request.body);
  body.record.text = replacement;
  request.body = JSON.stringify(body);
};

test("a real Bluesky server", async (t) => {
  const { url, agent, password } = await startServer(t);
  const front = await startFront(t, url);
  const { app, post, emit } = await startPublishing(t, [], {
    PUBLISH_TO: "bluesky",
    BLUESKY_URL: front.url,
    BLUESKY_HANDLE: HANDLE,
    BLUESKY_APP_PASSWORD: password,
  });
  let seen = 0;
  /** Runs the relay, and gives the records that are new, in the order of their keys. */
  async function publish(...changes) {
    Object.assign(front, { changes, answers: [] });
    const run = await app.succeed("relay once --json");
    const query = { repo: HANDLE, collection: "app.bsky.feed.post", reverse: true, limit: 100 };
    const { records } = (await agent.com.atproto.repo.listRecords(query)).data;
    const added = records.slice(seen);
    seen = records.length;
    return { run, added, notes: added.map(({ value }) => value.text.split(" https:")[0]) };
  }

  await t.test("takes posts in order, with their links", async () => {
    post(3);
    const { run, added, notes } = await publish();
    assert.deepEqual(notes, ["Note 1", "Note 2", "Note 3"]);
    assert.equal(run.find({ type: "delivery" }).detail, added[0].uri);
    assert.match(added[0].value.facets[0].features[0].uri, /^https:\/\/scan\.example\/tx_0x/);
  });

  await t.test("takes long and marked-up texts as they are fitted", async () => {
    emit("Styled()");
    emit("Said(string words, uint256 amount)", "界😀".repeat(2000), 77n);
    const { notes } = await publish();
    assert.equal(notes.length, 2);
    assert.match(notes[1], /paid 77 wei/);
  });

  await t.test("keeps one record when a send is repeated", async () => {
    post(2);
    assert.deepEqual((await publish(cutReply, cutReply)).notes, ["Note 4", "Note 5"]);
    assert.deepEqual(front.answers, [200, 200, 200, 200]);
  });

  await t.test("refuses a spoilt token, and the relay signs in again", async () => {
    post(2);
    const spoil = (request) => void (request.authorization += "a");
    assert.deepEqual((await publish(undefined, spoil)).notes, ["Note 6", "Note 7"]);
    assert.deepEqual(front.answers, [200, "InvalidToken", 200]);
  });

  await t.test("refuses a long text, which is parked", async () => {
    const [key] = post(2);
    const { run, notes } = await publish(withText("a".repeat(301)));
    assert.ok(run.find({ key, outcome: "parked" }));
    assert.deepEqual(notes, ["Note 9"]);
  });

  await t.test("lets no post overwrite another record", async () => {
    const [key] = post();
    const { run, notes } = await publish((request) => !withText("A stranger")(request));
    assert.match(run.find({ key, outcome: "parked" }).detail, /another record has its key/);
    assert.deepEqual(notes, ["A stranger"]);
  });

  await t.test(
    "refuses a wrong password, which is a fault and is not tried again soon",
    async () => {
      post();
      const once = () => app.run("relay once", { BLUESKY_APP_PASSWORD: "aaaa-bbbb-cccc-dddd" });
      (await once()).expect(EXIT.FAULT, /BLUESKY_APP_PASSWORD: cannot sign in: HTTP 401/);
      (await once()).expect(EXIT.FAULT, /has refused this handle and password/);
      assert.deepEqual((await publish()).notes, ["Note 11"]);
    },
  );
});
