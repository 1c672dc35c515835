import { constants } from "node:os";
import { PathError } from "../item.ts";
import type { Shell } from "../shell.ts";
import type { Counted } from "../spool.ts";
import { checkDestination, isRawCopy, refuseNesting, targetIn } from "./destination.ts";
import type { Place, PlaceStats, PreservedAttributes } from "./place.ts";
import { ProgressBar } from "./progress.ts";

export interface CopyOptions {
  readonly overwrites: boolean;
  readonly isDirect: boolean;
  /** Letters of `topax`: times, owners, permissions, ACL, extended attributes. */
  readonly preserved: string;
  readonly filesAtOnce: number;
  readonly removesSources?: boolean;
}

const TEMPORARY_SUFFIX = "._COPYING_";
const SIGNALS = ["SIGINT", "SIGTERM"] as const;
const CLEAN_UP_MS = 5000;

/** Walks folders in order, and copies their files several at a time. It serves one command. */
export class Copier {
  readonly #shell: Shell;
  readonly #options: CopyOptions;
  readonly #progress = new ProgressBar();
  /** By target. None rejects. */
  readonly #running = new Map<string, Promise<void>>();
  readonly #temporaries = new Set<Place>();
  /** What is done to a folder once its files are through, innermost first. */
  readonly #finishingSteps: (() => Promise<void>)[] = [];
  /** A failure that the other files would share, such as a cluster that is gone. */
  #fatal: unknown;
  /** Set by a signal. It never resolves, so nothing new is begun. */
  #exiting: Promise<never> | undefined;

  constructor(shell: Shell, options: CopyOptions) {
    this.#shell = shell;
    this.#options = options;
  }

  copyAll(sources: Counted<Place>, destination: Place): Promise<void> {
    return this.#supervise(async () => {
      await checkDestination(destination, sources.length, this.#options.overwrites);
      await this.#shell.each(sources, async (source) => {
        const target = await targetIn(destination, source.name);
        await this.#copy(source, target, this.#options.removesSources ?? false);
      });
    });
  }

  copyInput(destination: Place): Promise<void> {
    return this.#supervise(async () =>
      this.#store({ name: "-", read: async () => process.stdin }, await targetIn(destination, "-")),
    );
  }

  async #supervise(work: () => Promise<void>): Promise<void> {
    using _ = this.#progress;
    const interrupt = (signal: (typeof SIGNALS)[number]): void => {
      const exit = (): never => process.exit(128 + constants.signals[signal]);
      setTimeout(exit, CLEAN_UP_MS);
      this.#exiting = Promise.allSettled([...this.#temporaries].map((place) => place.remove())).then(exit);
    };
    for (const signal of SIGNALS) process.once(signal, interrupt);
    try {
      await work().finally(() => Promise.all(this.#running.values()));
      await this.#exiting;
      if (this.#fatal) throw this.#fatal;
      await this.#shell.each(this.#finishingSteps, (step) => step());
    } finally {
      for (const signal of SIGNALS) process.off(signal, interrupt);
    }
  }

  async #copy(source: Place, target: Place, removes: boolean): Promise<void> {
    const stats = await source.stat();
    if (!stats) throw new PathError("ENOENT", source.shown);
    const isRaw = isRawCopy(source, target);
    const keepsAny = this.#options.preserved !== "" || isRaw;
    // A direct write would empty the file before reading it.
    if (stats.isDirectory() || this.#options.isDirect) refuseNesting(source, target);
    const finish = async (): Promise<void> => {
      if (keepsAny) await target.apply(await this.#attributesOf(source, stats, isRaw));
      if (removes) await source.remove();
    };
    await this.#waitForTurn(target);
    if (!stats.isDirectory()) {
      this.#progress.expect(stats.size);
      return this.#start(target, () => this.#store(source, target).then(finish));
    }
    const present = await target.stat();
    if (present && removes) throw new PathError("EEXIST", target.shown);
    if (present && !present.isDirectory()) throw new PathError("ENOTDIR", target.shown);
    if (!present) await target.mkdir();
    // To move a link is to remove the link, and nothing that it leads to.
    const removesChildren = removes && !(await source.isLink());
    await this.#shell.each(source.children(), (child) =>
      this.#copy(child, target.child(child.name), removesChildren),
    );
    if (keepsAny || removes) this.#finishingSteps.push(finish);
  }

  /** Two sources may have one name, and then the second must find the first in place. */
  async #waitForTurn(target: Place): Promise<void> {
    await this.#running.get(keyOf(target));
    while (this.#running.size >= this.#options.filesAtOnce) await Promise.race(this.#running.values());
    await this.#exiting;
  }

  #start(target: Place, copy: () => Promise<void>): void {
    if (this.#fatal) throw this.#fatal;
    const running = this.#shell
      .each([copy], (work) => work())
      .catch((error: unknown) => {
        this.#fatal ??= error;
      })
      .finally(() => this.#running.delete(keyOf(target)));
    this.#running.set(keyOf(target), running);
  }

  /** Writes under a temporary name first, so that the target is never a part of the source. */
  async #store(source: Pick<Place, "name" | "read">, target: Place): Promise<void> {
    const { overwrites, isDirect } = this.#options;
    const stats = await target.stat();
    if (stats && !(overwrites && stats.isFile())) throw new PathError("EEXIST", target.shown);
    const bytes = this.#progress.count(await source.read());
    if (isDirect) return target.write(bytes);
    const usual = target.name + TEMPORARY_SUFFIX;
    // The source may be what an earlier copy left there, and must not be written over.
    const temporary = target.parent().child(usual === source.name ? usual + TEMPORARY_SUFFIX : usual);
    this.#temporaries.add(temporary);
    try {
      await temporary.write(bytes);
      await temporary.moveTo(target, overwrites);
    } catch (error) {
      // The first error is the one that explains; whatever caused it may well stop the removal too.
      await temporary.remove().catch(() => {});
      throw error;
    } finally {
      this.#temporaries.delete(temporary);
    }
  }

  async #attributesOf(
    source: Place,
    { atime, mtime, mode }: PlaceStats,
    isRaw: boolean,
  ): Promise<PreservedAttributes> {
    const keeps = (letter: string): boolean => this.#options.preserved.includes(letter);
    const xattrs = keeps("x") || isRaw ? [...(await source.xattrs())] : [];
    return {
      times: keeps("t") ? { atime, mtime } : undefined,
      mode: keeps("p") || keeps("a") ? mode & 0o1777 : undefined,
      owners: keeps("o") ? await source.owners() : undefined,
      acl: keeps("a") ? await source.acl() : undefined,
      xattrs: new Map(xattrs.filter(([name]) => keeps("x") || name.startsWith("raw."))),
    };
  }
}

function keyOf({ uri }: Place): string {
  return uri.replaceAll(TEMPORARY_SUFFIX, "");
}
