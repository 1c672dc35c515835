import { codeOf, HowdahError, messageOf } from "../../../../base/errors.ts";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import { AvroBlock } from "../../../../formats/containers/avro-block.ts";
import { type AvroSchema, parseAvroSchema } from "../../../../formats/containers/avro-schema.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import { splitBatch } from "../split-batch.ts";
import type { ChosenFormat } from "./encoder.ts";
import { type AvroOptions, avroBodies } from "./file-formats.ts";
import { isOutage, SchemaFetcher, type SchemaFetcherOptions } from "./schema-fetcher.ts";

interface BodySchema extends ChosenFormat {
  /** Its JSON, with no blanks or comments. */
  readonly schema: string;
  /** One body that is too short or too long would spoil the rest of its block. */
  fits(body: Buffer): boolean;
}

/** A schema, or why an event cannot be written under one. */
type SchemaOrReason = BodySchema | Reason;

const URL_HEADER = "flume.avro.schema.url";
const LITERAL_HEADER = "flume.avro.schema.literal";
const STRING_OR_FILLER = /("[^"\\]*(?:\\.[^"\\]*)*"?)|\s+|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const MAX_CACHED_SCHEMAS = 1000;
const RETRY_MS = 60_000;

// No reason quotes what was fetched, which may be any file that the sink can read.
const NO_SCHEMA: Reason = {
  code: "ERR_NO_SCHEMA",
  message: `It has no header ${URL_HEADER} or ${LITERAL_HEADER}. Add one, or set serializer.schemaURL.`,
};
const NOT_ALLOWED: Reason = {
  code: "ERR_SCHEMA_ADDRESS",
  message: `Its header ${URL_HEADER} leads to an address that is not allowed. If you trust it, add its prefix to serializer.allowedSchemaURLs.`,
};
const UNREADABLE: Reason = {
  code: "ERR_SCHEMA_UNREADABLE",
  message: `The schema that its header ${URL_HEADER} names is missing, forbidden or over 1 MiB.`,
};
const INVALID: Reason = {
  code: "ERR_SCHEMA_INVALID",
  message: "The Avro schema of its headers is not valid.",
};
const MISFIT: Reason = { code: "ERR_SCHEMA_MISMATCH", message: "Its body does not fit its Avro schema." };

/** Finds the schema of each event whose body is an Avro record, and checks the body against it. */
export class AvroSchemas {
  readonly #options: AvroOptions & SchemaFetcherOptions;
  readonly #fetcher: SchemaFetcher;
  readonly #known = new Map<string, Promise<SchemaOrReason>>();

  constructor(options: AvroOptions & SchemaFetcherOptions) {
    this.#options = options;
    this.#fetcher = new SchemaFetcher(options);
  }

  async split(batch: EventBatch): Promise<[SchemaOrReason, EventBatch][]> {
    const found: Promise<SchemaOrReason>[] = [];
    for (let index = 0; index < batch.length; index++) {
      if (!batch.sameHeadersAsPrevious(index)) found.push(this.#find(batch.headers(index)));
    }
    const schemas = await Promise.all(found);
    // An address and a literal may give one schema, and the order of their events must hold.
    const first = new Map<string, BodySchema>();
    let run = -1;
    return splitBatch(batch, (index) => {
      if (!batch.sameHeadersAsPrevious(index)) run++;
      const result = schemas[run] as SchemaOrReason;
      if ("code" in result) return result;
      if (!result.fits(batch.body(index))) return MISFIT;
      if (!first.has(result.schema)) first.set(result.schema, result);
      return first.get(result.schema) as BodySchema;
    });
  }

  #find(headers: ReadonlyMap<string, string>): Promise<SchemaOrReason> {
    const [url, literal] = [headers.get(URL_HEADER), headers.get(LITERAL_HEADER)];
    const { defaultUrl } = this.#options;
    if (url !== undefined && url !== defaultUrl) return this.#once(`url ${url}`, () => this.#fromHeader(url));
    if (url === undefined && literal !== undefined)
      return this.#once(`literal ${literal}`, async () => this.#parseOrRefuse(literal));
    if (defaultUrl !== undefined) return this.#once("default", () => this.#fromConfig(defaultUrl));
    return Promise.resolve(NO_SCHEMA);
  }

  #once(key: string, load: () => Promise<SchemaOrReason>): Promise<SchemaOrReason> {
    const known = this.#known.get(key);
    if (known) return known;
    const result = load();
    const forget = (): boolean => this.#known.delete(key);
    result.then((found) => "code" in found && setTimeout(forget, RETRY_MS).unref(), forget);
    if (this.#known.size >= MAX_CACHED_SCHEMAS) this.#known.clear();
    this.#known.set(key, result);
    return result;
  }

  /** The config can be put right, so its events wait. */
  async #fromConfig(url: string): Promise<BodySchema> {
    try {
      return this.#parse(await this.#fetcher.fetch(url));
    } catch (cause) {
      throw new HowdahError("ERR_SCHEMA", `Cannot use serializer.schemaURL: ${messageOf(cause)}`, { cause });
    }
  }

  /** A header cannot be put right, so its events wait only for the end of an outage. */
  async #fromHeader(url: string): Promise<SchemaOrReason> {
    try {
      return this.#parseOrRefuse(await this.#fetcher.fetch(url));
    } catch (cause) {
      if (!isOutage(cause)) return codeOf(cause) === NOT_ALLOWED.code ? NOT_ALLOWED : UNREADABLE;
      throw new HowdahError("ERR_SCHEMA", `Cannot fetch the schema at ${url} now: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  #parseOrRefuse(json: string): SchemaOrReason {
    try {
      return this.#parse(json);
    } catch {
      return INVALID;
    }
  }

  #parse(json: string): BodySchema {
    // Parsing and printing would round a default that is a large long.
    const text = json.replace(STRING_OR_FILLER, "$1");
    const schema = parseAvroSchema(text);
    return {
      schema: text,
      fits: (body) => isOneValue(body, schema),
      format: avroBodies(text, this.#options),
    };
  }
}

function isOneValue(body: Buffer, schema: AvroSchema): boolean {
  const block = new AvroBlock(body);
  try {
    block.skipValue(schema);
    return block.remaining === 0;
  } catch {
    return false;
  }
}
