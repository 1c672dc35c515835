import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { HowdahError, messageOf } from "../base/errors.ts";

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface HttpGetOptions {
  readonly signal: AbortSignal;
  /** They go to the first URL's origin alone. */
  readonly headers?: OutgoingHttpHeaders;
  /** Throws for a redirect that must not be followed. */
  checkRedirect?(location: string, from: URL): void;
}

/** Unlike `fetch`, it takes up renewed authorities. The caller reads the answer to its end, or destroys it. */
export async function httpGet(
  first: URL,
  { signal, headers, checkRedirect }: HttpGetOptions,
): Promise<IncomingMessage & { statusCode: number }> {
  for (let url = first, redirects = 0; ; redirects++) {
    const response = await getOnce(url, url.origin === first.origin ? headers : {}, signal);
    const { statusCode = 0 } = response;
    const { location } = response.headers;
    if (!location || !REDIRECTS.includes(statusCode) || redirects === MOST_REDIRECTS)
      return Object.assign(response, { statusCode });
    response.destroy();
    checkRedirect?.(location, url);
    url = new URL(location, url);
  }
}

async function getOnce(
  url: URL,
  headers: OutgoingHttpHeaders | undefined,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const isSecure = url.protocol === "https:";
  const { get } = isSecure ? await import("node:https") : await import("node:http");
  const options = {
    signal,
    headers: { "user-agent": "howdah", accept: "*/*", connection: "close", ...headers },
    ...(isSecure && (await (await import("./tls/context.ts")).loadClientTls({}))),
  };
  return new Promise((resolve, reject) => {
    get(url, options, resolve).on("error", (error) => {
      const cause = signal.aborted ? signal.reason : error;
      reject(new HowdahError("ERR_UNAVAILABLE", messageOf(cause), { cause }));
    });
  });
}
