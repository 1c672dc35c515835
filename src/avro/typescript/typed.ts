/** What the files that `howdah avro-types` writes are built on. */
import { DeclaredError } from "../errors.ts";
import type { Protocol } from "../schema/protocol.ts";

/**
 * A value of a logical type, which at run time is one of the underlying type. A plain value may be given for it, and
 * one of another logical type may not: microseconds never pass for milliseconds.
 */
export type Logical<Name extends string, Value> = Value & { readonly "~logicalType"?: Name };

/** A protocol that carries the TypeScript types of its messages. */
export interface TypedProtocol<Messages> extends Protocol {
  /** Only its type exists. Each message has `request` and `response`, and those have `read` and `write`. */
  readonly "~messages": Messages;
}

export function typedProtocol<Messages>(
  protocol: Protocol & Record<string, unknown>,
): TypedProtocol<Messages> {
  return protocol as Protocol as TypedProtocol<Messages>;
}

/** A class for one declared error. A handler throws it, and `instanceof` tells it among the errors that a call gives. */
export function declaredError<Value, Input>(type: string): new (value: Input) => DeclaredError<Value> {
  return class extends DeclaredError<Value> {
    constructor(value: Input) {
      super(type, value as unknown as Value);
    }

    static override [Symbol.hasInstance](error: unknown): boolean {
      return error instanceof DeclaredError && error.type === type;
    }
  };
}
