// A keeper that hears of heads and logs through a WebSocket.
import { startKeeper } from "./keeper.mjs";
import { until } from "./until.mjs";

/**
 * Starts a world's keeper, and waits until its stderr shows `subscribed`. `keeper.race(count, edit)`
 * mines a block, and lets its head pass after `count` logs, which `edit` may change. It gives the
 * number of requests that the keeper made before it sent a transaction.
 */
export async function startHinted(world, subscribed = /subscribed to logs/) {
  const { proxy } = world;
  const keeper = await startKeeper(world, { WS_URL: proxy.wsUrl, POLL_MS: "600000" });
  await keeper.waitForText(subscribed);
  await keeper.step(2);

  keeper.race = async (count, edit = (logs) => logs) => {
    const [heads, logs] = [[], []];
    proxy.notify = (result) => {
      (result.topics ? logs : heads).push(result);
      if (!heads.length || logs.length < count) return [];
      proxy.notify = (later) => [later];
      return [...edit(logs), ...heads];
    };
    const sent = proxy.sent.length;
    await world.anvil.mine();
    await until(() => proxy.sent.length > sent);
    await keeper.catchUp();
    // The pass before may still be tidying when the head comes.
    const names = (it) => JSON.stringify(it.calls).includes(heads[0].hash);
    const requests = proxy.requests.slice(proxy.requests.findIndex(names));
    return requests.findIndex(({ calls }) => calls[0].method === "eth_sendRawTransaction");
  };
  return keeper;
}
