import { randomInt, randomUUID } from "node:crypto";
import { LOOPBACK } from "../../../net/listen.ts";
import type { Identity } from "../../proto/edits.gen.ts";
import { SUPERGROUP } from "../settings.ts";
import { EditLog, type EditLogOptions } from "./edit-log.ts";

/**
 * A NameNode folder, of which at most one NameNode has the edit log open. That is the fence: whoever takes the
 * log first closes the last one, whether its NameNode agrees or not. The folder lock keeps other processes out.
 */
export class SharedJournal {
  readonly #options: EditLogOptions & { owner: string };
  #identity: Identity | undefined;
  #log: EditLog | undefined;
  #turns: Promise<unknown> = Promise.resolve();

  /** `owner` gets the root of a new namespace. */
  constructor(options: EditLogOptions & { owner: string }) {
    this.#options = options;
  }

  identity(): Promise<Identity> {
    return this.#inTurn(async () => {
      if (!this.#identity) {
        await this.#open();
        await this.#close();
      }
      return this.#identity as Identity;
    });
  }

  /** Loads the namespace, or makes an empty one. It holds every change that an earlier holder acknowledged. */
  take(): Promise<EditLog> {
    return this.#inTurn(() => this.#close().then(() => this.#open()));
  }

  release(log: EditLog): Promise<void> {
    return this.#inTurn(async () => (log === this.#log ? this.#close() : undefined));
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turns.then(work);
    // Keeps no result, which would hold a whole namespace in memory.
    this.#turns = Promise.allSettled([result]).then(() => {});
    return result;
  }

  async #open(): Promise<EditLog> {
    const log = await EditLog.open(this.#options);
    this.#log = log;
    try {
      this.#identity = log.namespace.identity ?? (await format(log, this.#options.owner));
      return log;
    } catch (error) {
      await this.#close();
      throw error;
    }
  }

  async #close(): Promise<void> {
    const log = this.#log;
    this.#log = undefined;
    await log?.close();
  }
}

async function format(log: EditLog, owner: string): Promise<Identity> {
  const created = Date.now();
  const identity = {
    clusterId: `CID-${randomUUID()}`,
    // Java's DataNodes find the pool in their paths by this shape.
    poolId: `BP-${randomInt(2 ** 31)}-${LOOPBACK}-${created}`,
    namespaceId: randomInt(1, 2 ** 31),
    created,
  };
  log.make({ identity });
  log.make({
    update: { id: log.namespace.root.id, owner, group: SUPERGROUP, mode: 0o755, modified: created },
  });
  await log.durable();
  return identity;
}
