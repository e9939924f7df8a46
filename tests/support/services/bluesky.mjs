// A Bluesky server. `make test-bluesky` runs the real one.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { graphemes, reply, Service, unixSeconds } from "./service.mjs";

const [HANDLE, DID, PASSWORD] = ["relay.test", "did:plc:relay", "abcd-efgh-ijkl-mnop"];
const TID = /^[2-7a-j][2-7a-z]{12}$/;

export const xrpcError = (error, message = error, status = 400) =>
  reply(status, { error, message });
const uriOf = (rkey) => `at://${DID}/app.bsky.feed.post/${rkey}`;

export class BlueskyService extends Service {
  name = "bluesky";
  secrets = [PASSWORD];
  refusal = xrpcError("InvalidRequest", "Invalid app.bsky.feed.post record: text is too long");
  /** The access tokens that have not expired. */
  sessions = new Set();

  get signIns() {
    return this.reads.filter(({ path }) => path.endsWith("createSession")).length;
  }

  get env() {
    return {
      BLUESKY_URL: this.url,
      BLUESKY_HANDLE: `@${HANDLE}`,
      BLUESKY_APP_PASSWORD: PASSWORD,
      BLUESKY_MAX_SIGN_INS_PER_DAY: this.paced ? undefined : "1000000",
    };
  }

  isSend({ path }) {
    return path === "/xrpc/com.atproto.repo.putRecord";
  }

  check(request) {
    if (!this.isSend(request)) return undefined;
    const token = request.headers.authorization?.replace("Bearer ", "");
    if (!token) return xrpcError("AuthMissing", "Authentication Required", 401);
    return (this.revoked || !this.sessions.has(token)) && xrpcError("ExpiredToken");
  }

  send({ json: { repo, collection, rkey, record, swapRecord } }) {
    if (repo !== DID || collection !== record.$type || !TID.test(rkey)) {
      return xrpcError("InvalidRequest");
    }
    if (graphemes(record.text) > 300 || Buffer.byteLength(record.text) > 3000) return this.refusal;
    const earlier = this.posts.find((post) => post.rkey === rkey);
    if (!earlier) {
      this.store(record.text, { rkey, record });
    } else if (!isDeepStrictEqual(earlier.record, record)) {
      if (swapRecord === null) return xrpcError("InvalidSwap");
      Object.assign(earlier, { text: record.text, record });
    }
    return reply(200, { uri: uriOf(rkey), cid: "bafyrei" });
  }

  read({ path, json, query }) {
    if (path === "/xrpc/com.atproto.server.createSession") return this.#signIn(json);
    const post = this.posts.find(({ rkey }) => rkey === query.rkey);
    return post
      ? reply(200, { uri: uriOf(post.rkey), value: post.record })
      : xrpcError("RecordNotFound");
  }

  limited(untilMs) {
    const headers = { "ratelimit-remaining": "0", "ratelimit-reset": unixSeconds(untilMs) };
    return { ...xrpcError("RateLimitExceeded", "Rate Limit Exceeded", 429), headers };
  }

  #signIn({ identifier, password }) {
    if (this.revoked || identifier !== HANDLE || password !== PASSWORD) {
      return xrpcError("AuthenticationRequired", "Invalid identifier or password", 401);
    }
    const [accessJwt, refreshJwt] = [randomUUID(), randomUUID()];
    this.sessions.add(accessJwt);
    this.secrets.push(accessJwt, refreshJwt);
    return reply(200, { accessJwt, refreshJwt, did: DID, handle: HANDLE });
  }
}
