import type { ContentSummary } from "../../../hdfs/index.ts";
import { ANY_NUMBER, type Command } from "../command.ts";
import { HUMAN_FLAG, JSON_FLAG, sizeFormat } from "../format.ts";
import { childrenOf, type ExistingItem } from "../item.ts";
import { Table } from "../table.ts";

const FILES_AHEAD = 32;

interface Measuring {
  readonly item: ExistingItem;
  readonly summary?: Promise<ContentSummary> | undefined;
}

export const du: Command = {
  summary: "Print the size of each entry of a folder, and the space that its replicas take",
  flags: {
    s: "One total for each path",
    ...HUMAN_FLAG,
    v: "A header",
    x: "Leave out what is only in snapshots",
    ...JSON_FLAG,
  },
  operands: "[<path> ...]",
  operandCount: ANY_NUMBER,
  async run(shell, { flags, operands }): Promise<void> {
    const table = new Table(["left", "left", "none"]);
    const measure = async ({ item, summary: asked }: Measuring): Promise<void> => {
      const { fs, path, shown } = item;
      const summary = await (asked ?? fs.contentSummary(path));
      const size = summary.size - (flags.has("x") ? summary.snapshots.size : 0);
      const spaceConsumed = summary.spaceConsumed - (flags.has("x") ? summary.snapshots.spaceConsumed : 0);
      if (flags.has("-json")) await shell.print(JSON.stringify({ path, size, spaceConsumed }));
      else table.add([...[size, spaceConsumed].map(sizeFormat(flags)), shown]);
    };
    await shell.visit(operands.length > 0 ? operands : ["."], (item) =>
      item.stats.isDirectory() && !flags.has("s")
        ? shell.each(askingAhead(item), measure)
        : measure({ item }),
    );
    const header = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"];
    await table.print(shell, flags.has("v") ? header : undefined);
  },
};

/** A file's summary costs little but the round trip, so several are asked for at once. A folder's may take minutes. */
async function* askingAhead(folder: ExistingItem): AsyncGenerator<Measuring> {
  const ahead: Measuring[] = [];
  for await (const item of childrenOf(folder)) {
    const summary = item.stats.isFile() ? item.fs.contentSummary(item.path) : undefined;
    // A failure is reported in its turn.
    summary?.catch(() => {});
    if (ahead.push({ item, summary }) === FILES_AHEAD) yield ahead.shift() as Measuring;
  }
  yield* ahead;
}

export const df: Command = {
  summary: "Print the cluster's capacity, and how much of it is used and free",
  flags: { ...HUMAN_FLAG, ...JSON_FLAG },
  operands: "[<path> ...]",
  operandCount: ANY_NUMBER,
  async run(shell, { flags, operands }): Promise<void> {
    const table = new Table(["left", "right", "right", "right", "right"]);
    await shell.visit(operands.length > 0 ? operands : ["/"], async ({ fs, path }) => {
      const { blocks: size, used, bavail: available } = await fs.statfs(path);
      if (flags.has("-json")) return shell.print(JSON.stringify({ uri: fs.uri, size, used, available }));
      const share = `${Math.round((100 * used) / size)}%`;
      table.add([fs.uri, ...[size, used, available].map(sizeFormat(flags)), share]);
    });
    await table.print(shell, ["Filesystem", "Size", "Used", "Available", "Use%"]);
  },
};
