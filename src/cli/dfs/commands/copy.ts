import { type Command, type Invocation, TWO_OR_MORE, wholeNumber } from "../command.ts";
import { Copier, type CopyOptions } from "../copy/copier.ts";
import { checkDestination, isOnOneCluster, refuseNesting, targetIn } from "../copy/destination.ts";
import { hdfsPlace } from "../copy/hdfs-place.ts";
import { localPlace } from "../copy/local-place.ts";
import type { Place } from "../copy/place.ts";
import { existing, PathError } from "../item.ts";
import type { Shell } from "../shell.ts";
import { type Counted, joinCounted, mapCounted } from "../spool.ts";

const FILES_AT_ONCE = 8;
const FORCE = { f: "Replace files that exist" };
const PRESERVE = { p: "Keep times, owner and mode" };
const DIRECT = { d: "Write straight to the target, not to NAME._COPYING_ first" };
const PARALLEL = {
  "t [COUNT]": `How many files to copy at once. Default: ${FILES_AT_ONCE}`,
  "q [SIZE]": "Changes nothing: files are found as they are copied",
};

export const put: Command = {
  summary: "Copy local files and folders, or standard input for -, into HDFS",
  flags: { ...FORCE, ...PRESERVE, l: "One replica, which may be held in memory", ...DIRECT, ...PARALLEL },
  operands: "<localsrc> ... <dst>",
  run: (shell, invocation) => upload(shell, invocation, false),
};

export const copyFromLocal: Command = { ...put, summary: "The same as -put" };

export const moveFromLocal: Command = {
  ...put,
  summary: "As -put, and delete each local file once it is stored",
  run: (shell, invocation) => upload(shell, invocation, true),
};

async function upload(shell: Shell, { flags, operands }: Invocation, removesSources: boolean): Promise<void> {
  const [sources, pattern] = splitDestination(operands);
  const lazily = flags.has("l") ? { replication: 1, lazyPersist: true } : {};
  const destination = hdfsPlace(await shell.only(pattern), lazily);
  const copier = new Copier(shell, { ...copyOptions(flags), removesSources });
  if (sources.length === 1 && sources[0] === "-") return copier.copyInput(destination);
  await copier.copyAll(
    sources.map((source) => localPlace(source)),
    destination,
  );
}

export const get: Command = {
  summary: "Copy files and folders from HDFS to this machine",
  flags: {
    ...FORCE,
    ...PRESERVE,
    crc: "Write Hadoop's .NAME.crc beside each file",
    ignoreCrc: "Do not verify checksums",
    ...PARALLEL,
  },
  operands: "<src> ... <localdst>",
  async run(shell, { flags, operands }): Promise<void> {
    const [patterns, destination] = splitDestination(operands);
    const verify = !flags.has("ignoreCrc");
    const sources = mapCounted(await shell.expand(patterns), (item) => hdfsPlace(item, { verify }));
    const copier = new Copier(shell, copyOptions(flags));
    await copier.copyAll(sources, localPlace(destination, { writesChecksums: flags.has("crc") }));
  },
};

export const copyToLocal: Command = { ...get, summary: "The same as -get" };

export const cp: Command = {
  summary: "Copy files and folders within HDFS, between clusters, or to and from file:// paths",
  flags: {
    ...FORCE,
    "p[topax]": "Keep times, owner, permissions, ACL, extended attributes. With no letters, the first three",
    ...DIRECT,
    ...PARALLEL,
  },
  lateFlags: ["p"],
  operands: "<src> ... <dst>",
  operandCount: TWO_OR_MORE,
  async run(shell, { flags, operands }): Promise<void> {
    const [patterns, pattern] = splitDestination(operands);
    const isLocal = (operand: string): boolean => operand.startsWith("file:/");
    const destination = isLocal(pattern) ? localPlace(pattern) : hdfsPlace(await shell.only(pattern));
    const sources: Counted<Place>[] = [];
    for (const operand of patterns) {
      if (isLocal(operand)) sources.push([localPlace(operand)]);
      else sources.push(mapCounted(await shell.expand([operand]), (item) => hdfsPlace(item)));
    }
    await new Copier(shell, copyOptions(flags)).copyAll(joinCounted(sources), destination);
  },
};

export const mv: Command = {
  summary: "Rename files and folders, or move them into a folder",
  operands: "<src> ... <dst>",
  operandCount: TWO_OR_MORE,
  async run(shell, { operands }): Promise<void> {
    const [patterns, pattern] = splitDestination(operands);
    const destination = hdfsPlace(await shell.only(pattern));
    const items = await shell.expand(patterns);
    await checkDestination(destination, items.length, false);
    await shell.each(items, async (item) => {
      const source = hdfsPlace(existing(item));
      const target = await targetIn(destination, source.name);
      if (!isOnOneCluster(source, target)) throw new PathError("EXDEV", item.shown);
      if (item.stats?.isDirectory()) refuseNesting(source, target);
      if (await target.stat()) throw new PathError("EEXIST", target.shown);
      await source.moveTo(target, false);
    });
  },
};

function splitDestination(operands: string[]): [sources: string[], destination: string] {
  return operands.length < 2 ? [operands, "."] : [operands.slice(0, -1), operands.at(-1) as string];
}

function copyOptions(flags: Invocation["flags"]): CopyOptions {
  const count = flags.get("t");
  return {
    overwrites: flags.has("f"),
    isDirect: flags.has("d"),
    preserved: flags.has("p") ? flags.get("p") || "top" : "",
    filesAtOnce: count ? Math.max(1, wholeNumber(count, "number of files", 0)) : FILES_AT_ONCE,
  };
}
