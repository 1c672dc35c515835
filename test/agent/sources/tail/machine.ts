import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

/** What a history of the model test runs on. */
export interface Machine {
  /** Where the logs' folders go, if not among the temporary files. */
  readonly root?: string;
  /** Gives nothing if the work never ends. */
  run<T>(work: () => Promise<T>): Promise<T | undefined>;
  sleep(ms: number): Promise<unknown>;
  /** The time that one call to the disk takes. */
  delay(): Promise<unknown> | undefined;
  write(path: string, bytes: string | Buffer, flag?: "w" | "a"): unknown;
  rename(from: string, to: string): unknown;
  remove(path: string): unknown;
  link(target: string, path: string): unknown;
  /** Gives a file the modification time of another. */
  copyTime(from: string, to: string): unknown;
}

/** Its own disk, clock and threads, so that no two plays of a seed are the same. */
export const thisMachine: Machine = {
  run: (work) => Promise.race([work(), sleep(50_000, undefined, { ref: false })]),
  sleep,
  delay: () => undefined,
  write: (path, bytes, flag = "w") => fs.writeFileSync(path, bytes, { flag }),
  rename: fs.renameSync,
  remove: fs.rmSync,
  link: fs.symlinkSync,
  copyTime(from, to) {
    const modified = fs.statSync(from).mtimeMs / 1000 + 2e-6;
    fs.utimesSync(to, modified, modified);
  },
};

/** Numbers from 0 up to 1, by xorshift. */
export function randomOf(seed: string): () => number {
  let state = createHash("md5").update(seed).digest().readInt32BE() | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Gives objects other members while the work lasts. Unlike a spy, it keeps no record of the millions of calls. */
export async function replacing<T>(replacements: [object, object][], work: () => Promise<T>): Promise<T> {
  const restores = replacements.flatMap(([owner, members]) =>
    Object.entries(members).map(([name, member]) => {
      const original = Object.getOwnPropertyDescriptor(owner, name);
      Object.defineProperty(owner, name, { value: member, configurable: true });
      return () => (original ? Object.defineProperty(owner, name, original) : delete owner[name]);
    }),
  );
  syncBuiltinESMExports();
  try {
    return await work();
  } finally {
    for (const restore of restores) restore();
    syncBuiltinESMExports();
  }
}
