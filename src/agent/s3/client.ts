/**
 * The calls to one S3 bucket that a sink needs.
 *
 * A plain PUT replaces whatever has its key, and `If-None-Match` alone does not prevent that, since some servers
 * ignore it and others refuse it. So each attempt to make an object visible also asks first whether the key is free.
 */
import { ByteQueue } from "../../base/byte-queue.ts";
import type { Abortable } from "../../base/deadline.ts";
import { codeOf, HowdahError } from "../../base/errors.ts";
import { resultOf, S3Error, type XmlNode } from "./answers.ts";
import { type AwsEnvironment, loadEnvironment } from "./environment.ts";
import type { HttpAnswer } from "./http.ts";
import { BucketRequests, type S3Request } from "./requests.ts";
import type { S3Settings } from "./settings.ts";

export interface ListedObject {
  readonly key: string;
  readonly size: number;
  readonly mtimeMs: number;
}

type Query = Record<string, string>;

/** An upload may have 10,000 parts, so their size doubles after each run of this many. */
const PARTS_OF_ONE_SIZE = 2000;
const MAX_READ_BYTES = 2 ** 30;
/** For the abort of an upload whose caller has stopped waiting. */
const LAST_ABORT_MS = 2000;

export class S3Client {
  readonly uri: string;
  readonly #settings: S3Settings;
  readonly #requests: BucketRequests;
  readonly #creates = new Set<Promise<void>>();
  #takesConditions = true;

  /** Reads the profile files, and waits for no server. */
  static async open(settings: S3Settings, env: NodeJS.ProcessEnv): Promise<S3Client> {
    return new S3Client(settings, await loadEnvironment(settings, env));
  }

  private constructor(settings: S3Settings, environment: AwsEnvironment) {
    this.uri = `s3a://${settings.bucket}`;
    this.#settings = settings;
    this.#requests = new BucketRequests(settings, environment);
  }

  /** Rises while bytes move. */
  get bytesMoved(): number {
    return this.#requests.bytesMoved;
  }

