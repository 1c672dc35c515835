import { codeOf, HowdahError, messageOf } from "../base/errors.ts";

/** The receiver answered, with a status other than OK. */
export class StatusError extends HowdahError {
  declare readonly code: "ERR_FLUME_FAILED" | "ERR_FLUME_ERROR" | "ERR_FLUME_UNKNOWN";
  readonly address: string;
  /** False for FAILED. Even then, a source with several channels may have stored the events in some. */
  readonly mayHaveRun: boolean;

  constructor(status: "FAILED" | "ERROR" | "UNKNOWN", address: string, type: "Avro" | "Thrift" = "Avro") {
    const advice =
      status === "FAILED"
        ? "Its channel may be full, or batch-size may be above the channel's transactionCapacity"
        : "It may or may not have stored the events; check its log";
    super(`ERR_FLUME_${status}`, `The ${type} source at ${address} answered ${status}. ${advice}.`);
    this.name = "StatusError";
    this.address = address;
    this.mayHaveRun = status !== "FAILED";
  }
}

/** From a server's handler: some of the batch is stored, so the sender hears UNKNOWN and not FAILED. */
export class PartlyStoredError extends HowdahError {
  constructor(cause: unknown) {
    super(codeOf(cause) ?? "ERR_FLUME_UNKNOWN", messageOf(cause), { cause });
    this.name = "PartlyStoredError";
  }
}

/** A list went in several calls, and one failed after others were accepted. `cause` is that failure. */
export class PartialBatchError extends HowdahError {
  /** How many events, from the start of the list, need not be sent again. */
  readonly accepted: number;
  readonly mayHaveRun = true;

  constructor(accepted: number, length: number, cause: unknown) {
    super(
      "ERR_FLUME_PARTIAL",
      `The first ${accepted} of ${length} events were accepted. ${messageOf(cause)}`,
      { cause },
    );
    this.name = "PartialBatchError";
    this.accepted = accepted;
  }
}

/** A failover or load-balancing client ran out of hosts to try. `cause` is the last failure. */
export class HostsFailedError extends HowdahError {
  /** The last error from each host that was tried. */
  readonly errors: ReadonlyMap<string, unknown>;
  /** Whether any attempt may have stored the events. */
  readonly mayHaveRun: boolean;

  constructor(failures: readonly (readonly [host: string, error: unknown])[]) {
    const errors = new Map(failures);
    const causes = [...errors.values()].map(messageOf).join(" ");
    super("ERR_FLUME_HOSTS_FAILED", `No host accepted the events. ${causes}`, {
      cause: failures.at(-1)?.[1],
    });
    this.name = "HostsFailedError";
    this.errors = errors;
    this.mayHaveRun = failures.some(([, error]) => mayHaveRun(error));
  }
}

/** An error that does not say is taken to leave the events in doubt. */
export function mayHaveRun(error: unknown): boolean {
  return (error as { mayHaveRun?: boolean } | undefined)?.mayHaveRun !== false;
}
