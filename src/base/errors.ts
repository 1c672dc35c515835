import { redact } from "./redact.ts";

/** Every error that howdah raises on purpose: a `code` for programs, and a message that says what to do. */
export class HowdahError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(redact(message), options);
    this.name = "HowdahError";
    this.code = code;
  }
}

export type TransportErrorCode =
  | "ERR_CONNECT"
  | "ERR_CONNECT_TIMEOUT"
  | "ERR_CONNECTION_LOST"
  | "ERR_TIMEOUT"
  | "ERR_TLS"
  | "ERR_TLS_CONFIG"
  | "ERR_WRONG_PROTOCOL"
  | "ERR_MALFORMED"
  | "ERR_INTEGRITY"
  | "ERR_TOO_LARGE"
  | "ERR_CLOSED";

export interface TransportErrorOptions extends ErrorOptions {
  address: string;
  mayHaveRun: boolean;
}

/** A call that got no answer: the peer is unreachable, silent, gone, or speaks something else. */
export class TransportError extends HowdahError {
  declare readonly code: TransportErrorCode;
  /** The peer, as `host:port`. */
  readonly address: string;
  /** False only when the request certainly never reached the peer, so that sending it again is safe. */
  readonly mayHaveRun: boolean;

  constructor(code: TransportErrorCode, message: string, options: TransportErrorOptions) {
    super(code, message, options);
    this.name = "TransportError";
    this.address = options.address;
    this.mayHaveRun = options.mayHaveRun;
  }
}

/** The same failure, as it is for a call that did, or did not, get as far as being sent. */
export function withMayHaveRun(error: unknown, mayHaveRun: boolean): unknown {
  if (!(error instanceof TransportError) || error.mayHaveRun === mayHaveRun) return error;
  const { code, message, address, cause } = error;
  return new TransportError(code, message, { address, mayHaveRun, cause });
}

/** The `code` of a Node or howdah error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Makes a peer's text safe and short enough for a message of one line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);
}
