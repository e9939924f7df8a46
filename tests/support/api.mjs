// An HTTP service on loopback for a profile's `apis`.
import { text } from "node:stream/consumers";
import { serve } from "./http.mjs";

/**
 * `answer` is the reply's JSON as text, or a function of the request and the response that gives
 * it. A function that gives nothing sees to the response itself. Tests may replace `api.answer`.
 */
export async function startApi(t, answer) {
  const api = { answer, requests: [] };
  const { url } = await serve(t, async (incoming, response) => {
    const { method, url: path, headers } = incoming;
    const request = { method, path, headers, body: await text(incoming) };
    api.requests.push(request);
    const reply =
      typeof api.answer === "function" ? await api.answer(request, response) : api.answer;
    if (typeof reply === "string") response.end(reply);
  });
  return Object.assign(api, { url });
}
