import { sleep } from "../../../../base/deadline.ts";
import { codeOf } from "../../../../base/errors.ts";
import { type Backoff, backoffMs } from "../../../../net/retry.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import type { AppendStore } from "./store.ts";

const OTHERS = 0o077;
const OUTAGE_BACKOFF: Backoff = { baseMs: 1000, maxMs: 60_000 };

/** Leaves a folder's files to their owner alone. It waits out an outage, until `signal` aborts, and never fails. */
export async function makeFilesPrivate(
  store: AppendStore,
  folder: string,
  report: Reporter,
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      let refusal: unknown;
      for (const { path, mode } of await store.filesIn(folder)) {
        if (!(mode & OTHERS) || signal.aborted) continue;
        await store.chmod(path, mode & 0o7777 & ~OTHERS).catch((error: unknown) => {
          if (isForbidden(error)) refusal = error;
          else if (codeOf(error) !== "ENOENT") throw error;
        });
      }
      if (refusal)
        report.warn(`Others can read files in ${folder}. Set their mode to 600. ${sentence(refusal)}`);
      return;
    } catch (error) {
      if (isForbidden(error) || ["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "")) return;
      await sleep(backoffMs(OUTAGE_BACKOFF, failures), { signal }).catch(() => {});
    }
  }
}

function isForbidden(error: unknown): boolean {
  return ["EACCES", "EPERM", "EROFS"].includes(codeOf(error) ?? "");
}
