import aws4 from "aws4";
import type { Credentials } from "./credentials/credentials.ts";
import type { HttpCall } from "./http.ts";

export interface SigningScope {
  readonly service: "s3" | "sts";
  readonly region: string;
  readonly time: number;
}

/** The call with the headers of Signature Version 4. */
export function signed(
  call: HttpCall,
  credentials: Credentials,
  { service, region, time }: SigningScope,
): HttpCall {
  const { method, url, body } = call;
  const headers = { ...call.headers, "x-amz-date": new Date(time).toISOString().replace(/[-:]|\.\d+/g, "") };
  const path = url.pathname + url.search;
  const request = aws4.sign({ service, region, method, host: url.host, path, headers, body }, credentials);
  const entries = Object.entries(request.headers ?? {}).map(([name, value]) => [
    name.toLowerCase(),
    String(value),
  ]);
  return { ...call, headers: Object.fromEntries(entries) };
}

/** Escapes text for a path or a query, exactly as a signature covers it. */
export function uriEncode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString()).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}
