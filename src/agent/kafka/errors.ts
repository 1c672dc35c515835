import { protocolErrors, protocolErrorsCodesById } from "#kafka-library";
import { type Abortable, sleep } from "../../base/deadline.ts";
import { HowdahError, TransportError } from "../../base/errors.ts";
import { type Backoff, backoffMs } from "../../net/retry.ts";

const ACL_ADVICE = "Grant it to this client's principal with kafka-acls.";
const FENCED_ADVICE = "Check that no other producer has this sink's kafka.producer.transactional.id.";

const ADVICE: Record<string, string> = {
  UNKNOWN_TOPIC_OR_PARTITION: "Create the topic, or check its name.",
  TOPIC_AUTHORIZATION_FAILED: ACL_ADVICE,
  GROUP_AUTHORIZATION_FAILED: ACL_ADVICE,
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: ACL_ADVICE,
  CLUSTER_AUTHORIZATION_FAILED: "Grant IdempotentWrite, or set kafka.producer.enable.idempotence = false.",
  UNSUPPORTED_FOR_MESSAGE_FORMAT:
    "Raise the topic's message.format.version, or set kafka.producer.enable.idempotence = false.",
  INVALID_SESSION_TIMEOUT: "Change kafka.consumer.session.timeout.ms.",
  INVALID_TRANSACTION_TIMEOUT: "Lower kafka.producer.transaction.timeout.ms.",
  INCONSISTENT_GROUP_PROTOCOL: "Give all members of the group the range or the round-robin assignor.",
  INVALID_PRODUCER_EPOCH: FENCED_ADVICE,
  PRODUCER_FENCED: FENCED_ADVICE,
};

/** A broker's refusal. */
export class KafkaError extends HowdahError {
  /** Kafka's name for it, such as `NOT_COORDINATOR`. */
  readonly id: string;
  readonly isRetriable: boolean;

  /** `action` completes "Kafka cannot …". */
  constructor(errorCode: number, action: string, isRetriable = false) {
    const id = errorId(errorCode);
    const { message = "", canRetry = false } = protocolErrors[id] ?? {};
    super("ERR_KAFKA", `Kafka cannot ${action}: ${id}. ${message} ${ADVICE[id] ?? ""}`.trim());
    this.name = "KafkaError";
    this.id = id;
    this.isRetriable = isRetriable || canRetry || id === "CONCURRENT_TRANSACTIONS";
  }
}

export function errorId(errorCode: number): string {
  return protocolErrorsCodesById[errorCode] ?? `error ${errorCode}`;
}

export function checkAnswer({ errorCode }: { errorCode: number }, action: string): void {
  if (errorCode !== 0) throw new KafkaError(errorCode, action);
}

export function isKafkaError(error: unknown, ...ids: string[]): error is KafkaError {
  return error instanceof KafkaError && ids.includes(error.id);
}

/** Whether the same call may work once a leader is elected, or a broker is back. */
export function isTransient(error: unknown): boolean {
  if (error instanceof KafkaError) return error.isRetriable;
  return error instanceof TransportError && !["ERR_TLS", "ERR_WRONG_PROTOCOL"].includes(error.code);
}

/** The next transaction is often refused for a few milliseconds, while the markers of the last are written. */
const CONCURRENT_BACKOFF: Backoff = { baseMs: 2, maxMs: 100 };

export interface RetryOptions extends Abortable {
  /** No attempt starts after this long. */
  timeoutMs: number;
  backoff: Backoff;
  onRetry?: ((error: unknown) => void) | undefined;
}

/** Repeats `attempt` while it fails in a transient way, and throws its last error when the time is up. */
export async function retrying<T>(attempt: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { timeoutMs, signal, onRetry } = options;
  const end = performance.now() + timeoutMs;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      const backoff = isKafkaError(error, "CONCURRENT_TRANSACTIONS") ? CONCURRENT_BACKOFF : options.backoff;
      const delayMs = backoffMs(backoff, failures);
      if (!isTransient(error) || performance.now() + delayMs > end) throw error;
      // A leader's election, or a topic's creation, is over within a few attempts and is no news.
      if (delayMs >= options.backoff.maxMs) onRetry?.(error);
      await sleep(delayMs, { signal });
    }
  }
}
