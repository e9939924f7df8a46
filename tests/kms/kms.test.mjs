// The keeper with its key in moto's KMS, which checks each request's signature and policy.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { publicKeyToAddress } from "viem/accounts";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { serve } from "../support/http.mjs";
import { JOB_PROFILE, startJob } from "../support/job.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { spawnChild, temporaryDirectory } from "../support/process.mjs";
import { until } from "../support/until.mjs";

const { child } = spawnChild(
  { after },
  projectPath("build/moto/bin/python"),
  [projectPath("tests/kms/server.py")],
  {
    stdio: ["ignore", "pipe", "inherit"],
    env: {
      HOME: temporaryDirectory({ after }),
      AWS_ACCESS_KEY_ID: "made-up",
      AWS_SECRET_ACCESS_KEY: "made-up",
      AWS_EC2_METADATA_DISABLED: "true",
    },
  },
);
const moto = JSON.parse((await once(createInterface({ input: child.stdout }), "line"))[0]);
const WALLET = publicKeyToAddress(moto.point);

const variables = (credentials = {}) => ({
  AWS_ACCESS_KEY_ID: credentials.AccessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.SecretAccessKey,
  AWS_SESSION_TOKEN: credentials.SessionToken,
});

/** Passes requests on to moto untouched, unless `answer(call)` gives [status, body]. */
async function startFront(t) {
  const front = { calls: [], open: 0, mostOpen: 0, answer: () => undefined };
  const { url } = await serve(t, async (incoming, response) => {
    const { headers } = incoming;
    const body = await text(incoming);
    const call = { headers, operation: headers["x-amz-target"].split(".")[1], ...JSON.parse(body) };
    front.calls.push(call);
    front.mostOpen = Math.max(front.mostOpen, ++front.open);
    response.on("close", () => front.open--);
    const own = await front.answer(call);
    if (own) return void response.writeHead(own[0]).end(JSON.stringify(own[1]));
    const [reply] = await once(
      request(moto.url, { method: "POST", headers }).end(body),
      "response",
    );
    reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
  return Object.assign(front, { url });
}

async function start(t, { env, ...options } = {}) {
  const front = await startFront(t);
  const setup = await startJob(t, {
    env: {
      KEEPER_PRIVATE_KEY: undefined,
      KEEPER_KMS_KEY: moto.key,
      AWS_ENDPOINT_URL: front.url,
      AWS_EC2_METADATA_DISABLED: "true",
      ...variables(moto.user),
      ...env,
    },
    ...options,
  });
  await setup.anvil.rpc("anvil_setBalance", WALLET, toQuantity(10n ** 19n));
  return { ...setup, front };
}

/** Makes the default profile run `command`, in place of the variables' credentials. */
function useProcess(app, command) {
  Object.assign(app.env, variables());
  app.write(".aws/config", `[default]\ncredential_process = ${command}\n`);
}

const output = (session, lifeMs) => ({
  ...session,
  Version: 1,
  Expiration: new Date(Date.now() + lifeMs).toISOString(),
});
const executions = (job, count) => until(async () => (await job.read("executions")) === count);
const refusal = (__type, message) => [400, { __type, message }];

describe("AWS KMS", { concurrency: 3 }, () => {
  test("a burst of 100 is signed many at a time, through throttling, and all is mined", async (t) => {
    const { anvil, app, front, job } = await start(t, { due: 100, accept: false });
    const list = "  - name: work\n    for_each: range(100)\n    key: item\n";
    const profile = readFileSync(JOB_PROFILE, "utf8").replace("  - name: work\n", list);
    app.env.PROFILE = app.write("profile.yaml", `per_block: 100\n${profile}`);
    Object.assign(app.env, { MAX_DAILY_SPEND_ETH: "5", MIN_PROFIT_ETH: "-1" });
    await app.succeed("accept");
    let signs = 0;
    front.answer = async ({ operation }) => {
      if (operation !== "Sign") return;
      await sleep(100);
      if (++signs % 10 === 0) return refusal("ThrottlingException", "Rate exceeded");
    };
    await app.succeed("keeper once");
    await executions(job, 100n);
    assert.equal((await anvil.mined(WALLET)).length, 100);
    assert.equal(signs, 111, "only the throttled ones are asked for again");
    assert.ok(front.mostOpen > 10, `${front.mostOpen} at once`);
  });

  test("an alias works with a region and a session from variables or from files", async (t) => {
    const [session] = moto.sessions;
    const env = { KEEPER_KMS_KEY: "alias/gas", AWS_DEFAULT_REGION: "eu-west-1" };
    const { app, job } = await start(t, { due: 3, env: { ...env, ...variables(session) } });
    await app.succeed("keeper once");

    Object.assign(app.env, variables(), { AWS_DEFAULT_REGION: undefined, AWS_PROFILE: "gas" });
    const config = [
      "\uFEFF[default]",
      "region = us-east-1",
      "[profile  gas] ; the wallet",
      "# region = us-east-2",
      "Region=eu-west-1  ",
      "s3 =",
      "  region = us-west-1",
      'credential_process = cat "my session.json"',
    ];
    app.write(".aws/config", config.join("\r\n"));
    app.write("my session.json", {
      ...output(session, 0),
      Expiration: "2999-01-01 00:00:00+02:00",
    });
    await app.succeed("keeper once");

    const { AccessKeyId, SecretAccessKey } = moto.user;
    app.write("my session.json", "");
    app.write(
      ".aws/credentials",
      `[gas]\naws_access_key_id="${AccessKeyId}"\naws_secret_access_key = '${SecretAccessKey}'\n`,
    );
    await app.succeed("keeper once");
    assert.equal(await job.read("executions"), 3n);
  });

  test("credentials are renewed before they expire, and after AWS has refused them", async (t) => {
    const { anvil, app, front, job } = await start(t);
    const [first, second] = moto.sessions;
    useProcess(app, "env > seen; cat session.json");
    app.write("session.json", output(first, 3000));
    const keeper = app.start("keeper run");
    await keeper.waitForText(/Wallet/);
    assert.doesNotMatch(readFileSync(`${app.dir}/seen`, "utf8"), /RPC_URL/);

    app.write("session.json", "broken");
    await until(() => anvil.mine().then(() => /must print JSON/.test(keeper.stderr)), {
      everyMs: 200,
    });
    app.write("session.json", output(second, 3_600_000));
    await sleep(3000);
    await job.send("setDue", [1]);
    await executions(job, 1n);
    assert.equal(front.calls.at(-1).headers["x-amz-security-token"], second.SessionToken);

    app.write("session.json", output(first, 3_600_000));
    front.answer = ({ headers: { "x-amz-security-token": token } }) =>
      token === second.SessionToken &&
      refusal("ExpiredTokenException", `${"-".repeat(700)}${token}`);
    process.kill(keeper.pid, "SIGHUP");
    await keeper.waitForText(/has reloaded/);
    await job.send("setDue", [1]);
    await executions(job, 2n);
    (await keeper.stop()).expect(EXIT.DONE, /the credentials have expired/);
    for (const { SessionToken, SecretAccessKey } of moto.sessions)
      for (const secret of [SessionToken.slice(0, 30), SecretAccessKey])
        assert.ok(!(keeper.stderr + keeper.stdout).includes(secret));
  });

  test("a credential_process that fails is named, and nothing that it said is shown", async (t) => {
    const { app } = await start(t);
    const secret = "planted-secret";
    app.write("old.json", { ...output(moto.sessions[0], -1000), SecretAccessKey: secret });
    app.write("vague.json", { ...output(moto.sessions[0], 0), Expiration: secret });
    for (const [command, message] of [
      [`echo ${secret}; echo ${secret} >&2; exit 3`, /ended with status 3/],
      [`echo ${secret}`, /must print JSON/],
      ["cat old.json", /expired at/],
      ["cat vague.json", /Expiration is no time/],
      [`yes ${secret}`, /printed over 65536 bytes/],
      ["sleep 600 & echo $! > sleeper; wait", /did not end within 10 s/],
    ]) {
      useProcess(app, command);
      const run = (await app.run("keeper once")).expect(EXIT.FAULT, message);
      assert.match(run.stderr, /credential_process of the AWS profile default/);
      assert.ok(!(run.stderr + run.stdout).includes(secret));
    }
    const status = `/proc/${readFileSync(`${app.dir}/sleeper`, "utf8").trim()}/status`;
    await until(() => !existsSync(status) || /zombie/.test(readFileSync(status, "utf8")));
  });

  test("wrong settings and refusals say what to do", async (t) => {
    const { app, front } = await start(t, { due: 1 });
    app.write("role", "[default]\nrole_arn = arn:aws:iam::123456789012:role/gas\n");
    for (const [env, status, message] of [
      [variables(), EXIT.USAGE, /no AWS credentials/],
      [{ ...variables(), AWS_CONFIG_FILE: "role" }, EXIT.USAGE, /assumes no role/],
      [{ AWS_SECRET_ACCESS_KEY: undefined }, EXIT.USAGE, /set both/],
      [{ KEEPER_KMS_KEY: "alias/gas" }, EXIT.USAGE, /set AWS_REGION/],
      [{ KEEPER_KMS_KEY: "alias/gas", AWS_REGION: "a/b" }, EXIT.USAGE, /such as eu-west-1/],
      [{ KEEPER_KMS_KEY: "alias/gas", AWS_REGION: "us-east-1" }, EXIT.USAGE, /its region/],
      [{ KEEPER_KMS_KEY: accounts.keeper.key }, EXIT.USAGE, /must be a key's ARN/],
      [{ KEEPER_KMS_KEY: moto.p256 }, EXIT.USAGE, /ECC_SECG_P256K1/],
      [{ KEEPER_KMS_KEY: moto.disabled }, EXIT.FAULT, /enable the key/],
      [{ KEEPER_PRIVATE_KEY: accounts.keeper.key }, EXIT.USAGE, /set only one/],
      [{ KEEPER_ADDRESS: accounts.keeper.address }, EXIT.USAGE, RegExp(`that of ${WALLET}`)],
      // moto words these two in XML, which KMS does not.
      [{ AWS_SECRET_ACCESS_KEY: "not-the-secret" }, EXIT.FAULT, /HTTP 403|secret access key/],
      [variables(moto.stranger), EXIT.FAULT, /HTTP 403|allow kms:/],
    ])
      (await app.run("keeper once", env)).expect(status, message);

    for (const [answer, message] of [
      [refusal("AccessDeniedException", "no"), /allow kms:GetPublicKey and kms:Sign/],
      [refusal("UnrecognizedClientException"), /does not know this access key/],
      [refusal("InvalidSignatureException", "Signature expired"), /this machine's clock/],
      [refusal("com.amazonaws.kms#KMSInvalidStateException"), /cancel its deletion/],
      [refusal("ThrottlingException"), /quota/],
      [[200, { Signature: "?" }], /not as AWS KMS does/],
    ]) {
      front.answer = ({ operation }) => operation === "Sign" && answer;
      (await app.run("keeper once")).expect(EXIT.FAULT, message);
    }
  });

  test("a signature by another key, or one that is no DER, is never sent", async (t) => {
    const { app, front, proxy } = await start(t, { due: 1 });
    front.answer = ({ operation }) => operation === "Sign" && [200, { Signature: "AAAA" }];
    (await app.run("keeper once")).expect(EXIT.FAULT, /not validly signed/);
    front.answer = ({ operation }) => operation === "GetPublicKey" && [503, {}];
    const env = { KEEPER_KMS_KEY: moto.other, KEEPER_ADDRESS: WALLET };
    (await app.run("keeper once", env)).expect(EXIT.FAULT, /not validly signed/);
    assert.deepEqual(proxy.sent, []);
    await app.succeed("keeper once", { KEEPER_ADDRESS: WALLET });
    assert.equal(proxy.sent.length, 1);
  });
});
