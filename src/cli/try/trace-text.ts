import { isUtf8 } from "node:buffer";
import type { TriedEvent, TriedStep } from "../../agent/index.ts";

type ShownEvent = NonNullable<TriedStep["event"]>;

/** The lines that show an event's way. Each line of a body has a bar before it, so that none can pass for a step. */
export function traceLines({ file, line, steps }: TriedEvent, number: number): string[] {
  const origin = [file, line && `line ${line}`].filter(Boolean).join(", ");
  const lines = [`Event ${number}${origin && `: ${origin}`}`];
  let [previous, shown]: (ShownEvent | undefined)[] = [];
  for (const step of steps) {
    const { kind, event } = step;
    const indent = "  ".repeat(step.depth + 1);
    const change = kind === "interceptor" && previous && event ? changeOf(previous, event) : undefined;
    lines.push(indent + headingOf(step, change));
    const details = step.warnings.map((warning) => `WARNING: ${warning}`);
    if (event && kind !== "interceptor") {
      if (!shown || headersOf(shown) !== headersOf(event)) details.push(`headers ${headersOf(event)}`);
      if (!shown?.body.equals(event.body)) details.push(...bodyLines(event.body));
      shown = event;
    }
    lines.push(...details.map((detail) => `${indent}    ${detail}`));
    previous = event ?? previous;
  }
  return lines;
}

function headingOf(step: TriedStep, change: string | undefined): string {
  const { agent, kind, name, type, depth, outcome, destination, reason } = step;
  const title =
    kind === "selector"
      ? kind
      : `${kind} ${name}${kind === "source" && depth > 0 ? ` of agent ${agent}` : ""}`;
  const verdict = outcome === "dropped" || outcome === "set aside" ? outcome.toUpperCase() : change;
  const said = [verdict, reason].filter(Boolean).join(": ");
  return `${title} (${type})${destination ? ` -> ${destination}` : ""}${said && `: ${said}`}`;
}

function changeOf(before: ShownEvent, after: ShownEvent): string {
  const changes = [
    ...[...after.headers]
      .filter(([name, value]) => before.headers.get(name) !== value)
      .map(([name, value]) => `sets ${name} to ${JSON.stringify(value)}${timeOf(name, value)}`),
    ...[...before.headers.keys()].filter((name) => !after.headers.has(name)).map((name) => `removes ${name}`),
    ...(before.body.equals(after.body) ? [] : ["changes the body"]),
  ];
  return changes.join(", ") || "no change";
}

/** A date pattern with `mm` for `MM` parses, and only the time that it gives shows the mistake. */
function timeOf(name: string, value: string): string {
  return name === "timestamp" && /^-?\d{1,15}$/.test(value)
    ? ` (${new Date(Number(value)).toISOString()})`
    : "";
}

const headersOf = ({ headers }: ShownEvent): string => JSON.stringify(Object.fromEntries(headers));

function bodyLines(body: Buffer): string[] {
  const lines = body
    .toString()
    .split("\n")
    .map((text, index) => `${index === 0 ? "body" : "    "}  | ${text}`);
  return isUtf8(body) ? lines : [...lines, `(${body.length} bytes, which are not UTF-8)`];
}
