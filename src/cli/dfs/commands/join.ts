import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { HowdahError } from "../../../hdfs/index.ts";
import { ANY_NUMBER, type Command, TWO_OR_MORE } from "../command.ts";
import { checksumFileOf } from "../copy/checksum-file.ts";
import { localPlace } from "../copy/local-place.ts";
import { ProgressBar } from "../copy/progress.ts";
import { existing, PathError, refuseFolder, sortedChildrenOf } from "../item.ts";
import { itemSpool } from "../item-spool.ts";

export const getmerge: Command = {
  summary: "Join files, and the files directly in folders, into one local file",
  flags: { nl: "A newline after each", "skip-empty-file": "No newline for an empty file" },
  operands: "<src> ... <localdst>",
  operandCount: TWO_OR_MORE,
  async run(shell, { flags, operands }): Promise<void> {
    const target = localPlace(operands.pop() as string);
    if ((await target.stat())?.isDirectory()) throw new PathError("EISDIR", target.shown);
    const files = itemSpool();
    using progress = new ProgressBar();
    await shell.visit(operands, async (item) => {
      for (const file of item.stats.isDirectory() ? await sortedChildrenOf(item) : [item]) {
        if (!file.stats.isFile()) continue;
        files.add(file);
        progress.expect(file.stats.size);
      }
    });
    if (shell.hasFailed) return;
    async function* merged(): AsyncGenerator<Uint8Array> {
      for (const { fs, path } of files) {
        const file = await fs.open(path);
        yield* progress.count(file.chunks());
        if (flags.has("nl") && (file.size > 0 || !flags.has("skip-empty-file"))) yield Buffer.from("\n");
      }
    }
    await target.parent().mkdir();
    // With the old file's checksums beside it, Hadoop would take the new one for damaged.
    await rm(checksumFileOf(target.path), { force: true });
    // Straight into the target, which is often /dev/stdout or a named pipe.
    await pipeline(merged, createWriteStream(target.path));
  },
};

export const appendToFile: Command = {
  summary: "Add local files, or standard input for -, to the end of a file, which is made if it is missing",
  flags: { n: "Start a new block" },
  operands: "<localsrc> ... <dst>",
  operandCount: ANY_NUMBER,
  async run(shell, { flags, operands }): Promise<void> {
    if (operands.length < 2) throw new HowdahError("EINVAL", "missing destination argument");
    const { fs, path } = await shell.only(operands.pop() as string);
    const isPiped = operands.includes("-");
    if (isPiped && operands.length > 1) {
      throw new HowdahError("EINVAL", "stdin (-) must be the sole input argument when present");
    }
    // Java reads these past its checksum layer too.
    const sources = isPiped ? [] : operands.map((operand) => localPlace(operand, { ignoresChecksums: true }));
    using progress = new ProgressBar();
    // An append cannot be taken back, so none begins unless all its sources are there.
    for (const source of sources) {
      const stats = await source.stat();
      if (!stats || stats.isDirectory()) throw new PathError(stats ? "EISDIR" : "ENOENT", source.shown);
      progress.expect(stats.size);
    }
    async function* joined(): AsyncGenerator<Uint8Array> {
      if (isPiped) yield* process.stdin;
      for (const source of sources) yield* progress.count(await source.read());
    }
    await fs.appendFile(path, joined(), { createParents: true, newBlock: flags.has("n") });
  },
};

export const concat: Command = {
  summary: "Move the blocks of two or more files to the end of another in the same folder",
  operands: "<target> <src> <src> ...",
  operandCount: ANY_NUMBER,
  async run(shell, { operands }): Promise<void> {
    const items = [...(await shell.expand(operands))];
    if (shell.hasFailed) return;
    const [target, ...sources] = items;
    if (!target || sources.length < 2)
      throw new HowdahError("EINVAL", "Name a target and at least two sources");
    for (const item of items) {
      refuseFolder(existing(item));
      if (item.fs.uri !== target.fs.uri) throw new PathError("EXDEV", item.shown);
    }
    await target.fs.concat(
      target.path,
      sources.map(({ path }) => path),
    );
  },
};
