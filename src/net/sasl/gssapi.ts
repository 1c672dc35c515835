/**
 * The SASL mechanism GSSAPI (RFC 4752). Kerberos authenticates both ends; then the server offers its levels
 * of protection and the client picks one, each in a signed message:
 *
 *     | a bit for each level | int24 buffer size | from the client, optionally whom it acts as |
 *
 * Each half yields the tokens that it sends, and is given those that it receives.
 */
import { messageOf } from "../../base/errors.ts";
import type { Gss, Handle } from "./gss-library.ts";
import type { Credential, Login } from "./kerberos.ts";
import {
  type Agreement,
  badHandshake,
  chooseProtection,
  DEFAULT_BUFFER_BYTES,
  PROTECTIONS,
  plainBytesFor,
  tampered,
} from "./layer.ts";
import type { Protection } from "./options.ts";

const NOTHING = Buffer.alloc(0);

/** `principal` is the client's. */
type Outcome = Agreement & { readonly principal: string };

class GssContext {
  readonly handle: Handle;
  readonly #gss: Gss;

  constructor(gss: Gss) {
    this.#gss = gss;
    this.handle = gss.newContext();
  }

  writeTerms(levels: readonly Protection[]): Buffer {
    const terms = Buffer.alloc(4);
    for (const level of levels) terms.writeUInt8(terms.readUInt8() | (1 << PROTECTIONS.indexOf(level)));
    if (levels.some((level) => level !== "authentication")) terms.writeUIntBE(DEFAULT_BUFFER_BYTES, 1, 3);
    return this.#gss.wrap(this.handle, terms, false);
  }

  /** Reads the peer's levels, and settles on the first of `ours` among them. */
  agree(token: Buffer, ours: readonly Protection[]): Agreement & { actsAs: string } {
    const terms = this.#unwrap(token, false);
    if (terms.length < 4) throw badHandshake("the peer named no protection");
    const theirs = PROTECTIONS.filter((_, bit) => terms.readUInt8() & (1 << bit));
    const protection = chooseProtection(ours, theirs);
    const actsAs = terms.toString("utf8", 4);
    if (protection === "authentication") return { protection, actsAs, layer: undefined };
    const isPrivate = protection === "privacy";
    const layer = {
      maxPlainBytes: plainBytesFor(terms.readUIntBE(1, 3)),
      wrap: (plain: Buffer) => this.#gss.wrap(this.handle, plain, isPrivate),
      unwrap: (wrapped: Buffer) => this.#unwrap(wrapped, isPrivate),
    };
    return { protection, actsAs, layer };
  }

  #unwrap(wrapped: Buffer, mustBeEncrypted: boolean): Buffer {
    const message = this.#gss.unwrap(this.handle, wrapped);
    if (!message || (mustBeEncrypted && !message.wasEncrypted)) throw tampered();
    return message.plain;
  }
}

export async function* initiate(
  login: Login,
  server: string,
  levels: readonly Protection[],
): AsyncGenerator<Buffer, Outcome, Buffer> {
  const { credential, context, request } = await login.use(async (credential) => {
    const context = new GssContext(credential.gss);
    const request = await credential.gss.initiate(context.handle, credential.handle, server, NOTHING);
    return { credential, context, request };
  }, server);
  const reply = yield request.token;
  const last = await credential.gss
    .initiate(context.handle, credential.handle, server, reply)
    .catch(() => undefined);
  if (!last?.isComplete) throw badHandshake(`the server could not prove that it is ${server}`);
  const agreement = context.agree(yield last.token, levels);
  yield context.writeTerms([agreement.protection]);
  return { ...agreement, principal: credential.principal };
}

/** Asks no KDC, so it stays on the event loop. */
export function* accept(
  { gss, handle }: Credential,
  request: Buffer,
  levels: readonly Protection[],
): Generator<Buffer, Outcome, Buffer> {
  const context = new GssContext(gss);
  let step: ReturnType<Gss["accept"]>;
  try {
    step = gss.accept(context.handle, handle, request);
  } catch (error) {
    throw badHandshake(`the Kerberos ticket was refused (${messageOf(error)})`);
  }
  if (!step.isComplete) throw badHandshake("the client sent no Kerberos ticket");
  if (step.token.length > 0) yield step.token;
  const { actsAs, ...agreement } = context.agree(yield context.writeTerms(levels), levels);
  if (actsAs && actsAs !== step.client)
    throw badHandshake(`${step.client} asked to act as another principal`);
  return { ...agreement, principal: step.client };
}
