import { type Command, TWO_OR_MORE, wholeNumber } from "../command.ts";
import { type ExistingItem, existing, type Item, PathError, refuseFolder } from "../item.ts";
import { polls } from "../polls.ts";
import { UsageError } from "../usage-error.ts";

const SAFE_LIMIT_KEY = "hadoop.shell.safely.delete.limit.num.files";
const TRUNCATE_POLL_MS = 200;

export const rm: Command = {
  summary: "Delete files and folders, or move them to the trash where that is on",
  flags: {
    f: "Accept a path that is missing",
    r: "Folders too, with all that is in them",
    R: "The same as -r",
    skipTrash: "Delete for good, even where the trash is on",
    safely: `Ask before deleting more files than ${SAFE_LIMIT_KEY}, by default 100`,
  },
  operands: "<src> ...",
  async run(shell, { flags, operands }): Promise<void> {
    const recursive = flags.has("r") || flags.has("R");
    await using prompt = flags.has("safely") ? await openPrompt() : undefined;
    await shell.each(await shell.expand(operands, { quiet: flags.has("f") }), async (item) => {
      const { fs, path, shown } = item;
      if (!item.stats && flags.has("f")) return;
      if (existing(item).stats.isDirectory() && !recursive) throw new PathError("EISDIR", shown);
      const trashed = flags.has("skipTrash") ? undefined : await fs.moveToTrash(path);
      const to = trashed?.startsWith("/") ? fs.uri + trashed : trashed;
      if (to) return shell.warn(`Moved: '${fs.storedAt(path)}' to trash at: ${to}`);
      if (prompt && !(await isWanted(item, prompt))) return shell.warn("Delete aborted at user request.");
      await fs.rm(path, { recursive });
      await shell.print(`Deleted ${shown}`);
    });
  },
};

interface Prompt extends AsyncDisposable {
  /** The end of the input is a no. */
  confirm(question: string): Promise<boolean>;
}

/** Standard input is left alone until there is a question: a script's loop may be reading it. */
async function openPrompt(): Promise<Prompt> {
  const { createInterface } = await import("node:readline");
  let answers: AsyncIterator<string> | undefined;
  return {
    async confirm(question): Promise<boolean> {
      answers ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
      for (;;) {
        process.stderr.write(`${question} (Y or N) `);
        const { done, value } = await answers.next();
        if (done || /^no?$/i.test(value.trim())) return false;
        if (/^y(es)?$/i.test(value.trim())) return true;
      }
    },
    async [Symbol.asyncDispose](): Promise<void> {
      if (answers) process.stdin.destroy();
    },
  };
}

async function isWanted({ fs, path }: Item, prompt: Prompt): Promise<boolean> {
  const limit = wholeNumber(fs.setting(SAFE_LIMIT_KEY)?.trim() ?? "100", `setting ${SAFE_LIMIT_KEY}`, 0);
  if (limit === 0) return true;
  const { files } = await fs.contentSummary(path);
  return files <= limit || prompt.confirm(`Proceed deleting ${files} files?`);
}

export const rmdir: Command = {
  summary: "Delete empty folders",
  flags: { "-ignore-fail-on-non-empty": "Pass over a folder that is not empty" },
  operands: "<dir> ...",
  run: (shell, { flags, operands }) =>
    shell.visit(operands, async ({ fs, path, shown, stats }) => {
      if (!stats.isDirectory()) throw new PathError("ENOTDIR", shown);
      const isEmpty = (await fs.opendir(path).next()).done;
      if (isEmpty) await fs.rmdir(path);
      else if (!flags.has("-ignore-fail-on-non-empty")) throw new PathError("ENOTEMPTY", shown);
    }),
};

export const expunge: Command = {
  summary: "Delete what has had its time in the trash, and start the clock for what is new there",
  flags: { immediate: "Delete all that is in the trash", "fs URI": "The trash of this file system" },
  operands: "",
  operandCount: [0, 0],
  async run(shell, { flags }): Promise<void> {
    const fs = await shell.fileSystemOf(flags.get("fs") ?? "/");
    await fs.expungeTrash({ immediate: flags.has("immediate") });
  },
};

export const truncate: Command = {
  summary: "Shorten files to a length in bytes",
  flags: { w: "Wait until the DataNodes have cut the last block" },
  operands: "<length> <path> ...",
  operandCount: TWO_OR_MORE,
  async run(shell, { flags, operands: [amount = "", ...paths] }): Promise<void> {
    const length = wholeNumber(amount, "length", 0);
    const report = ({ shown }: Item): Promise<void> => shell.print(`Truncated ${shown} to length: ${length}`);
    const unfinished: ExistingItem[] = [];
    await shell.visit(paths, async (item) => {
      const { fs, path, shown, stats } = item;
      refuseFolder(item);
      if (length > stats.size) {
        const sizes = `Current size: ${stats.size}, truncate size: ${length}.`;
        throw new UsageError(`Cannot truncate to a larger file size. ${sizes}`);
      }
      if (await fs.truncate(path, length, { wait: false })) return report(item);
      if (flags.has("w")) return void unfinished.push(item);
      const advice = "Wait for block recovery to complete before further updating this file.";
      await shell.print(`Truncating ${shown} to length: ${length}. ${advice}`);
    });
    for (const item of unfinished) {
      await shell.write(`Waiting for ${item.shown} ...\n`);
      for await (const _ of polls(item, TRUNCATE_POLL_MS, "Check the DataNodes of the file's last block")) {
        if (await item.fs.isFileClosed(item.path)) break;
      }
      await report(item);
    }
  },
};
