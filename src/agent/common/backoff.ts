import type { Backoff } from "../../net/retry.ts";

/** The pauses between attempts at work that the agent never gives up, such as a delivery. */
export const RETRY_BACKOFF: Backoff = { baseMs: 100, maxMs: 5000 };
