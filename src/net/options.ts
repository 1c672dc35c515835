import { HowdahError, messageOf } from "../base/errors.ts";

export interface CloseOptions {
  /** How long calls in progress may take to finish. Default: 5,000. */
  timeoutMs?: number | undefined;
}

export const DEFAULT_CLOSE_TIMEOUT_MS = 5000;

export function invalidOption(message: string): HowdahError {
  return new HowdahError("ERR_INVALID_OPTION", message);
}

export function checkPort(port: number, lowest: 0 | 1): void {
  if (Number.isInteger(port) && port >= lowest && port <= 65_535) return;
  throw invalidOption(`The port must be a number from ${lowest} to 65535, not ${JSON.stringify(port)}.`);
}

/** The numbers named in `defaults`, each from `options` where it is given there. */
export function limitsOf<Name extends string>(
  options: { readonly [Key in NoInfer<Name>]?: number | undefined },
  defaults: Record<Name, number>,
): Record<Name, number> {
  const limits = { ...defaults };
  for (const name in defaults) {
    const value = options[name] ?? defaults[name];
    if (!(value >= 1)) throw invalidOption(`${name} must be a number of 1 or more, not ${value}.`);
    limits[name] = value;
  }
  return limits;
}

export interface CompressionOptions {
  /** Both ends must agree: nothing is negotiated. Default: none. */
  compression?: "none" | "deflate" | undefined;
  /** From 0 to 9. Default: 6. */
  compressionLevel?: number | undefined;
}

/** The level to deflate at, or nothing for no compression. */
export function deflateLevelOf(options: CompressionOptions): number | undefined {
  const { compression = "none", compressionLevel: level = 6 } = options;
  if (compression === "none") return undefined;
  if (compression !== "deflate") {
    throw invalidOption(`compression must be none or deflate, not ${JSON.stringify(compression)}.`);
  }
  if (Number.isInteger(level) && level >= 0 && level <= 9) return level;
  throw invalidOption(`The compression level must be from 0 to 9, not ${level}.`);
}

const OPTION_FOR_PROPERTY = {
  ssl: "tls",
  keystore: "tls.keystore",
  truststore: "tls.truststore",
  "require-client-cert": "tls.requireClientCert",
  "compression-type": "compression",
  ipFilter: "ipFilterRules",
};

/** Ignoring these would leave a link open or unencrypted that its owner believes to be protected. */
export function refuseFlumeProperties(options: object): void {
  for (const [property, option] of Object.entries(OPTION_FOR_PROPERTY)) {
    if (property in options)
      throw invalidOption(`${property} is a Flume property. The option here is ${option}.`);
  }
}

/** OpenSSL's errors have a short `reason` beside a message full of its own internals. */
export function tlsProblemOf(error: unknown): string {
  return ((error as { reason?: string }).reason ?? messageOf(error)).trim().replace(/\.$/, "");
}
