// The sources of an npm package, without its dependencies.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectPath } from "./paths.mjs";

/** Unpacks `part` of the package into `folder` and calls `adapt`, unless that has been done. */
export function unpackOnce(name, folder, part, adapt) {
  const cwd = projectPath(folder);
  const done = join(cwd, "done");
  if (existsSync(done)) return;
  mkdirSync(cwd, { recursive: true });
  const options = { cwd, encoding: "utf8" };
  const archive = execFileSync("npm", ["pack", "--silent", name], options);
  execFileSync("tar", ["xzf", archive.trim(), part], options);
  adapt();
  writeFileSync(done, "");
}
