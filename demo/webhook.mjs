import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { serve } from "../tests/support/http.mjs";

/** A receiver as a community would run it: it takes only posts whose signature holds. */
export async function startWebhook(scope, onPost) {
  const secret = `whsec_${randomBytes(24).toString("base64")}`;
  const posts = [];
  const { url } = await serve(scope, async (request, response) => {
    try {
      posts.push(new Webhook(secret).verify(await text(request), request.headers));
    } catch {
      return response.writeHead(401).end();
    }
    onPost(posts.at(-1));
    response.writeHead(204).end();
  });
  return { url, secret, posts };
}
