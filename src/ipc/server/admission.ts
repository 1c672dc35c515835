/** Who a connection's calls are from, and whether they are let in. */
import type { Address } from "../../net/address.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { UserInformation } from "../proto/headers.gen.ts";
import type { Proof } from "../sasl/server.ts";
import type { Identity } from "../service.ts";
import type { ServerSettings } from "./options.ts";

function denied(className: string, message: string): RemoteError {
  return new RemoteError(className, message, { detail: "FATAL_UNAUTHORIZED", fatal: true });
}

/** Joins what the connection context claims with what SASL has proved. */
export function identify({ effectiveUser, realUser }: UserInformation, proof: Proof | undefined): Identity {
  if (!proof) {
    if (effectiveUser) return { user: effectiveUser, realUser, authentication: { method: "simple" } };
    throw denied(JavaClass.accessControl, "The connection context names no user.");
  }
  const { identity, userOf } = proof;
  const user = effectiveUser && userOf(effectiveUser);
  if (!user || user === identity.user) return identity;
  if (identity.authentication.method === "kerberos") return { ...identity, user, realUser: identity.user };
  throw denied(JavaClass.accessControl, `The token is for ${identity.user}, and cannot act for ${user}.`);
}

export async function admit(
  caller: Identity & { peer: Address },
  protocol: string,
  { authorize, mayProxy }: Pick<ServerSettings, "authorize" | "mayProxy">,
): Promise<void> {
  const { user, realUser, authentication } = caller;
  // A token's real user was checked when the token was issued.
  if (realUser !== undefined && authentication.method !== "token") {
    const isAllowed = mayProxy ? await mayProxy({ ...caller, realUser }) : authentication.method === "simple";
    if (!isAllowed)
      throw denied(JavaClass.authorization, `User: ${realUser} is not allowed to impersonate ${user}`);
  }
  if (authorize && !(await authorize(caller, protocol)))
    throw denied(JavaClass.authorization, `User ${user} is not authorized for protocol ${protocol}`);
}