  exists(key: string, options: Abortable = {}): Promise<boolean> {
    const headers = this.#settings.objectHeaders.access;
    return this.#send("look at", key, { method: "HEAD", headers, ...options }).then(
      () => true,
      (error: unknown) => (codeOf(error) === "ENOENT" ? false : Promise.reject(error)),
    );
  }

  async read(key: string, options: Abortable = {}): Promise<Buffer> {
    const headers = this.#settings.objectHeaders.access;
    return (
      await this.#send("read", key, { method: "GET", headers, maxAnswerBytes: MAX_READ_BYTES, ...options })
    ).body;
  }

  /** Fails with `EEXIST` if the key has an object, even one that an earlier attempt of this call stored. */
  create(
    key: string,
    content: Iterable<Buffer> | AsyncIterable<Buffer>,
    options: Abortable = {},
  ): Promise<void> {
    const work = this.#create(key, content, options).finally(() => this.#creates.delete(work));
    this.#creates.add(work);
    return work;
  }

  async overwrite(key: string, body: Buffer, options: Abortable = {}): Promise<void> {
    await this.#send("write", key, {
      method: "PUT",
      headers: this.#settings.objectHeaders.create,
      body,
      ...options,
    });
  }

  async remove(key: string, options: Abortable = {}): Promise<void> {
    await this.#send("delete", key, { method: "DELETE", ...options }).catch(unlessMissing);
  }

  async list(prefix: string, options: Abortable = {}): Promise<ListedObject[]> {
    const next = (page: XmlNode): Query => ({ "continuation-token": page.text("NextContinuationToken") });
    const pages = await this.#pages("ListBucketResult", { "list-type": "2", prefix }, next, options);
    return pages
      .flatMap((page) => page.children("Contents"))
      .map((entry) => ({
        key: entry.text("Key"),
        size: Number(entry.text("Size")),
        mtimeMs: Date.parse(entry.text("LastModified")),
      }));
  }

  /** The open uploads whose keys start with `prefix`. MinIO finds only those of a whole key. */
  async uploads(prefix: string, options: Abortable = {}): Promise<{ key: string; id: string }[]> {
    const next = (page: XmlNode): Query => ({
      "key-marker": page.text("NextKeyMarker"),
      "upload-id-marker": page.text("NextUploadIdMarker"),
    });
    const pages = await this.#pages("ListMultipartUploadsResult", { uploads: "", prefix }, next, options);
    return pages
      .flatMap((page) => page.children("Upload"))
      .map((upload) => ({ key: upload.text("Key"), id: upload.text("UploadId") }));
  }

  async abortUploads(key: string, options: Abortable = {}): Promise<void> {
    for (const upload of await this.uploads(key, options)) {
      if (upload.key === key) await this.#abort(key, upload.id, options);
    }
  }

  /** Waits for the creates under way, so abort their signals first. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#creates);
    await this.#requests.close();
  }

  async #create(
    key: string,
    content: Iterable<Buffer> | AsyncIterable<Buffer>,
    options: Abortable,
  ): Promise<void> {
    const { create, access } = this.#settings.objectHeaders;
    const etags: string[] = [];
    let uploadId: string | undefined;
    // The id of an upload is in the answer to its start. If that is lost, only a listing finds it.
    let unansweredStarts = 0;
    try {
      for await (const { body, isLast } of partsOf(content, this.#settings.partBytes)) {
        if (isLast && !uploadId)
          return await this.#sendIfAbsent(key, { method: "PUT", headers: create, body, ...options });
        if (!uploadId) {
          const beforeRetry = (): void => void unansweredStarts++;
          unansweredStarts++;
          const start = {
            method: "POST",
            query: { uploads: "" },
            headers: create,
            body: Buffer.alloc(0),
          } as const;
          const answer = await this.#send("write", key, { ...start, beforeRetry, ...options });
          uploadId = resultOf(answer, "InitiateMultipartUploadResult", `write ${this.uri}/${key}`).text(
            "UploadId",
          );
          unansweredStarts--;
        }
        const query = { partNumber: String(etags.length + 1), uploadId };
        const { headers } = await this.#send("write", key, {
          method: "PUT",
          query,
          headers: access,
          body,
          ...options,
        });
        etags.push(headers.etag ?? "");
      }
      const query = { uploadId: uploadId ?? "" };
      await this.#sendIfAbsent(key, {
        method: "POST",
        query,
        headers: access,
        body: partListOf(etags),
        ...options,
      });
    } catch (error) {
      const last = options.signal?.aborted ? { signal: AbortSignal.timeout(LAST_ABORT_MS) } : options;
      const cleanUp = async (): Promise<void> => {
        if (unansweredStarts > 0) await this.abortUploads(key, last);
        else if (uploadId) await this.#abort(key, uploadId, last);
      };
      // A caller that is told EEXIST takes the work for done, and would never abort the upload.
      await cleanUp().catch((failure: unknown) => codeOf(error) === "EEXIST" && Promise.reject(failure));
      throw error;
    }
    if (unansweredStarts > 0) await this.abortUploads(key, options);
  }

  async #sendIfAbsent(key: string, request: Omit<S3Request, "what">): Promise<void> {
    const throwIfTaken = async (): Promise<void> => {
      if (!(await this.exists(key, { signal: request.signal }))) return;
      throw new HowdahError("EEXIST", `${this.uri}/${key} exists, and is not overwritten.`);
    };
    await throwIfTaken();
    const isConditional = this.#takesConditions;
    const headers = { ...request.headers, ...(isConditional && { "if-none-match": "*" }) };
    try {
      const answer = await this.#send("write", key, { ...request, headers, beforeRetry: throwIfTaken });
      // The staged copy is deleted next, so a 200 from something that is not S3 must not pass for success.
      if (request.method === "POST")
        resultOf(answer, "CompleteMultipartUploadResult", `write ${this.uri}/${key}`);
      else if (!answer.headers.etag) resultOf(answer, "PutObjectResult", `write ${this.uri}/${key}`);
    } catch (error) {
      if (!isConditional || !(error instanceof S3Error) || error.status !== 501) throw error;
      this.#takesConditions = false;
      await this.#sendIfAbsent(key, request);
    }
  }

  async #abort(key: string, uploadId: string, options: Abortable): Promise<void> {
    await this.#send("abort an upload of", key, { method: "DELETE", query: { uploadId }, ...options }).catch(
      unlessMissing,
    );
  }

  async #pages(
    result: string,
    first: Query,
    next: (page: XmlNode) => Query,
    options: Abortable,
  ): Promise<XmlNode[]> {
    const what = `list ${"uploads" in first ? "the uploads of " : ""}${this.uri}/${first.prefix}`;
    const pages: XmlNode[] = [];
    for (let query = first; ; ) {
      const page = resultOf(
        await this.#requests.send({ what, method: "GET", query, ...options }),
        result,
        what,
      );
      pages.push(page);
      if (page.text("IsTruncated") !== "true") return pages;
      const before = JSON.stringify(query);
      query = { ...first, ...next(page) };
      if (JSON.stringify(query) === before)
        throw new HowdahError("ERR_S3", `Could not ${what}: the server repeats a page.`);
    }
  }

  #send(verb: string, key: string, request: Omit<S3Request, "what">): Promise<HttpAnswer> {
    return this.#requests.send({ ...request, key, what: `${verb} ${this.uri}/${key}` });
  }
}

function unlessMissing(error: unknown): void {
  if (codeOf(error) !== "ENOENT") throw error;
}

/** There is always a last part, which is empty only if the content is. */
async function* partsOf(
  content: Iterable<Buffer> | AsyncIterable<Buffer>,
  firstBytes: number,
): AsyncGenerator<{ body: Buffer; isLast: boolean }> {
  const queue = new ByteQueue();
  let count = 0;
  const size = (): number => firstBytes * 2 ** Math.floor(count / PARTS_OF_ONE_SIZE);
  for await (const chunk of content) {
    queue.push(chunk);
    for (; queue.length > size(); count++) yield { body: queue.take(size()), isLast: false };
  }
  yield { body: queue.take(queue.length), isLast: true };
}

function partListOf(etags: string[]): Buffer {
  const escaped = (text: string): string => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const parts = etags.map(
    (etag, index) => `<Part><PartNumber>${index + 1}</PartNumber><ETag>${escaped(etag)}</ETag></Part>`,
  );
  return Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`);
}
