/** Reads what a WebHDFS server, or a gateway in front of one, has answered. */
import type { IncomingMessage } from "node:http";
import { quote, TransportError } from "../../base/errors.ts";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { HttpExchange } from "./exchange.ts";

/** A page of a listing has a thousand entries, unless the NameNode is told otherwise. */
const MAX_JSON_BYTES = 64 * 1024 * 1024;
const LEASE_HELD = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException";
const ADVICE = "Check the port (often 9870, or 14000 for HttpFS), and a gateway's path";

/** `json` is undefined for a body that is empty, or is not JSON. */
async function jsonIn(exchange: HttpExchange): Promise<{ json: unknown; isEmpty: boolean }> {
  const { address } = exchange;
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of exchange.body()) {
    length += chunk.length;
    if (length > MAX_JSON_BYTES)
      throw new TransportError("ERR_TOO_LARGE", `${address} sent an answer of over 64 MiB. ${ADVICE}.`, {
        address,
        mayHaveRun: true,
      });
    chunks.push(chunk);
  }
  try {
    return { json: JSON.parse(Buffer.concat(chunks).toString()), isEmpty: false };
  } catch {
    return { json: undefined, isEmpty: length === 0 };
  }
}

/** Frees the connection for the next request. */
export async function skipBody(exchange: HttpExchange): Promise<void> {
  await jsonIn(exchange);
}

export function notWebHdfs(address: string, what: string): TransportError {
  const message = `${address} does not answer as WebHDFS does: ${what}. ${ADVICE}.`;
  return new TransportError("ERR_WRONG_PROTOCOL", message, { address, mayHaveRun: true });
}

/** What `convert` makes of a good answer's JSON. It may throw anything for JSON of another shape. */
export async function resultOf<Json, Result>(
  exchange: HttpExchange,
  convert: (json: Json) => Result,
): Promise<Result> {
  const { json, isEmpty } = await jsonIn(exchange);
  // Such as a proxy's login page, which must not pass for success.
  if (json === undefined && !isEmpty) throw notWebHdfs(exchange.address, "its answer is not JSON");
  try {
    return convert(json as Json);
  } catch {
    throw notWebHdfs(exchange.address, "its JSON has another shape");
  }
}

/** Gives the head of a good answer, and throws what any other says. */
export async function goodAnswer(exchange: HttpExchange): Promise<IncomingMessage> {
  const answer = await exchange.finish();
  if (answer.statusCode === 200 || answer.statusCode === 201) return answer;
  throw await failureOf(exchange, answer);
}

async function failureOf(
  exchange: HttpExchange,
  { statusCode = 0, statusMessage = "", headers }: IncomingMessage,
): Promise<Error> {
  const { address } = exchange;
  const { json } = (await jsonIn(exchange)) as { json?: { RemoteException?: Record<string, unknown> } };
  const { javaClassName, exception, message } = json?.RemoteException ?? {};
  const [className, text] = [String(javaClassName ?? `.${exception}`), String(message ?? statusMessage)];
  // A failure to identify the caller comes wrapped. A standby says "InvalidToken: StandbyException".
  const wrapped = /(Security|Authentication)Exception$/.test(className)
    ? [JavaClass.standby, JavaClass.retriable, JavaClass.invalidToken].find((name) =>
        text.includes(name.replace(/.*[.$]/, "")),
      )
    : undefined;
  if (wrapped) return new RemoteError(wrapped, text, { address });
  // HttpFS drops the class of this refusal, and keeps its words.
  if (/^Failed to (APPEND|CREATE|TRUNCATE)_FILE /.test(text))
    return new RemoteError(LEASE_HELD, text, { address });
  const status = `HTTP ${statusCode} ${quote(text)}`;
  if (statusCode === 401) {
    const advice = /^basic/i.test(headers["www-authenticate"] ?? "")
      ? "Check howdah.webhdfs.gateway.HOST.username and .password"
      : "Check that hadoop.security.authentication is kerberos, and the tickets or the token";
    return new AuthenticationError(
      "ERR_AUTHENTICATION",
      `${address} did not let this client in (${status}). ${advice}.`,
    );
  }
  if (json?.RemoteException) return new RemoteError(className, text, { address });
  if (statusCode === 403)
    return new RemoteError(JavaClass.accessControl, `${address} refused: ${status}`, { address });
  if (statusCode < 500) return notWebHdfs(address, status);
  // A gateway that gave up on the server behind it cannot say whether that has done the work, or still will.
  return new TransportError("ERR_CONNECTION_LOST", `${address} failed with ${status}. Check its log.`, {
    address,
    mayHaveRun: true,
    cause: statusCode,
  });
}
