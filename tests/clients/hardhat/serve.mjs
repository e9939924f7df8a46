// The server of `hardhat node`, without the command line's telemetry and search for updates.
import hardhat from "hardhat";

const server = await hardhat.run("node:create-server", {
  hostname: "127.0.0.1",
  port: 0,
  provider: hardhat.network.provider,
});
const { address, port } = await server.listen();
console.log(`http://${address}:${port}`);
process.stdin.resume().on("end", () => process.exit());
