import { messageOf } from "../../base/errors.ts";
import { serverCredential } from "./kerberos.ts";

/** `principal` is the client's, and `reply` proves the server to it. */
export type SpnegoOutcome = { principal: string; reply: Buffer } | { refusal: string };

/** The server's side of Kerberos over HTTP (RFC 4559). It takes a SPNEGO token or a bare Kerberos one, in one step. */
export async function acceptSpnego(server: string, keytab: string, token: Buffer): Promise<SpnegoOutcome> {
  const { gss, handle } = await serverCredential(server, keytab, "acceptSpnego");
  try {
    const { isComplete, client, token: reply } = gss.accept(gss.newContext(), handle, token);
    return isComplete ? { principal: client, reply } : { refusal: "it is not one of Kerberos" };
  } catch (error) {
    return { refusal: messageOf(error) };
  }
}
