import { hostname } from "node:os";
import { localHost } from "../../../common/local-host.ts";
import { refuse } from "../../../keys/keys.ts";

type TemplatePart = string | { readonly header: string } | { readonly letter: string };

const ESCAPE = /(%[\w%]|%\{[\w.-]+\}|%\[\w+\])/;

/** A path or file name with Flume's escapes, parsed once. */
export class PathTemplate {
  readonly text: string;
  /** The names of the headers that it uses. */
  readonly headers: readonly string[];
  /** The letters of its time escapes. */
  readonly letters: string;
  readonly usesTime: boolean;
  readonly #parts: TemplatePart[];

  constructor(text: string) {
    this.text = text;
    this.#parts = text.split(ESCAPE).map((piece, index) => (index % 2 === 0 ? piece : parseEscape(piece)));
    this.headers = this.#parts.flatMap((part) =>
      typeof part === "object" && "header" in part ? part.header : [],
    );
    this.letters = this.#parts
      .map((part) => (typeof part === "object" && "letter" in part ? part.letter : ""))
      .join("");
    this.usesTime = this.letters !== "";
  }

  /** The text before the first escape that differs between events. */
  get fixedStart(): string {
    const end = this.#parts.findIndex((part) => typeof part === "object");
    return this.#parts.slice(0, end < 0 ? undefined : end).join("");
  }

  /** A missing header, like an unknown letter, gives nothing. */
  fill(headers: ReadonlyMap<string, string>, letters: Readonly<Record<string, string>>): string {
    let text = "";
    for (const part of this.#parts) {
      if (typeof part === "string") text += part;
      else text += ("header" in part ? headers.get(part.header) : letters[part.letter]) ?? "";
    }
    return text;
  }
}

function parseEscape(text: string): TemplatePart {
  if (text === "%%") return "%";
  if (text[1] === "{") return { header: text.slice(2, -1) };
  if (text[1] !== "[") return { letter: text.slice(1) };
  if (Object.hasOwn(HOST_ESCAPES, text.toLowerCase())) return text;
  return refuse(`but ${text} is not an escape. Use %[localhost], %[IP] or %[FQDN]`);
}

const HOST_ESCAPES: Record<string, () => Promise<string>> = {
  "%[localhost]": async () => hostname(),
  "%[ip]": async () => (await localHost()).address,
  "%[fqdn]": async () => (await localHost()).fullName,
};

/** Fills in the escapes for this machine's names, which a `PathTemplate` leaves as they are. */
export async function fillHostNames(text: string): Promise<string> {
  const pieces = text
    .split(ESCAPE)
    .map((piece, index) => (index % 2 === 1 && HOST_ESCAPES[piece.toLowerCase()]?.()) || piece);
  return (await Promise.all(pieces)).join("");
}
