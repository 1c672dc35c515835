/**
 * Where every path and URI is taken apart and resolved, for the library, the shell and the agent alike.
 * `URL` would not do: in Hadoop's paths `%`, `?` and `#` are ordinary characters of a name.
 */
import { posix } from "node:path";
import { HowdahError } from "../base/errors.ts";
import { HdfsError } from "./errors.ts";

export const DEFAULT_PORT = 8020;
/** A mount table's name has no port. */
const DEFAULT_PORTS = new Map([
  ["hdfs", DEFAULT_PORT],
  ["webhdfs", 9870],
  ["swebhdfs", 9871],
]);

/** Which file system is meant. */
export interface FsAddress {
  /** In lower case. */
  readonly scheme: string;
  /** `host:port`, a nameservice or a mount table. Empty if none is named. */
  readonly authority: string;
}

/** Each part is as it was written. */
export interface UriParts {
  /** All that comes before `path`. Empty for a plain path. */
  readonly prefix: string;
  readonly scheme: string | undefined;
  /** Empty in `hdfs:///logs`, and undefined in `hdfs:/logs`. */
  readonly authority: string | undefined;
  readonly path: string;
}

/** Java reads `//host:port/folder` as a URI too. No name in HDFS may have a colon, so it cannot be a path. */
const URI_PREFIX = /^(?:([a-z][\w+.-]*):(?=\/)|(?=\/\/[^/]*:))(?:\/\/([^/]*))?/i;
/** Absolute, with no empty name and none that starts with a dot. Most are, and need no resolving. */
const NORMAL_PATH = /^(?!.*\/[./])\/.*[^/]$/s;

export function splitUri(text: string): UriParts {
  const [prefix = "", scheme, authority] = URI_PREFIX.exec(text) ?? [];
  return { prefix, scheme, authority, path: text.slice(prefix.length) };
}

/** Makes a path absolute. It may be relative to `home`, or a URI of the file system at `uri`. */
export function resolvePath(text: string, { uri, home }: { uri: string; home: string }): string {
  if (NORMAL_PATH.test(text)) return text;
  if (text === "") throw new HdfsError("ENOENT", { syscall: "resolve", path: text });
  const { prefix, scheme: written, authority = "", path } = splitUri(text);
  if (!prefix) return posix.resolve(home, path);
  const ourScheme = splitUri(uri).scheme;
  const scheme = written ?? ourScheme;
  const there = `${scheme}://${hostAndPort(authority)}`;
  const isOurs = authority ? withPort(there) === withPort(uri) : scheme?.toLowerCase() === ourScheme;
  if (isOurs) return posix.resolve("/", path);
  throw new HdfsError("EINVAL", { syscall: "resolve", path: there + path }, `The path is not on ${uri}`);
}

/** Whether `path` is `folder`, or is under it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(posix.join(folder, "/"));
}

/** A bare `host:port` is a NameNode's. As in Java, what is left out comes from `defaultFs`, if that is of the same kind. */
export function fsAddressOf(given = "", defaultFs = ""): FsAddress {
  const { prefix, scheme: written, authority: inUri = "", path } = splitUri(given.trim());
  const authority = hostAndPort((prefix ? inUri : path.replace(/^\/\//, "")).replace(/[/?#].*/s, ""));
  const scheme = written?.toLowerCase() ?? "hdfs";
  if (authority || !defaultFs) return { scheme, authority };
  const usual = fsAddressOf(defaultFs);
  return written === undefined || usual.scheme === scheme ? usual : { scheme, authority };
}

/** The NameNode or nameservice in a file system's address, which may be a bare `host:port`. Empty if it names none. */
export function authorityOf(address = ""): string {
  const { scheme, authority } = fsAddressOf(address);
  if (scheme === "hdfs") return authority;
  throw new HowdahError("ENOTSUP", `${scheme}:// does not name a NameNode. Give an hdfs:// address.`);
}

/** As in Java, a URI's user and password are ignored, and so is a colon with no port after it. */
function hostAndPort(authority: string): string {
  return authority.replace(/^.*@|:$/gs, "");
}

function withPort(uri: string): string {
  const lower = uri.toLowerCase();
  return /:\d+$/.test(uri) ? lower : `${lower}:${DEFAULT_PORTS.get(splitUri(lower).scheme ?? "") ?? ""}`;
}
