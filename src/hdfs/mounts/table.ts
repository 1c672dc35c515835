import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { HowdahError } from "../../base/errors.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";
import { type FsAddress, fsAddressOf, isWithin, splitUri } from "../paths.ts";

/** A folder or file of another file system, shown at a path of the view. */
export interface MountLink {
  /** The mount point. */
  readonly at: string;
  readonly target: FsAddress;
  readonly targetPath: string;
}

/** Where a path of the view is stored. */
export interface MountedPath {
  readonly link: MountLink;
  /** On the link's target. */
  readonly path: string;
}

export const TABLE_KEYS = "fs.viewfs.mounttable";

/**
 * The links of one view. A path belongs to the longest mount point that it is under. Failing that, it is an internal
 * folder if it is above a mount point, and so exists only in the table. Any other path belongs to the fallback.
 */
export class MountTable {
  readonly name: string;
  /** Longest first. `linkMergeSlash` is a link at the root. */
  readonly links: readonly MountLink[];
  readonly fallback: MountLink | undefined;
  readonly homePrefix: string;

  /** Gives nothing if no key is of this table. */
  static read(conf: Configuration, name: string): MountTable | undefined {
    const prefix = `${TABLE_KEYS}.${name}.`;
    const own = [`${TABLE_KEYS}.default.name.key`, `${prefix}homedir`];
    const keys = conf.keys().filter((key) => key.startsWith(prefix) && !own.includes(key));
    const links = new Map<string, MountLink>();
    let fallback: MountLink | undefined;
    for (const key of keys) {
      const kind = key.slice(prefix.length);
      const link = readLink(conf, key, mountPointOf(key, kind));
      if (kind === "linkMergeSlash" && keys.length > 1)
        throw badKey(key, "allows no other link in its table");
      if (kind === "linkFallback") fallback = link;
      else if (links.has(link.at)) throw badKey(key, `is the second link at ${link.at}. Remove one`);
      else links.set(link.at, link);
    }
    if (keys.length === 0) return undefined;
    return new MountTable(name, [...links.values()], fallback, conf.get(`${prefix}homedir`) ?? "/user");
  }

  private constructor(name: string, links: MountLink[], fallback: MountLink | undefined, homePrefix: string) {
    this.name = name;
    this.links = links.sort((one, other) => other.at.length - one.at.length);
    this.fallback = fallback;
    this.homePrefix = homePrefix;
  }

  /** The fallback first. */
  get allLinks(): MountLink[] {
    return this.fallback ? [this.fallback, ...this.links] : [...this.links];
  }

  /** Undefined for an internal folder, and for a path that no link covers. */
  resolve(path: string): MountedPath | undefined {
    const link = this.#linkOver(path) ?? (this.isInternal(path) ? undefined : this.fallback);
    return link && through(link, path);
  }

  isInternal(path: string): boolean {
    return this.links.some(({ at }) => isWithin(at, path)) && !this.#linkOver(path);
  }

  /** The names that the table puts in an internal folder. */
  namesIn(folder: string): string[] {
    const below = this.links.filter(({ at }) => isWithin(at, folder));
    return [...new Set(below.map(({ at }) => posix.relative(folder, at).split("/", 1)[0] as string))];
  }

  #linkOver(path: string): MountLink | undefined {
    return this.links.find(({ at }) => isWithin(path, at));
  }
}

/** `path` is at or under the link's mount point. */
export function through(link: MountLink, path: string): MountedPath {
  return { link, path: posix.resolve(link.targetPath, `./${path.slice(link.at.length)}`) };
}

function mountPointOf(key: string, kind: string): string {
  if (kind === "linkFallback" || kind === "linkMergeSlash") return "/";
  // To pass over a link would send its files to the wrong place.
  const [unsupported] = /^link(Regex|Nfly|Merge)(?=\.)/.exec(kind) ?? [];
  if (unsupported)
    throw new HowdahError("ENOTSUP", `${key}: ${unsupported} is not supported. Use plain links.`);
  if (!kind.startsWith("link./"))
    throw badKey(
      key,
      "is not a key of a mount table. It has link./PATH, linkFallback, linkMergeSlash and homedir",
    );
  const at = posix.resolve(kind.slice("link.".length));
  if (at === "/") throw badKey(key, "mounts the root. Use linkFallback or linkMergeSlash for that");
  return at;
}

function readLink(conf: Configuration, key: string, at: string): MountLink {
  const value = conf.get(key) ?? "";
  const { scheme, path } = splitUri(value);
  if (!scheme)
    throw invalidSetting(key, value, "Give the whole address, such as hdfs://namenode:8020/folder");
  const target = fsAddressOf(value, conf.get("fs.defaultFS"));
  return { at, target, targetPath: posix.resolve("/", percentDecode(path)) };
}

function badKey(key: string, problem: string): HowdahError {
  return new HowdahError("ERR_CONFIG", `${key} ${problem}.`);
}
