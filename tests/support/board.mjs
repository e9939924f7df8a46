// The smallest deployment that a relay can serve: numbered notes on a scripted node.
import { createWorkspace } from "./keepwatch.mjs";
import { startReceiver } from "./monitor.mjs";
import { projectPath } from "./paths.mjs";
import { startProxy } from "./proxy.mjs";
import { eventEncoder, startScriptedNode, toAddress } from "./scripted-node.mjs";

export const BOARD = toAddress(0xb0a2d);
const encodeNote = eventEncoder("event Noted(uint256 indexed id, uint256 amount)");
export const noteLog = (id, address = BOARD) => encodeNote(address, BigInt(id), 1n);

export const postsOf = (run) => run.filter({ type: "post" });
export const textsOf = (run) => postsOf(run).map((post) => post.text);

/** A webhook that tells the `texts` it took, and the settings that publish to it. */
export async function startChannel(t) {
  const receiver = await startReceiver(t);
  receiver.env.DRY_RUN = "false";
  return Object.defineProperty(receiver, "texts", {
    get: () => receiver.bodies.map((body) => body.text),
  });
}

/**
 * Starts the node and a fault proxy, and prepares the workspace `app` of a dry-run relay.
 * `note(block, count)` adds a transaction of new notes, whose texts gather in `expected`.
 */
export async function startBoard(t, { env, head = 10 } = {}) {
  const node = await startScriptedNode(t, { head });
  const proxy = await startProxy(t, node);
  const app = createWorkspace(t, {
    files: { "manifest.json": { chainId: node.chainId, deployBlock: 1, board: BOARD } },
    env: {
      RPC_URL: proxy.url,
      DEPLOYMENT: "manifest.json",
      PROFILE: projectPath("tests/profiles/board.yaml"),
      POLL_MS: "20",
      ...env,
    },
  });
  const expected = [];
  const note = (block, count = 1, options = {}) => {
    const ids = Array.from({ length: count }, (_, i) => expected.length + 1 + i);
    expected.push(...ids.map((id) => `Note ${id}`));
    const logs = ids.map((id) => noteLog(id));
    return node.emit(block, logs, options);
  };
  const scan = async (settings) => textsOf(await app.succeed("relay once --json", settings));
  return { node, proxy, app, note, expected, scan };
}
