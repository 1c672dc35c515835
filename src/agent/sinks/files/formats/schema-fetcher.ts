/** Any sender can put an address in a header, so the agent goes only where its own config points. */
import { createReadStream } from "node:fs";
import { untilAborted } from "../../../../base/deadline.ts";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import { type ConnectOptions, connect, type FileSystem, HdfsError } from "../../../../hdfs/index.ts";
import { splitUri } from "../../../../hdfs/paths.ts";
import { httpGet } from "../../../../net/http-get.ts";

/** How a sink reaches HDFS, as its own user. */
export interface HdfsAccess {
  /** The file system that it writes to, if that is one. */
  readonly own?: FileSystem | undefined;
  readonly connectOptions: ConnectOptions;
}

export interface SchemaFetcherOptions {
  readonly defaultUrl: string | undefined;
  readonly allowedPrefixes: readonly URL[];
  readonly hdfs: HdfsAccess;
}

const MAX_SCHEMA_BYTES = 1024 * 1024;
const MAX_ADDRESS_LENGTH = 2048;
export const HTTP_TIMEOUT_MS = 10_000;
/** Long enough to fail over from a frozen NameNode, and to pass over a silent DataNode. */
export const HDFS_TIMEOUT_MS = 90_000;
const BUSY_STATUSES = [408, 429, 502, 503, 504];
/** What a server may read as a way up and out of a folder, though the URL's own rules do not. */
const HIDDEN_SEPARATOR = /%(2f|5c|25|00|3b)|[;\\]/i;
/** What no retry will mend, when the sender chose the address. */
const BAD_ADDRESS_CODES = [
  ...["ERR_SCHEMA", "ERR_SCHEMA_ADDRESS", "ERR_TOO_LARGE", "ERR_INVALID_ARG_VALUE"],
  ...["ENOENT", "ENOTDIR", "EISDIR", "EACCES", "ELOOP", "ENAMETOOLONG"],
];

export class SchemaFetcher {
  readonly #options: SchemaFetcherOptions;

  constructor(options: SchemaFetcherOptions) {
    this.#options = options;
  }

  /** Fails with `ERR_SCHEMA_ADDRESS` for an address that is not allowed, and sends nothing there. */
  async fetch(address: string): Promise<string> {
    // A server may hang up on a longer one, which would look like an outage that never ends.
    if (address.length > MAX_ADDRESS_LENGTH) throw notAllowed(address.slice(0, 100));
    const own = this.#onOwnHdfs(address);
    if (own) return readHdfs(own, address);
    const url = this.#allowed(address);
    if (isHdfsUri(url.href)) {
      await using fs = await connect(url.href, this.#options.hdfs.connectOptions);
      return await readHdfs(fs, address === this.#options.defaultUrl ? address : decodedPath(url));
    }
    const signal = AbortSignal.timeout(HTTP_TIMEOUT_MS);
    if (url.protocol !== "file:") return this.#download(url, signal);
    return untilAborted(readText(createReadStream(decodedPath(url), { signal })), signal);
  }

  async #download(url: URL, signal: AbortSignal): Promise<string> {
    const response = await httpGet(url, {
      signal,
      checkRedirect: (location, from) => {
        const next = URL.parse(location, from.href);
        if (!next?.protocol.startsWith("http")) throw notAllowed(location);
        this.#allowed(next.href);
      },
    });
    const { statusCode: status } = response;
    if (status < 300) return readText(response);
    response.destroy();
    const code = BUSY_STATUSES.includes(status) ? "ERR_UNAVAILABLE" : "ERR_SCHEMA";
    throw new HowdahError(code, `${url} answered with status ${status}.`);
  }

  #onOwnHdfs(address: string): FileSystem | undefined {
    const { own } = this.#options.hdfs;
    if (!own || !isHdfsUri(address)) return undefined;
    const defaultFs = own.setting("fs.defaultFS") ?? "";
    try {
      own.resolve(!splitUri(address).authority && isHdfsUri(defaultFs) ? defaultFs : address);
      return own;
    } catch {
      return undefined;
    }
  }

  #allowed(address: string): URL {
    const { defaultUrl, allowedPrefixes } = this.#options;
    const url = URL.parse(address);
    if (url && defaultUrl !== undefined && url.href === URL.parse(defaultUrl)?.href) return url;
    if (url && allowedPrefixes.some((prefix) => isUnder(url, prefix))) return url;
    throw notAllowed(address);
  }
}

/** Whether a fetch failed for an outage, which passes, and not for what the address names. */
export function isOutage(error: unknown): boolean {
  if (error instanceof HdfsError) {
    return error.javaClass ? /Standby|Retriable|SafeMode/.test(error.javaClass) : error.code === "EIO";
  }
  return !BAD_ADDRESS_CODES.includes(codeOf(error) ?? "");
}

function isHdfsUri(text: string): boolean {
  return /^(hdfs|viewfs)$/i.test(splitUri(text).scheme ?? "");
}

/** A prefix ends at a slash, so `/schemas` does not allow `/schemas-private`. */
function isUnder(url: URL, prefix: URL): boolean {
  if (url.protocol !== prefix.protocol || url.host !== prefix.host || url.username || url.password)
    return false;
  const folder = prefix.pathname.replace(/\/?$/, "/");
  return `${url.pathname}/`.startsWith(folder) && !HIDDEN_SEPARATOR.test(url.pathname.slice(folder.length));
}

function decodedPath({ pathname, href }: URL): string {
  try {
    return decodeURIComponent(pathname);
  } catch {
    throw notAllowed(href);
  }
}

function notAllowed(address: string): HowdahError {
  return new HowdahError("ERR_SCHEMA_ADDRESS", `${address} is not under serializer.allowedSchemaURLs.`);
}

function readHdfs(fs: FileSystem, path: string): Promise<string> {
  return readText(fs.createReadStream(path, { signal: AbortSignal.timeout(HDFS_TIMEOUT_MS) }));
}

async function readText(source: AsyncIterable<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    if (size > MAX_SCHEMA_BYTES) throw new HowdahError("ERR_TOO_LARGE", "The schema is over 1 MiB.");
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
