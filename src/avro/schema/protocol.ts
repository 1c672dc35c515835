/** An Avro protocol, as in an `.avpr` file. */
export interface Protocol {
  readonly protocol: string;
  readonly namespace?: string;
  readonly doc?: string;
  readonly types?: readonly unknown[];
  readonly messages?: Readonly<Record<string, ProtocolMessage>>;
}

export interface ProtocolMessage {
  readonly doc?: string;
  readonly request: readonly unknown[];
  readonly response?: unknown;
  readonly errors?: readonly unknown[];
  readonly "one-way"?: boolean;
}
