// Several instances of keeper and relay on one database, each as if on a machine of its own.
import { startJob } from "./job.mjs";
import { startLink } from "./postgres.mjs";
import { until } from "./until.mjs";

/** The settings of a relay that publishes to these mock services. */
export const publishingTo = (...services) => ({
  RELAY_PUBLISH: "true",
  PUBLISH_TO: services.map(({ name }) => name).join(),
  PUBLISH_SETTLE_MS: "200",
  ...Object.assign({}, ...services.map(({ env }) => env)),
});

/** A startJob, with the same options, whose state is in a new database of `postgres`. */
export async function startCluster(t, postgres, { env, ...options } = {}) {
  const url = postgres.createDatabase();
  const setup = await startJob(t, { env: { DATABASE_URL: url, ...env }, ...options });
  const instances = new Map();
  const query = (sql) => postgres.query(url, sql);
  return {
    ...setup,
    url,
    query,

    /** Starts `<service> run` behind a `link` of its own, and waits until it leads or stands by. */
    async launch(service, env) {
      const link = await startLink(t, url);
      const run = setup.app.start(`${service} run --json`, { DATABASE_URL: link.url, ...env });
      instances.set(run.pid, Object.assign(run, { link }));
      await run.waitForText(/standing by|has started/);
      return run;
    },

    /** The instance that holds the service's lease, once there is one other than `former`. */
    leader(service, former) {
      const sql = `SELECT pid FROM state WHERE service = '${service}'
        AND lease_end_ms > extract(epoch FROM now()) * 1000`;
      const holder = () => instances.get(Number(query(sql)));
      return until(
        () => {
          const run = holder();
          return run?.running && run !== former && run;
        },
        { what: `a leader of the ${service}`, everyMs: 50 },
      );
    },
  };
}

export const freeze = (run) => process.kill(run.pid, "SIGSTOP");
export const thaw = (run) => process.kill(run.pid, "SIGCONT");
