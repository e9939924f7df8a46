// Clean-up for everything that a test starts. Helpers take a test context `t` for this purpose.

const stacks = new WeakMap();

/** Runs `undo` when the test ends. The last one registered runs first. */
export function defer(t, undo) {
  if (!stacks.has(t)) {
    const stack = [];
    stacks.set(t, stack);
    t.after(async () => {
      while (stack.length > 0) await stack.pop()();
    });
  }
  stacks.get(t).push(undo);
}

/** Runs `body` with a stand-in for a test context, for scripts. Also cleans up after Ctrl-C. */
export async function withScope(body) {
  const hooks = [];
  let closing;
  const close = () => (closing ??= Promise.all(hooks.map((hook) => hook())));
  const interrupt = (status) => () => close().then(() => process.exit(status));
  const signals = { SIGHUP: interrupt(129), SIGINT: interrupt(130), SIGTERM: interrupt(143) };
  for (const [signal, handler] of Object.entries(signals)) process.on(signal, handler);
  const onReaderGone = interrupt(141); // As when `head` has read enough.
  process.stdout.on("error", onReaderGone);
  try {
    return await body({ after: (hook) => hooks.push(hook) });
  } finally {
    await close();
    process.stdout.off("error", onReaderGone);
    for (const [signal, handler] of Object.entries(signals)) process.off(signal, handler);
  }
}
