import { HowdahError } from "../../base/errors.ts";

export type AuthenticationErrorCode =
  | "ERR_AUTHENTICATION"
  | "ERR_CLOCK_SKEW"
  | "ERR_DOWNGRADE"
  | "ERR_INVALID_TOKEN"
  | "ERR_KDC_UNREACHABLE"
  | "ERR_KEYTAB"
  | "ERR_NO_CREDENTIALS"
  | "ERR_NO_GSSAPI"
  | "ERR_PROTECTION_MISMATCH"
  | "ERR_SERVER_PRINCIPAL";

/** One end could not prove who it is, or the two could not agree on a protection. */
export class AuthenticationError extends HowdahError {
  declare readonly code: AuthenticationErrorCode;
  /** True only when an earlier attempt of the same call, on another connection, may have run. */
  readonly mayHaveRun: boolean;

  constructor(
    code: AuthenticationErrorCode,
    message: string,
    options?: ErrorOptions & { mayHaveRun?: boolean },
  ) {
    super(code, message, options);
    this.name = "AuthenticationError";
    this.mayHaveRun = options?.mayHaveRun ?? false;
  }
}
