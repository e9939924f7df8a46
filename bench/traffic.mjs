// What passes a delay proxy. It is only kept while the clock runs, and searched afterwards.

/** Starts to record. `stop()` ends that. */
export function recordTraffic(proxy) {
  const connections = new Map();
  const traffic = {
    /** When the first announcement of a head left the node. */
    headLeft: undefined,
    stop: () => proxy.off("request", onRequest).off("reply", onReply),
    /** When each request's text that matches `pattern` had wholly reached the node, in order. */
    arrivals: (pattern) =>
      [...connections.values()]
        .flatMap((chunks) => arrivalsIn(chunks, pattern))
        .sort((a, b) => a - b),
  };
  function onRequest(bytes, connection) {
    if (!connections.has(connection)) connections.set(connection, []);
    connections.get(connection).push({ bytes, at: performance.now() });
  }
  function onReply(bytes) {
    if (!traffic.headLeft && bytes.includes("eth_subscription"))
      traffic.headLeft = performance.now();
  }
  proxy.on("request", onRequest).on("reply", onReply);
  return traffic;
}

function arrivalsIn(chunks, pattern) {
  const text = Buffer.concat(chunks.map(({ bytes }) => bytes)).toString("latin1");
  let [read, end] = [0, 0];
  return [...text.matchAll(pattern)].map((match) => {
    while (end < match.index + match[0].length) end += chunks[read++].bytes.length;
    return chunks[read - 1].at;
  });
}
