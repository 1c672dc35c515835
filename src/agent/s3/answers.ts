/** Reads the XML in which S3 and the token service answer. */
import { STATUS_CODES } from "node:http";
import { parseXml, XmlElement } from "@rgrove/parse-xml";
import { HowdahError, quote } from "../../base/errors.ts";
import { REDACTED } from "../../base/redact.ts";
import type { HttpAnswer } from "./http.ts";

export class XmlNode {
  readonly #element: XmlElement;

  constructor(element: XmlElement) {
    this.#element = element;
  }

  /** Gives nothing for a body that is not XML. The parser's error is dropped, since it quotes the text. */
  static parse(body: Buffer): XmlNode | undefined {
    try {
      // While it completes an upload, S3 sends blanks to keep the connection open.
      return new XmlNode(parseXml(body.toString().trim()).root as XmlElement);
    } catch {
      return undefined;
    }
  }

  get name(): string {
    return this.#element.name;
  }

  children(name: string): XmlNode[] {
    return this.#element.children.flatMap((child) =>
      child instanceof XmlElement && child.name === name ? new XmlNode(child) : [],
    );
  }

  /** The text of the element at a path of names, or an empty string. */
  text(...[name, ...rest]: string[]): string {
    return name === undefined ? this.#element.text : (this.children(name)[0]?.text(...rest) ?? "");
  }
}

/** A server's refusal. */
export class S3Error extends HowdahError {
  readonly status: number;
  /** The server's name for it, such as `SlowDown`. An answer to HEAD has none. */
  readonly reason: string;

  constructor(code: string, message: string, { status, reason }: { status: number; reason: string }) {
    super(code, message);
    this.name = "S3Error";
    this.status = status;
    this.reason = reason;
  }
}

const THROTTLED = /^(SlowDown|Throttl|RequestLimitExceeded|TooManyRequests)/;
const TRANSIENT =
  /^(InternalError|RequestTimeout|OperationAborted|ConditionalRequestConflict|BadDigest|IncompleteBody|IDPCommunicationError)$/;
const BAD_CREDENTIALS =
  /^(InvalidAccessKeyId|InvalidClientTokenId|SignatureDoesNotMatch|ExpiredToken|InvalidToken)/;

export function isThrottle({ status, reason }: S3Error): boolean {
  return status === 429 || status === 503 || THROTTLED.test(reason);
}

export function isTransient({ status, reason }: S3Error): boolean {
  return (status >= 500 && status !== 501) || status === 408 || TRANSIENT.test(reason);
}

/** `what` completes "Could not …". A server may repeat the request in its message, so `secrets` are taken out. */
export function refusalOf(
  answer: HttpAnswer,
  what: string,
  secrets: readonly (string | undefined)[],
): S3Error {
  const root = XmlNode.parse(answer.body);
  const error = root?.children("Error")[0] ?? root;
  const [reason = "", message = ""] = ["Code", "Message"].map((name) =>
    secrets.reduce<string>(
      (text, secret) => (secret ? text.replaceAll(secret, REDACTED) : text),
      error?.text(name) ?? "",
    ),
  );
  const { status } = answer;
  const said = reason ? quote(message ? `${reason}: ${message}` : reason) : STATUS_CODES[status];
  const [code, advice] = meaningOf(status, reason);
  return new S3Error(code, `Could not ${what}: the server answered ${status} ${said}.${advice}`, {
    status,
    reason,
  });
}

function meaningOf(status: number, reason: string): [code: string, advice: string] {
  if (reason === "NoSuchBucket") return ["ERR_S3", " Create the bucket, or correct its name."];
  if (BAD_CREDENTIALS.test(reason)) return ["EACCES", " Check the credentials."];
  if (status === 401 || status === 403) return ["EACCES", " Check the credentials, and what they allow."];
  if (status === 404) return ["ENOENT", ""];
  if (status === 412) return ["EEXIST", ""];
  if (status >= 300 && status < 400) return ["ERR_S3", " Check fs.s3a.endpoint and fs.s3a.endpoint.region."];
  return ["ERR_S3", ""];
}

/** The root of a successful answer, which must be the element `name`. */
export function resultOf(answer: HttpAnswer, name: string, what: string): XmlNode {
  const root = XmlNode.parse(answer.body);
  if (root?.name === name) return root;
  const message = `Could not ${what}: the answer is no ${name}. Check that the endpoint is an S3 server's.`;
  throw new HowdahError("ERR_WRONG_PROTOCOL", message);
}
