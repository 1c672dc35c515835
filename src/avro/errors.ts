import { HowdahError, quote } from "../base/errors.ts";

/** An error that the protocol declares. A handler throws it, and the caller catches it. */
export class DeclaredError<Value = Record<string, unknown>> extends HowdahError {
  /** The name of the error's schema. A caller sees the full name; a handler may leave out the namespace. */
  readonly type: string;
  readonly value: Readonly<Value>;

  constructor(type: string, value: Readonly<Value> = {} as Value) {
    super("ERR_AVRO_DECLARED", `The call ended with the declared error ${type}.`);
    this.name = "DeclaredError";
    this.type = type;
    this.value = value;
  }
}

/** A failure on the server that the protocol does not declare: Avro's "system error". */
export class RemoteError extends HowdahError {
  /** All that the server said. The message has the start of it, on one line. */
  readonly text: string;
  readonly mayHaveRun = true;

  constructor(address: string, text: string) {
    super("ERR_AVRO_REMOTE", `The server at ${address} failed the call: ${quote(text)}`);
    this.name = "RemoteError";
    this.text = text;
  }
}
