/** The stores that an `hdfs` sink writes to, by the scheme of its path. */
import type { ConnectOptions, FileSystem } from "../../../hdfs/index.ts";
import { HdfsStore, type HdfsStoreOptions } from "../files/stores/hdfs-store.ts";
import { LocalStore } from "../files/stores/local-store.ts";
import type { ObjectStore } from "../files/stores/object-store.ts";
import type { AppendStore } from "../files/stores/store.ts";
import { StoreCalls } from "../files/stores/store-calls.ts";
import { connectIfHdfs, isWebHdfs, type SinkLocation } from "./location.ts";
import { openS3Store, type S3Access } from "./s3.ts";

export type SinkStores = {
  /** This machine's disk, for staged files. Its calls are interrupted with those of `store`. */
  readonly local: LocalStore;
  readonly fs?: FileSystem | undefined;
} & (
  | { readonly canAppend: true; readonly store: AppendStore }
  | { readonly canAppend: false; readonly store: ObjectStore }
);

export interface SinkStoresOptions extends HdfsStoreOptions {
  readonly connectOptions: ConnectOptions;
  readonly s3: S3Access | undefined;
  readonly callTimeoutMs: number;
}

export async function openStores(location: SinkLocation, options: SinkStoresOptions): Promise<SinkStores> {
  const calls = new StoreCalls(options.callTimeoutMs);
  const local = new LocalStore(calls, options);
  if (options.s3) return { local, canAppend: false, store: await openS3Store(options.s3, calls) };
  const fs = await connectIfHdfs(location, options.connectOptions);
  if (fs && isWebHdfs(fs.uri)) {
    const { WebHdfsStore } = await import("../files/stores/webhdfs-store.ts");
    return { local, fs, canAppend: false, store: new WebHdfsStore(fs, calls, options) };
  }
  return { local, fs, canAppend: true, store: fs ? new HdfsStore(fs, calls, options) : local };
}
