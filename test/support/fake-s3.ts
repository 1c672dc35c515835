/** A bucket in memory behind S3's protocol, for quick tests. It checks no signature: the long tests do that. */
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { s3aKeys } from "../../harness/peers/s3.ts";
import { type SeenRequest, startS3Proxy } from "../../harness/s3-proxy.ts";

/** An HTTP server on loopback that lasts as long as the running test. Gives its port. */
export async function standIn(answer: (request: SeenRequest, body: Buffer) => unknown[]): Promise<number> {
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const [status, text = "", headers = {}] = answer(incoming, body);
    outgoing.writeHead(status, headers).end(text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

export const xml = (name: string, ...parts: unknown[]) => `<${name}>${parts.flat().join("")}</${name}>`;
const field = (name: string, text: unknown) =>
  xml(
    name,
    String(text).replace(/[&<]/g, (mark) => `&#${mark.charCodeAt(0)};`),
  );
const error = (status: number, code: string) => [status, xml("Error", xml("Code", code))];
const PAGE = 3;

/** It serves any bucket but `missing`, through a proxy that can inject faults. `keys` are the settings that reach it. */
export async function fakeS3() {
  const objects = new Map<string, Buffer>();
  const writtenAt = new Map<string, Date>();
  const uploads = new Map<string, { key: string; parts: Buffer[] }>();
  const requests: SeenRequest[] = [];
  let uploadCount = 0;

  function list(query: URLSearchParams) {
    const prefix = query.get("prefix") ?? "";
    if (query.has("uploads")) {
      const open = [...uploads].filter(([, { key }]) => key.startsWith(prefix));
      const entries = open.map(([id, { key }]) => xml("Upload", field("Key", key), field("UploadId", id)));
      return xml("ListMultipartUploadsResult", entries);
    }
    const after = query.get("continuation-token") ?? "";
    const keys = [...objects.keys()].filter((key) => key.startsWith(prefix) && key > after).sort();
    const entries = keys.slice(0, PAGE).map((key) => {
      const time = field("LastModified", (writtenAt.get(key) ?? new Date()).toISOString());
      return xml("Contents", field("Key", key), field("Size", objects.get(key).length), time);
    });
    const more =
      keys.length > PAGE ? [field("IsTruncated", true), field("NextContinuationToken", keys[PAGE - 1])] : [];
    return xml("ListBucketResult", entries, more);
  }

  const port = await standIn(({ method, url, headers }, body) => {
    requests.push({ method, url, headers });
    const { pathname, searchParams: query } = new URL(url, "http://127.0.0.1");
    const key = decodeURIComponent(pathname.replace(/^\/[^/]*\/?/, ""));
    const id = query.get("uploadId");
    const store = (bytes: Buffer, text = "") => {
      if (headers["if-none-match"] && objects.has(key)) return error(412, "PreconditionFailed");
      objects.set(key, bytes);
      writtenAt.set(key, new Date());
      uploads.delete(id);
      return [200, text, { etag: '"object"' }];
    };
    if (pathname.startsWith("/missing/")) return error(404, "NoSuchBucket");
    if (!key) return [200, list(query)];
    if (query.has("uploads")) {
      uploads.set(`upload-${++uploadCount}`, { key, parts: [] });
      return [200, xml("InitiateMultipartUploadResult", field("UploadId", `upload-${uploadCount}`))];
    }
    if (id && !uploads.has(id)) return error(404, "NoSuchUpload");
    if (method === "DELETE") {
      if (id) uploads.delete(id);
      else objects.delete(key);
      return [204];
    }
    if (method === "POST")
      return store(Buffer.concat(uploads.get(id).parts), xml("CompleteMultipartUploadResult"));
    if (method === "PUT" && !id) return store(body);
    if (method !== "PUT") return objects.has(key) ? [200, objects.get(key)] : error(404, "NoSuchKey");
    uploads.get(id).parts[Number(query.get("partNumber")) - 1] = body;
    return [200, "", { etag: '"part"' }];
  });
  const proxy = await startS3Proxy(port);
  onTestFinished(proxy.close);
  const keys = {
    ...s3aKeys(proxy.port),
    "fs.s3a.retry.interval": "1ms",
    "fs.s3a.retry.throttle.interval": "1ms",
  };
  return { objects, uploads, requests, proxy, keys };
}
