import { resolve } from "node:path";

/** An absolute path, from one relative to the top of the checkout. */
export const projectPath = (...parts) => resolve(import.meta.dirname, "../..", ...parts);
