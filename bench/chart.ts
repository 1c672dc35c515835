/** Draws the summary table of docs/benchmarks.md as docs/benchmarks.svg: `npx tsx bench/chart.ts`. */
import { readFileSync, writeFileSync } from "node:fs";

const page = readFileSync(new URL("../docs/benchmarks.md", import.meta.url), "utf8");
const numberIn = (cell: string) => Number.parseFloat(cell.replace(/^\D+|,/g, ""));
const bars = page
  .split("\n")
  .map((line) => line.split("|").map((cell) => cell.trim()))
  .filter((cells) => ["met", "missed"].includes(cells[5]) && cells[4].endsWith("×"))
  .map(([, work, , times, target, outcome]) => ({
    work,
    times: numberIn(times),
    target: numberIn(target),
    outcome,
  }));

const [WIDTH, LABELS, ROW, TOP] = [900, 400, 22, 34];
const [LOWEST, HIGHEST] = [0.2, 3000];
const x = (times: number) =>
  Math.round(LABELS + ((WIDTH - LABELS - 50) * Math.log(times / LOWEST)) / Math.log(HIGHEST / LOWEST));
const height = TOP + bars.length * ROW + 30;
const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("`", "");

const grid = [1, 10, 100, 1000].map(
  (times) =>
    `<path d="M${x(times)} ${TOP - 6}V${height - 30}" stroke="#bbb"/><text x="${x(times)}" y="${TOP - 12}" text-anchor="middle">${times}×</text>`,
);
const rows = bars.map(({ work, times, target, outcome }, index) => {
  const y = TOP + index * ROW;
  return [
    `<text x="${LABELS - 8}" y="${y + 13}" text-anchor="end">${escaped(work)}</text>`,
    `<path d="M${x(1)} ${y + 9}H${x(times)}" stroke="${outcome === "met" ? "#1a8a4a" : "#e08a1e"}" stroke-width="14"/>`,
    `<path d="M${x(target)} ${y}v18" stroke="#222" stroke-width="2"/>`,
    `<text x="${Math.max(x(times), x(target), x(1)) + 6}" y="${y + 13}">${times}×</text>`,
  ].join("");
});
const legend = `<text x="${LABELS}" y="${height - 10}">Times better than the best peer. The mark is the target; orange misses it.</text>`;

writeFileSync(
  new URL("../docs/benchmarks.svg", import.meta.url),
  [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#222">`,
    `<title>howdah against its peers</title><rect width="100%" height="100%" fill="#fff"/>`,
    ...grid,
    ...rows,
    legend,
    "</svg>\n",
  ].join("\n"),
);
