/** Puts an `hdfs` sink's publish strategy together. It is loaded only for a sink that has staged files. */
import { createHash } from "node:crypto";
import { join } from "node:path";
import type { SinkContext } from "../../contracts/sink.ts";
import type { AppendStrategyOptions } from "../files/append/append-strategy.ts";
import type { ParquetSettings } from "../files/formats/parquet/columns.ts";
import type { WholeFileFormat } from "../files/formats/whole-file.ts";
import { PublishStrategy } from "../files/publish/publish-strategy.ts";
import { Publisher } from "../files/publish/publisher.ts";
import { ChunkedStore } from "../files/stores/chunked-store.ts";
import { folderDestination, objectDestination } from "../files/stores/destinations.ts";
import type { Destination, StagingStore } from "../files/stores/store.ts";
import type { SinkStores } from "./stores.ts";

export interface PublishingOptions {
  readonly stores: SinkStores;
  /** The `_staging` folder in the sink's store. */
  readonly stagingFolder: string;
  /** `hdfs.stagingDir`. */
  readonly stagingDir: string | undefined;
  readonly maxStagedBytes: number;
}

export class Publishing {
  readonly publisher: Publisher;
  readonly #context: SinkContext;
  readonly #options: PublishingOptions;
  readonly #destination: Destination;
  readonly #staging: { store: StagingStore; folder: string };

  /**
   * Events are staged in the sink's own store, where they are as safe as when they are published. On S3 that costs a
   * request for each batch, so a channel's folder is used if there is one: they are as safe there as in the channel.
   */
  constructor(context: SinkContext, options: PublishingOptions) {
    const { stores, stagingFolder, stagingDir } = options;
    const { folder } = context.channel;
    const store = stores.canAppend ? stores.store : new ChunkedStore(stores.store);
    const parent = stagingDir ?? (folder && !stores.canAppend ? join(folder, "staging") : undefined);
    // Sinks that share a local folder must not adopt files that are meant for another store.
    const hash = createHash("sha256")
      .update(store.uri + stagingFolder)
      .digest("hex")
      .slice(0, 16);
    this.#context = context;
    this.#options = options;
    this.#destination = stores.canAppend ? folderDestination(stores.store) : objectDestination(stores.store);
    this.#staging = parent
      ? { store: stores.local, folder: join(parent, hash) }
      : { store, folder: stagingFolder };
    this.publisher = new Publisher({
      destination: this.#destination,
      store,
      localStore: stores.local,
      staging: this.#staging,
      formatOf,
      report: context.report,
    });
  }

  strategy(append: AppendStrategyOptions, format: WholeFileFormat | undefined): PublishStrategy {
    const { stores, maxStagedBytes } = this.#options;
    this.#context.report.info(`Staging events in ${this.#staging.store.uri}${this.#staging.folder}.`);
    return new PublishStrategy(this.#context, {
      ...append,
      publisher: this.publisher,
      destination: this.#destination,
      staging: this.#staging,
      format: format?.settings,
      stagesDeadLetters: !stores.canAppend,
      maxStagedBytes,
    });
  }
}

async function formatOf(settings: unknown): Promise<WholeFileFormat> {
  const { parquetFormat } = await import("../files/formats/parquet.ts");
  return parquetFormat(settings as ParquetSettings);
}
