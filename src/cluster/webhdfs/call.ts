import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { ClientProtocol } from "../../hdfs/protocols.ts";
import type { CallContext, Stub } from "../../ipc/service.ts";
import type { QueryParameters } from "./parameters.ts";

/** A request whose caller is known. */
export interface HttpCall {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly path: string;
  readonly query: QueryParameters;
  readonly caller: CallContext;
  /** The NameNode that was asked, as the caller may use it. */
  readonly namenode: Stub<typeof ClientProtocol>;
}

export type HttpMethod = "GET" | "PUT" | "POST" | "DELETE";

export const JSON_TYPE: OutgoingHttpHeaders = { "content-type": "application/json; charset=utf-8" };
export const BYTES_TYPE: OutgoingHttpHeaders = { "content-type": "application/octet-stream" };

export function send(
  response: ServerResponse,
  status: number,
  headers: OutgoingHttpHeaders,
  body = "",
): void {
  response.writeHead(status, { ...headers, "content-length": Buffer.byteLength(body) }).end(body);
}

/** Sends pieces as fast as the client takes them. A failure before the first can still be answered as one. */
export async function sendStream(
  { response, caller: { signal } }: HttpCall,
  headers: OutgoingHttpHeaders,
  pieces: AsyncIterable<string | Buffer>,
): Promise<void> {
  for await (const piece of pieces) {
    if (!response.headersSent) response.writeHead(200, headers);
    if (!response.write(piece)) await once(response, "drain", { signal });
  }
  if (!response.headersSent) response.writeHead(200, headers);
  response.end();
}
