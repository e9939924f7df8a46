import { json } from "node:stream/consumers";
import { privateKeyToAccount } from "viem/accounts";
import { serve } from "./http.mjs";

/**
 * Web3Signer's JSON-RPC: it signs for its own `chainId`, whatever the request says, and answers
 * only under the names in `hosts`.
 * Set `answer(transaction, sign)` on the result to make it lie; `sign(transaction, key)` is honest.
 */
export async function startSigner(
  t,
  keys,
  { chainId = 31337, hosts = ["localhost", "127.0.0.1"] } = {},
) {
  const keyOf = new Map(keys.map((key) => [privateKeyToAccount(key).address.toLowerCase(), key]));
  const signer = { answer: (transaction, sign) => sign(transaction) };
  const methods = {
    eth_accounts: () => [...keyOf.keys()],
    eth_signTransaction({ from, to, data, nonce, ...amounts }) {
      const transaction = { chainId, to, data, nonce: Number(nonce) };
      for (const name of ["value", "gas", "gasPrice", "maxFeePerGas", "maxPriorityFeePerGas"]) {
        if (amounts[name]) transaction[name] = BigInt(amounts[name]);
      }
      const sign = (fields, key = keyOf.get(from)) =>
        privateKeyToAccount(key).signTransaction(fields);
      return signer.answer(transaction, sign);
    },
  };
  const { url } = await serve(t, async (request, response) => {
    if (!hosts.includes(request.headers.host.split(":")[0])) {
      response.writeHead(403).end(JSON.stringify({ message: "Host not authorized." }));
      return;
    }
    const { id, method, params } = await json(request);
    try {
      response.end(
        JSON.stringify({ jsonrpc: "2.0", id, result: await methods[method](...params) }),
      );
    } catch ({ message }) {
      response.statusCode = 400;
      response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message } }));
    }
  });
  return Object.assign(signer, { url });
}
