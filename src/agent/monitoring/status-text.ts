import { escapeControls } from "../contracts/reporter.ts";
import type { AgentStatus, NodeStatus, Remark } from "./status.ts";

const BARS = "▁▂▃▄▅▆▇█";
const POINTS_PER_BAR = 4;

/** The live page as text for a terminal. */
export function formatStatus({ name, label, facts, remarks, nodes }: AgentStatus): string {
  const rows = nodes.map((node) => [
    `${node.kind} ${node.name}`,
    node.type,
    node.label,
    `${node.rate} events/s`,
    barsOf(node.chart),
  ]);
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  const lines = [
    `Agent ${name}: ${label} (${facts.join(", ")})`,
    ...remarks.map(remarkLine),
    ...nodes.flatMap((node, index) => [
      "",
      (rows[index] as string[]).map((cell, column) => cell.padEnd(widths[column] as number)).join("  "),
      ...detailsOf(node),
    ]),
  ];
  return lines.map((line) => escapeControls(line).trimEnd()).join("\n");
}

function detailsOf({ kind, channels, facts, interceptors, remarks }: NodeStatus): string[] {
  const wiring = channels.length > 0 ? [`${kind === "source" ? "to" : "from"} ${channels.join(" ")}`] : [];
  return [
    `  ${[...wiring, ...facts].join(", ")}`,
    ...interceptors.map(({ name, type, facts }) => `  interceptor ${name} (${type}): ${facts.join(", ")}`),
    ...remarks.map(remarkLine),
  ];
}

const remarkLine = ({ label, age, message }: Remark): string =>
  `  ${label}${age ? ` (${age})` : ""}: ${message}`;

function barsOf(chart: readonly number[]): string {
  const peaks = Array.from({ length: chart.length / POINTS_PER_BAR }, (_, bar) =>
    Math.max(...chart.slice(bar * POINTS_PER_BAR, (bar + 1) * POINTS_PER_BAR)),
  );
  const highest = Math.max(...peaks) || 1;
  return peaks.map((peak) => BARS[Math.ceil((peak / highest) * (BARS.length - 1))]).join("");
}
