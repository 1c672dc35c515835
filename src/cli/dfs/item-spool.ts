import { posix } from "node:path";
import type { FileSystem, Stats } from "../../hdfs/index.ts";
import { Spool } from "./spool.ts";

const FIELDS = [
  "size",
  "mode",
  "owner",
  "group",
  "mtimeMs",
  "atimeMs",
  "replication",
  "blockSize",
  "hasAcl",
  "isErasureCoded",
] as const;

/** What the shell's commands use of a `Stats`. */
export type ItemStats = Pick<
  Stats,
  (typeof FIELDS)[number] | "path" | "name" | "mtime" | "atime" | "isFile" | "isDirectory"
>;

/** A path that exists. */
export interface ExistingItem {
  readonly fs: FileSystem;
  readonly path: string;
  /** The path in the form in which the user wrote it: relative, absolute or a URI. */
  readonly shown: string;
  readonly stats: ItemStats;
  /** The name of its erasure coding policy, if the command has asked for that. */
  readonly policy?: string | undefined;
}

export type ItemOrder = (one: ExistingItem, other: ExistingItem) => number;

type Kind = "file" | "folder" | "link";
type PackedItem = [
  fs: number,
  path: string,
  shown: string,
  policy: string | null,
  kind: Kind,
  ...fields: unknown[],
];

/** Any number of items, to be gone through once, in `order` or else as they were added. */
export function itemSpool(order?: ItemOrder): Spool<ExistingItem, PackedItem> {
  const fileSystems: FileSystem[] = [];
  return new Spool<ExistingItem, PackedItem>({
    compare: order,
    pack({ fs, path, shown, policy = null, stats }) {
      if (!fileSystems.includes(fs)) fileSystems.push(fs);
      const kind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "link";
      const fields = FIELDS.map((field) => stats[field]);
      return [fileSystems.indexOf(fs), path, shown === path ? "" : shown, policy, kind, ...fields];
    },
    unpack([fs, path, shown, policy, kind, ...fields]) {
      const stats = new UnpackedStats(path, kind);
      for (const [at, field] of FIELDS.entries()) Reflect.set(stats, field, fields[at]);
      return {
        fs: fileSystems[fs] as FileSystem,
        path,
        shown: shown || path,
        policy: policy ?? undefined,
        stats: stats as unknown as ItemStats,
      };
    },
  });
}

class UnpackedStats {
  readonly path: string;
  declare readonly mtimeMs: number;
  declare readonly atimeMs: number;
  readonly #kind: Kind;

  constructor(path: string, kind: Kind) {
    this.path = path;
    this.#kind = kind;
  }

  get name(): string {
    return posix.basename(this.path);
  }

  get mtime(): Date {
    return new Date(this.mtimeMs);
  }

  get atime(): Date {
    return new Date(this.atimeMs);
  }

  isFile(): boolean {
    return this.#kind === "file";
  }

  isDirectory(): boolean {
    return this.#kind === "folder";
  }
}

const ESCAPED_IN_URI = /[^\w!$&-;=@~\x80-\uffff]/g;

/** Java compares paths as they are written in a URI. */
export function byPath({ path: one }: ExistingItem, { path: other }: ExistingItem): number {
  const [a, b] = [
    one.replace(ESCAPED_IN_URI, encodeURIComponent),
    other.replace(ESCAPED_IN_URI, encodeURIComponent),
  ];
  return Number(a > b) - Number(a < b);
}
