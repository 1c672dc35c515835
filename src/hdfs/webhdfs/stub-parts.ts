import type { CallOptions, Stub } from "../../ipc/service.ts";
import type { ClientProtocol } from "../protocols.ts";
import type { Query, WebHdfsRequest } from "./client.ts";

export type Namenode = Stub<typeof ClientProtocol>;

/** Takes a method, an operation and optionally "once", as in `"POST CONCAT once"`. */
export function requestOf(
  what: string,
  path: string,
  query: Query,
  options: CallOptions | undefined,
): WebHdfsRequest {
  const [method, op, once] = what.split(" ") as [WebHdfsRequest["method"], string, string?];
  return { method, op, path, query, once: once !== undefined, signal: options?.signal };
}

export const empty = (): Record<string, never> => ({});

export function outcome(json: { boolean: boolean }): { result: boolean } {
  if (typeof json.boolean !== "boolean") throw new TypeError();
  return { result: json.boolean };
}
