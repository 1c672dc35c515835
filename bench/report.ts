import type { Result } from "./measure.ts";
import type { Ceiling, Target } from "./row.ts";

/** Digits are cut off, not rounded, so that no figure is shown as reaching a target that it misses. */
const figure = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, roundingMode: "trunc" }).format;

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

const withSpread = (values: number[], suffix = ""): string =>
  figure(median(values)) +
  suffix +
  (values.length > 1 ? ` (${figure(Math.min(...values))} to ${figure(Math.max(...values))})` : "");

/** A Markdown table. The first result is ours, and each ratio compares two samples of the same round. */
export function table(unit: string, results: Result[]): string {
  const [ours] = results;
  const head = ["", `${unit}/s`, `${ours.name}'s ratio`, "CPU s per million", "Peak MB per process"];
  const body = results.map(({ name, samples, peakMegabytes }) => {
    const ratios = samples.map(({ perSecond }, round) => ours.samples[round].perSecond / perSecond);
    const cpu = samples.map((sample) => sample.cpuSecondsPerMillion);
    return [
      name,
      withSpread(samples.map((sample) => sample.perSecond)),
      name === ours.name ? "" : withSpread(ratios, "×"),
      cpu.some(Boolean) ? withSpread(cpu) : "",
      peakMegabytes.map(figure).join(", "),
    ];
  });
  return markdown(head, body);
}

/** A line of the summary: the work, the peer, the ratio, the target, and whether that is met. */
export function verdict({ work, figure = "rate", times }: Target, [ours, ...others]: Result[]): string[] {
  const peers = others.filter(({ isLimit }) => !isLimit);
  const ratiosTo = ({ samples, peakMegabytes, bytesPerUnit }: Result): number[] => {
    if (figure === "size") return [bytesPerUnit / ours.bytesPerUnit];
    if (figure === "memory")
      return [Math.min(...peakMegabytes.map((peak, index) => peak / ours.peakMegabytes[index]))];
    return samples.map((theirs, round) => {
      const { perSecond, cpuSecondsPerMillion } = ours.samples[round];
      return figure === "rate"
        ? perSecond / theirs.perSecond
        : theirs.cpuSecondsPerMillion / cpuSecondsPerMillion;
    });
  };
  const [best] = peers.toSorted((a, b) => median(ratiosTo(a)) - median(ratiosTo(b)));
  const ratios = ratiosTo(best);
  return [work, best.name, withSpread(ratios, "×"), `${times}×`, median(ratios) >= times ? "met" : "missed"];
}

export function ceilingVerdict({ work, unit, under }: Ceiling, [ours]: Result[], size: number): string[] {
  const values =
    unit === "s" ? ours.samples.map(({ perSecond }) => size / perSecond) : [Math.max(...ours.peakMegabytes)];
  const outcome = median(values) < under ? "met" : "missed";
  return [work, "", withSpread(values, ` ${unit}`), `under ${under} ${unit}`, outcome];
}

export const summary = (verdicts: string[][]): string =>
  markdown(["Work", "Beside", "Result", "Target", ""], verdicts);

function markdown(head: string[], body: string[][]): string {
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((cells) => cells[column].length)));
  return [head, widths.map((width) => "-".repeat(Math.max(width, 3))), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}
