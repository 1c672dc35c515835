import { type SASLOptions, saslPlain, saslScramSha } from "#kafka-library";
import type { SaslLogin } from "./options.ts";

type Authenticate = NonNullable<SASLOptions["authenticate"]>;
type Step = Parameters<Authenticate>[2];
type Answer = Awaited<ReturnType<Step["async"]>>;

/** The library's options for logging in to the broker on `host`. */
export function saslOptionsOf(login: SaslLogin, host: string): SASLOptions {
  const authenticate: Authenticate = (_mechanism, connection, step, _user, _password, _token, done) => {
    if (login.mechanism === "GSSAPI") {
      const exchange = (token: Buffer): Promise<Answer> => step.async(connection, token);
      gssapi(login, host, exchange).then((answer) => done(null, answer), done);
    } else if (login.mechanism === "PLAIN") {
      saslPlain.authenticate(step, connection, login.username, login.password, done);
    } else {
      const hash = login.mechanism === "SCRAM-SHA-256" ? "SHA-256" : "SHA-512";
      const { defaultCrypto } = saslScramSha;
      saslScramSha.authenticate(step, connection, hash, login.username, login.password, defaultCrypto, done);
    }
  };
  return { mechanism: login.mechanism, authenticate };
}

async function gssapi(
  { service, kerberos }: Extract<SaslLogin, { mechanism: "GSSAPI" }>,
  host: string,
  exchange: (token: Buffer) => Promise<Answer>,
): Promise<Answer | undefined> {
  const { Login } = await import("../../net/sasl/kerberos.ts");
  const { initiate } = await import("../../net/sasl/gssapi.ts");
  const [login, server] = [Login.of(kerberos), `${service}/${host.toLowerCase()}`];
  const steps = initiate(login, server, ["authentication"]);
  let answer: Answer | undefined;
  for (let step = await steps.next(); !step.done; step = await steps.next(answer.authBytes)) {
    answer = await exchange(step.value).catch(async (error: unknown) => {
      // The broker's key may have been rolled since the ticket was issued.
      if (kerberos.keytab) await login.forget(server);
      throw error;
    });
  }
  return answer;
}
