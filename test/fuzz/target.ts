import { readFileSync } from "node:fs";
import { inPieces } from "../../harness/seeded.ts";

/** One parser, with valid inputs to start from. */
export interface Target {
  readonly samples: readonly (string | Uint8Array)[];
  /** Reads the input as the product would. It may assert on what it gets. `folder` is its own, for files. */
  run(input: Buffer, folder: string): unknown;
  /** For one that is slow by design within its limits. The default is a second. */
  readonly maxCpuMs?: number;
  /** For a parser whose callers turn some other error than a `HowdahError` into a message. */
  explains?(error: Error): boolean;
}

export type Targets = Record<string, Target>;

export const fixture = (path: string) => readFileSync(new URL(`../fixtures/${path}`, import.meta.url));

/** The input as a socket might deliver it. */
export const chunksOf = (input: Buffer) => inPieces(input, [1 + (input.length % 7), 1, 50, 4096]);

/** For a parser that has no such thing as bad input. */
export const neverFails =
  (run: Target["run"]): Target["run"] =>
  async (input, folder) => {
    try {
      await run(input, folder);
    } catch (cause) {
      throw new Error(`It must not fail, and did: ${cause.message}`, { cause });
    }
  };
