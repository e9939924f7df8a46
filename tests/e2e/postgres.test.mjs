// The tests that lean hardest on the store, again on PostgreSQL. `STORE=postgres make e2e` runs all.
process.env.STORE = "postgres";

await import("./keeper-pending.test.mjs");
await import("./publish-queues.test.mjs");
