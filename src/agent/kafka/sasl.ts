import {
  type API,
  type Connection,
  saslAuthenticateV0,
  saslAuthenticateV1,
  saslHandshakeV1,
  saslPlain,
  saslScramSha,
} from "#kafka-library";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { errorId } from "./errors.ts";
import type { SaslLogin } from "./options.ts";

/** What a login needs of a connection. */
export interface SaslBroker {
  readonly host: string;
  readonly address: string;
  supports(api: { key: number; version: number }): boolean;
  call<Args extends unknown[], Answer>(api: API<Args, Answer>, args: Args): Promise<Answer>;
}

type Answer = saslAuthenticateV1.SaslAuthenticateResponse;
type Exchange = (token: Buffer) => Promise<Answer>;
type Done = (error: Error | null, answer?: Answer) => void;

/** Logs in, for the first time or again, and gives the milliseconds for which that holds. */
export async function logIn(login: SaslLogin, broker: SaslBroker): Promise<number> {
  const { api } = broker.supports(saslAuthenticateV1.api) ? saslAuthenticateV1 : saslAuthenticateV0;
  let sessionMs = 0;
  async function exchange(token: Buffer): Promise<Answer> {
    const answer = await broker.call(api as typeof saslAuthenticateV1.api, [token]);
    if (answer.errorCode !== 0) throw new Error(answer.errorMessage ?? errorId(answer.errorCode));
    sessionMs = Number(answer.sessionLifetimeMs);
    return answer;
  }
  try {
    const { errorCode, mechanisms } = await broker.call(saslHandshakeV1.api, [login.mechanism]);
    if (errorCode !== 0)
      throw new Error(`${errorId(errorCode)}, and it offers ${mechanisms?.join(", ") || "no mechanism"}`);
    await (login.mechanism === "GSSAPI" ? gssapi(login, broker.host, exchange) : byPassword(login, exchange));
  } catch (cause) {
    if (cause instanceof HowdahError) throw cause;
    const problem = `Cannot log in to the Kafka broker at ${broker.address}: ${messageOf(cause).trim().replace(/\.$/, "")}`;
    const advice = "Check security.protocol, sasl.mechanism and the login in the JAAS config";
    throw new HowdahError("ERR_KAFKA_LOGIN", `${problem}. ${advice}.`, { cause });
  }
  return sessionMs > 0 ? sessionMs : Infinity;
}

function byPassword(
  { mechanism, username, password }: Exclude<SaslLogin, { mechanism: "GSSAPI" }>,
  exchange: Exchange,
): Promise<void> {
  return new Promise((resolve, reject) => {
    // The library's mechanisms take their connection only to pass it to this function.
    const unused = {} as Connection;
    const step = ((_: Connection, token: Buffer, next: Done): void => {
      exchange(token)
        .then((answer) => next(null, answer))
        .catch(reject);
    }) as Parameters<typeof saslPlain.authenticate>[0];
    const done: Done = (error) => (error ? reject(error) : resolve());
    if (mechanism === "PLAIN") return saslPlain.authenticate(step, unused, username, password, done);
    const hash = mechanism === "SCRAM-SHA-256" ? "SHA-256" : "SHA-512";
    saslScramSha.authenticate(step, unused, hash, username, password, saslScramSha.defaultCrypto, done);
  });
}

async function gssapi(
  { service, kerberos }: Extract<SaslLogin, { mechanism: "GSSAPI" }>,
  host: string,
  exchange: Exchange,
): Promise<void> {
  const { Login } = await import("../../net/sasl/kerberos.ts");
  const { initiate } = await import("../../net/sasl/gssapi.ts");
  const [login, server] = [Login.of(kerberos), `${service}/${host.toLowerCase()}`];
  const steps = initiate(login, server, ["authentication"]);
  for (let step = await steps.next(); !step.done; ) {
    const { authBytes } = await exchange(step.value).catch(async (error: unknown) => {
      // The broker's key may have been rolled since the ticket was issued.
      if (kerberos.keytab) await login.forget(server);
      throw error;
    });
    step = await steps.next(authBytes);
  }
}
