import { posix } from "node:path";
import type { Command } from "../command.ts";
import { existing, type Item, looksLikeFolder, PathError, refuseFolder, statIfExists } from "../item.ts";
import { UsageError } from "../usage-error.ts";

export const mkdir: Command = {
  summary: "Make folders",
  flags: { p: "Make parents too, and accept a folder that exists" },
  operands: "<path> ...",
  async run(shell, { flags, operands }): Promise<void> {
    await shell.each(await shell.expand(operands), async ({ fs, path, shown, stats }) => {
      if (stats && !stats.isDirectory()) throw new PathError("ENOTDIR", shown);
      if (!flags.has("p")) {
        if (stats) throw new PathError("EEXIST", shown);
        const parent = posix.dirname(path);
        if (!(await statIfExists(fs, parent))) throw new PathError("ENOENT", fs.uri + parent);
      }
      if (!stats) await fs.mkdir(path, { recursive: true });
    });
  },
};

export const touchz: Command = {
  summary: "Make empty files. One that has any bytes is refused",
  operands: "<path> ...",
  async run(shell, { operands }): Promise<void> {
    await shell.each(await shell.expand(operands), async (item) => {
      if (item.stats) refuseFolder(existing(item));
      else await requireParent(item);
      if (item.stats?.size) throw new PathError("ENONZERO", item.shown);
      await item.fs.writeFile(item.path, "");
    });
  },
};

export const touch: Command = {
  summary: "Set the times of paths to now, and make an empty file of one that is missing",
  flags: {
    a: "Only the time of access",
    m: "Only the time of modification",
    "t yyyyMMdd:HHmmss": "This local time, not now",
    c: "Make no file",
  },
  lateFlags: ["t"],
  operands: "<path> ...",
  async run(shell, { flags, operands }): Promise<void> {
    const stamp = flags.get("t");
    const time = stamp === undefined ? new Date() : parseStamp(stamp);
    const atime = flags.has("m") && !flags.has("a") ? undefined : time;
    const mtime = flags.has("a") && !flags.has("m") ? undefined : time;
    await shell.each(await shell.expand(operands), async (item) => {
      if (!item.stats) {
        await requireParent(item);
        if (flags.has("c")) return;
        // Unlike "w", this cannot empty a file that has appeared in the meantime.
        await item.fs.writeFile(item.path, "", { flag: "a", replicated: false });
      }
      if (item.stats || stamp) await item.fs.utimes(item.path, atime, mtime);
    });
  },
};

async function requireParent(item: Item): Promise<void> {
  const { fs, path, shown } = item;
  if (looksLikeFolder(item) || !(await statIfExists(fs, posix.dirname(path)))) {
    throw new PathError("ENOENT", shown, fs.uri + path);
  }
}

function parseStamp(stamp: string): Date {
  const fields = /^(\d{4})(\d\d)(\d\d):(\d\d)(\d\d)(\d\d)$/.exec(stamp)?.slice(1).map(Number);
  if (!fields) throw new UsageError(`Write the time ${stamp} as yyyyMMdd:HHmmss`);
  const [year = 0, month = 1, ...rest] = fields;
  return new Date(year, month - 1, ...rest);
}
