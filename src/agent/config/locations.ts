/** Gets the text of a config from files, or over HTTP. */
import { chmod, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { fileURLToPath } from "node:url";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { redact } from "../../base/redact.ts";
import { configText, readConfigFile } from "../../formats/config-file.ts";
import { httpGet } from "../../net/http-get.ts";

export interface LocationOptions {
  /** One config, or several of which the later win. Each is a path, or a `file:`, `http:` or `https:` URL. */
  file: string | readonly string[];
  /** For a config that is fetched over HTTP. */
  http?:
    | {
        user?: string | undefined;
        password?: string | undefined;
        /** Keeps a copy of each config, which is used while its server cannot be reached. */
        backupDirectory?: string | undefined;
      }
    | undefined;
}

export interface ConfigText {
  /** How messages name it. */
  readonly file: string;
  readonly text: string;
}

const FETCH_TIMEOUT_MS = 30_000;

export async function readConfigs(options: LocationOptions, signal?: AbortSignal): Promise<ConfigText[]> {
  if (options.http?.password !== undefined && options.http.user === undefined)
    throw new HowdahError(
      "ERR_CONFIG",
      "The config server's password has no effect without a user. Give --conf-user.",
    );
  return Promise.all([options.file].flat().map((location) => readOne(location, options, signal)));
}

async function readOne(
  location: string,
  options: LocationOptions,
  signal?: AbortSignal,
): Promise<ConfigText> {
  let file = location;
  try {
    if (/^https?:\/\//i.test(location)) {
      // With such a mark in a password, the user's name would be taken for the host.
      if (!URL.canParse(location) || /^\w+:\/\/[^/@]*(:[/?]|#).*@/.test(location))
        throw new Error("it is not a URL. Write a / or # in a password as %2F or %23");
      const url = new URL(location);
      // A query or a user's name may hold a secret.
      file = redact(url.origin + url.pathname);
      return { file, text: await fetchOrRestore(url, options.http ?? {}, signal) };
    }
    if (/^file:/i.test(location)) file = fileURLToPath(location);
    return { file, text: await readConfigFile(file) };
  } catch (cause) {
    const reason = messageOf((cause as Error).cause ?? cause);
    throw new HowdahError("ERR_PROPERTIES", `Cannot read ${file}: ${reason}`, { cause });
  }
}

async function fetchOrRestore(
  url: URL,
  http: NonNullable<LocationOptions["http"]>,
  signal: AbortSignal | undefined,
): Promise<string> {
  const { backupDirectory: folder } = http;
  if (!folder) return fetchConfig(url, http, signal);
  await closeBackups(folder);
  const backup = join(folder, encodeURIComponent(url.host + url.pathname));
  let text: string;
  try {
    text = await fetchConfig(url, http, signal);
  } catch (error) {
    return readConfigFile(backup).catch(() => Promise.reject(error));
  }
  const draft = `${backup}.tmp`;
  await rm(draft, { force: true });
  await writeFile(draft, text, { flag: "wx", mode: 0o600, flush: true });
  await rename(draft, backup);
  return text;
}

/** A config holds passwords, so its copies are for their owner alone, whichever release made them. */
async function closeBackups(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const copies = (await readdir(folder, { withFileTypes: true })).filter(
    (each) => each.isFile() && each.name.includes("%2F"),
  );
  // Another user's agent may share the folder.
  await Promise.allSettled(copies.map(({ name }) => chmod(join(folder, name), 0o600)));
}

async function fetchConfig(
  url: URL,
  { user, password = "" }: NonNullable<LocationOptions["http"]>,
  signal: AbortSignal | undefined,
): Promise<string> {
  const login =
    user === undefined ? percentDecoded(`${url.username}:${url.password}`) : `${user}:${password}`;
  const response = await httpGet(new URL(url.origin + url.pathname + url.search), {
    headers: login === ":" ? {} : { authorization: `Basic ${Buffer.from(login).toString("base64")}` },
    signal: AbortSignal.any([AbortSignal.timeout(FETCH_TIMEOUT_MS), ...(signal ? [signal] : [])]),
  });
  const text = await configText(response);
  if (response.statusCode >= 300)
    throw new Error(`the server answered ${response.statusCode}. Check the URL, and the user.`);
  return text;
}
