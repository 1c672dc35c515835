/**
 * The next page of a listing is asked for by the last name of this one. To decode a whole page first would leave the
 * NameNode idle for as long as it took to make it. So only the last entry is decoded at once, and the rest on demand.
 */
import { missing } from "../../formats/protobuf/message.ts";
import { Reader } from "../../formats/protobuf/reader.ts";
import type { Codec } from "../../ipc/service.ts";
import { GetListingResponse } from "../proto/client-namenode.gen.ts";
import { DirectoryListing, HdfsFileStatus } from "../proto/hdfs.gen.ts";

export interface ListingPage extends DirectoryListing {
  /** The last of `partialListing`, if it is to be had sooner. */
  readonly last?: HdfsFileStatus | undefined;
}

/** The tags of `dirList` in the response, and of `partialListing` and `remainingEntries` in that. */
const Tag = { listing: 10, entry: 10, remainingEntries: 16 };

export const ListingResponse: Codec<{ dirList?: ListingPage | undefined }, GetListingResponse> = {
  encode: GetListingResponse.encode,
  decode(bytes) {
    let dirList: ListingPage | undefined;
    for (const reader = new Reader(bytes); reader.remaining > 0; ) {
      const tag = reader.int32();
      if (tag === Tag.listing) dirList = new SkimmedPage(reader.bytes());
      else reader.skip(tag);
    }
    return { dirList };
  },
};

class SkimmedPage implements ListingPage {
  readonly remainingEntries: number;
  readonly last: HdfsFileStatus | undefined;
  readonly #bytes: Buffer;
  #entries: HdfsFileStatus[] | undefined;

  constructor(bytes: Buffer) {
    let lastAt: number | undefined;
    let remainingEntries: number | undefined;
    for (const reader = new Reader(bytes); reader.remaining > 0; ) {
      const tag = reader.int32();
      if (tag === Tag.entry) lastAt = bytes.length - reader.remaining;
      if (tag === Tag.remainingEntries) remainingEntries = reader.int32();
      else reader.skip(tag);
    }
    this.remainingEntries = remainingEntries ?? missing("DirectoryListing.remainingEntries");
    this.last = lastAt === undefined ? undefined : new Reader(bytes.subarray(lastAt)).message(HdfsFileStatus);
    this.#bytes = bytes;
  }

  get partialListing(): HdfsFileStatus[] {
    this.#entries ??= DirectoryListing.decode(this.#bytes).partialListing;
    return this.#entries;
  }
}
