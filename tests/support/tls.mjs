import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { defer } from "./cleanup.mjs";
import { temporaryDirectory } from "./process.mjs";

/** Writes a `key` and a `certificate` that is its own CA, and gives their paths. */
export function createCertificate(folder, name = "IP:127.0.0.1") {
  const [key, certificate] = [join(folder, "key.pem"), join(folder, "certificate.pem")];
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext".split(
      " ",
    );
  const files = ["-keyout", key, "-out", certificate];
  execFileSync("openssl", [...request, `subjectAltName=${name}`, ...files], { stdio: "ignore" });
  return { key, certificate };
}

/** Puts TLS in front of a loopback server. Gives `url`, `wsUrl` and its own CA's `certificate` file. */
export async function startTls(t, serverUrl, { name } = {}) {
  const { key, certificate } = createCertificate(temporaryDirectory(t), name);
  const { hostname, port } = new URL(serverUrl);
  const server = createServer(
    { key: readFileSync(key), cert: readFileSync(certificate) },
    (client) => pipeline(client, connect(port, hostname), client, () => {}),
  ).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(t, () => server.close());
  const address = `127.0.0.1:${server.address().port}`;
  return { url: `https://${address}`, wsUrl: `wss://${address}`, certificate };
}
