import { constants } from "node:fs";
import { HdfsError } from "../../../hdfs/index.ts";
import { type Command, checkCount, JUST_ONE } from "../command.ts";
import { formatJson, formatMode, formatTime, JSON_FLAG } from "../format.ts";
import { type ExistingItem, existing, refuseFolder } from "../item.ts";
import type { ItemStats } from "../item-spool.ts";
import { UsageError } from "../usage-error.ts";

const FIELDS: Record<string, (stats: ItemStats) => string | number> = {
  a: ({ mode }) => mode.toString(8),
  A: ({ mode }) => formatMode(mode),
  b: ({ size }) => size,
  F: (stats) => (stats.isDirectory() ? "directory" : stats.isFile() ? "regular file" : "symlink"),
  g: ({ group }) => group,
  n: ({ name }) => name,
  o: ({ blockSize }) => blockSize,
  r: ({ replication }) => replication,
  u: ({ owner }) => owner,
  x: ({ atime }) => formatTime(atime),
  X: ({ atimeMs }) => atimeMs,
  y: ({ mtime }) => formatTime(mtime),
  Y: ({ mtimeMs }) => mtimeMs,
};

export const stat: Command = {
  summary:
    "Print facts in a format, by default %y: %a %A mode, %b size, %F type, %g group, %n name, %o block size, " +
    "%r replicas, %u owner, %x %X accessed, %y %Y modified (as a date, and in milliseconds)",
  flags: { R: "All that is under a folder too", ...JSON_FLAG },
  operands: "[<format>] <path> ...",
  async run(shell, { flags, operands }): Promise<void> {
    const format = (operands[0]?.includes("%") && operands.shift()) || "%y";
    checkCount(operands, 1);
    const fill = ({ stats }: ExistingItem): string =>
      format.replace(/%(.?)/gs, (_, letter: string) => String(FIELDS[letter]?.(stats) ?? letter));
    const describe = flags.has("-json") ? formatJson : fill;
    await shell.visit(operands, (item) => shell.print(describe(item)), { recursive: flags.has("R") });
  },
};

const TESTS: Record<string, (item: ExistingItem) => boolean | Promise<boolean>> = {
  d: ({ stats }) => stats.isDirectory(),
  e: () => true,
  f: ({ stats }) => stats.isFile(),
  s: ({ stats }) => stats.size > 0,
  z: ({ stats }) => stats.size === 0,
  r: (item) => isAllowed(item, constants.R_OK),
  w: (item) => isAllowed(item, constants.W_OK),
};

export const test: Command = {
  summary: "Exit with 0 if a path is as the one flag says, and otherwise with 1",
  flags: {
    d: "A folder",
    e: "Exists",
    f: "A file",
    s: "Not empty",
    z: "Of length zero",
    r: "May be read",
    w: "May be written",
  },
  operands: "<path>",
  operandCount: JUST_ONE,
  async run(shell, { flags, operands }): Promise<void> {
    const [holds, another] = [...flags.keys()].map((flag) => TESTS[flag]);
    if (!holds || another)
      throw new UsageError(holds ? "Only one test flag is allowed" : "No test flag given");
    await shell.each(await shell.expand(operands), async (item) => {
      if (!item.stats || !(await holds(existing(item)))) shell.fail();
    });
  },
};

async function isAllowed({ fs, path }: ExistingItem, mode: number): Promise<boolean> {
  try {
    await fs.access(path, mode);
    return true;
  } catch (error) {
    if (error instanceof HdfsError && ["EACCES", "ENOENT"].includes(error.code)) return false;
    throw error;
  }
}

export const checksum: Command = {
  summary: "Print the checksum that the DataNodes work out for a file",
  flags: { v: "The block size too" },
  operands: "<src> ...",
  run: (shell, { flags, operands }) =>
    shell.visit(operands, async (item) => {
      refuseFolder(item);
      const sum = await item.fs.checksum(item.path);
      const columns = [item.shown, ...(sum ? [sum.algorithm, sum.bytes.toString("hex")] : ["NONE"])];
      if (flags.has("v")) columns.push(`BlockSize=${item.stats.blockSize}`);
      await shell.print(columns.join("\t"));
    }),
};
