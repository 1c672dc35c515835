import { type Abortable, untilAborted } from "../../base/deadline.ts";
import { codeOf, HowdahError } from "../../base/errors.ts";
import type { Backend } from "../backend.ts";
import type { FsAddress } from "../paths.ts";
import type { MountLink } from "./table.ts";

export type OpenTarget = (address: FsAddress) => Promise<Backend>;

export function uriOf({ scheme, authority }: FsAddress): string {
  return `${scheme}://${authority}`;
}

/** The file systems behind a view. Each is opened when a path first leads to it, so one that fails spares the rest. */
export class MountTargets {
  readonly #open: OpenTarget;
  readonly #opening = new Map<string, Promise<Backend>>();
  #isClosed = false;

  constructor(open: OpenTarget) {
    this.#open = open;
  }

  async of({ target }: MountLink, { signal }: Abortable): Promise<Backend> {
    if (this.#isClosed) throw new HowdahError("ERR_CLOSED", "The file system was closed.");
    const uri = uriOf(target);
    let backend = this.#opening.get(uri);
    if (!backend) {
      backend = this.#open(target);
      this.#opening.set(uri, backend);
      backend.catch(() => this.#opening.delete(uri));
    }
    return untilAborted(backend, signal);
  }

  /** Each target of `links` once, with one of its links. Those of a kind that is not supported are left out. */
  async *each(links: readonly MountLink[], options: Abortable): AsyncGenerator<[Backend, MountLink]> {
    for (const link of new Map(links.map((link) => [uriOf(link.target), link])).values()) {
      const backend = await this.of(link, options).catch((error: unknown) => {
        if (codeOf(error) !== "ENOTSUP") throw error;
      });
      if (backend) yield [backend, link];
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const backend of this.#opening.values()) backend.then((opened) => opened.close()).catch(() => {});
  }
}
