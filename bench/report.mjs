// Results as Markdown tables, ready for the docs.

const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

export const ms = (value) => (value >= 1000 ? `${figure(value / 1000)} s` : `${figure(value)} ms`);
export const mib = (value) => `${figure(value)} MiB`;
export const verdict = (goal, isMet) => `${goal}: ${isMet ? "met" : "MISSED"}`;

/** How many times less than `theirs` we need, with the goal for that if there is one. */
export function ratio(theirs, ours, goal) {
  const times = `${(theirs / ours).toFixed(2)}x`;
  return goal ? `${times} (${verdict(`goal ${goal}x`, theirs / ours >= goal)})` : times;
}

/** The first row is the heading. */
export function printTable(title, [heading, ...rows]) {
  const widths = heading.map((_, column) =>
    Math.max(3, ...[heading, ...rows].map((row) => String(row[column] ?? "").length)),
  );
  const line = (cells) =>
    `| ${widths.map((width, column) => String(cells[column] ?? "").padEnd(width)).join(" | ")} |`;
  const rule = widths.map((width) => "-".repeat(width));
  console.log(["", `### ${title}`, "", ...[heading, rule, ...rows].map(line)].join("\n"));
}
