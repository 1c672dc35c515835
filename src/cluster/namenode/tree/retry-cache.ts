import { RetryCache } from "../../../ipc/server/retry-cache.ts";

/** A reply is remembered as soon as its change is made, so a retry has to wait for the disk as the first call does. */
export class Replies extends RetryCache {
  durable: () => Promise<void> = async () => {};

  override async once(key: string, call: () => Promise<Uint8Array>): Promise<Uint8Array> {
    let hasRun = false;
    const result = await super.once(key, () => {
      hasRun = true;
      return call();
    });
    if (!hasRun) await this.durable();
    return result;
  }
}
