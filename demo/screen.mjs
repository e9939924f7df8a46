// How the demo looks: numbered steps, narration, and the programs' own output behind a margin.
import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";

// Someone who watches needs time to read.
const READING_MS = process.stdout.isTTY ? 2500 : 0;
const MARGIN_COLOURS = { keeper: "cyan", relay: "magenta", webhook: "green", pager: "red" };

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);

let steps = 0;

export function heading(title) {
  console.log(`\n${paint("bold", `${++steps}. ${title}`)}`);
}

export async function step(title) {
  await sleep(READING_MS);
  heading(title);
}

export function say(text) {
  console.log(`   ${text}`);
}

/** Shows a command as a user would type it. */
export function showCommand(command, env = {}) {
  const settings = Object.entries(env).map(([name, value]) => `${name}=${value} `);
  say(paint("yellow", `$ ${settings.join("")}${command}`));
}

export function showLine(source, line) {
  const margin = `${source.padStart(7)} │`;
  const brief = line
    .replace(/^\S+Z (info: )?/, "")
    .replace(/(0x\p{Hex_Digit}{8})\p{Hex_Digit}{32,}/gu, "$1…");
  say(`${paint(MARGIN_COLOURS[source] ?? "gray", margin)} ${brief}`);
}
