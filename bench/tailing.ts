/** What the rows about `taildir`'s framing share: a file appears, and is read into a memory channel and a null sink. */
import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { generatedLog } from "../harness/generated-log.ts";
import { BATCH_SIZE, flow } from "../harness/peers/main-job.ts";
import { monitoredAgent, timed } from "./agents.ts";
import type { Contender, Row, Stage } from "./row.ts";

export interface LogKind {
  name: string;
  keys: Record<string, string | number>;
  /** What the file has for the line of that number. */
  write(line: string, index: number): string;
  /** Whether that line starts an event. By default each does. */
  startsEvent?(index: number): boolean;
}

export const plainLines: LogKind = { name: "plain lines", keys: {}, write: (line) => line };

/** A container's clock, at a thousand lines a second. */
export const timeOf = (index: number): string =>
  new Date(1.7e12 + index).toISOString().replace("Z", "123456Z");

/** `script` is the command of another build. */
export async function tailing(kind: LogKind, { dir, use }: Stage, script?: string): Promise<Contender> {
  const home = join(dir, script ? "baseline" : kind.name.replace(/\W/g, ""));
  const logs = join(home, "pods/shop_web-5d78c9869d-x2x9k_0b1f6c1e/app");
  await mkdir(logs, { recursive: true });
  const source = {
    type: "TAILDIR",
    filegroups: "all",
    "filegroups.all": `${logs}/.*[.]log`,
    positionFile: join(home, "positions.json"),
    batchSize: BATCH_SIZE,
    ...kind.keys,
  };
  const config = flow(source, { type: "null", batchSize: BATCH_SIZE });
  const agent = use(await monitoredAgent("howdah", { config, dir: home, script }));
  let [lines, events, files] = [0, 0, 0];

  function* log(size: number): Generator<string> {
    let index = 0;
    for (const chunk of generatedLog(size, lines)) {
      const written = String(chunk)
        .trimEnd()
        .split("\n")
        .map((line) => {
          if (kind.startsEvent?.(index) ?? true) events++;
          return `${kind.write(line, index++)}\n`;
        });
      yield written.join("");
    }
    lines += size;
  }
  async function round(size: number): Promise<number> {
    const [staged, path] = [join(home, "staged"), join(logs, `${files++}.log`)];
    await pipeline(log(size), createWriteStream(staged, { flush: true }));
    const seconds = await timed(async () => {
      await rename(staged, path);
      await agent.reaches("EventTakeSuccessCount", events, 20);
    });
    await rm(path);
    return seconds;
  }
  return {
    name: kind.name,
    processes: [agent],
    round,
    check: () => agent.reaches("EventTakeSuccessCount", events),
  };
}

export const TAIL_ROW = { unit: "lines", size: 2_000_000 };

/** A row that compares one kind of log with the same lines when they are plain. */
export function besidePlainLines(kind: LogKind): Row {
  return {
    ...TAIL_ROW,
    title: `taildir on ${kind.name}, beside plain lines: 200 bytes a line, batches of 1,000`,
    targets: [{ work: `taildir: ${kind.name}`, times: 0.5 }],
    start: async (stage) => [await tailing(kind, stage), await tailing(plainLines, stage)],
  };
}
