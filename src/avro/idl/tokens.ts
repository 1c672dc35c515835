import { HowdahError } from "../../base/errors.ts";

export interface IdlToken {
  readonly kind: "word" | "string" | "number" | "symbol" | "end";
  /** As it was written. */
  readonly text: string;
  readonly at: number;
  /** The documentation comment before it. */
  readonly doc: string | undefined;
}

const BLANK = /\s+|\/\/.*|\/\*[\s\S]*?\*\//y;
const PART = String.raw`(?:\p{XID_Start}|_)\p{XID_Continue}*`;
const SHAPES: [IdlToken["kind"], RegExp][] = [
  ["word", new RegExp(`\`?${PART}\`?(?:[.-]\`?${PART}\`?)*`, "uy")],
  ["string", /"(?:[^"\\\r\n]|\\.)*"/y],
  ["number", /[-+]?(?:0x[\da-f]+l?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?[lfd]?|Infinity)/iy],
  ["symbol", /[{}()<>[\],;:=@?]/y],
];
const ESCAPES: Record<string, string | undefined> = { n: "\n", t: "\t", b: "\b", r: "\r", f: "\f" };
const LITERALS = new Map<string, unknown>([
  ["null", null],
  ["true", true],
  ["false", false],
  // JSON has no such numbers, so a protocol has them as text.
  ["NaN", "NaN"],
  ["Infinity", "Infinity"],
]);
const MAX_DEPTH = 200;

/** A cursor over the tokens of Avro IDL, which also reads the JSON values among them. */
export class IdlTokens {
  next: IdlToken;
  readonly #text: string;
  readonly #origin: string;
  #depth = 0;

  /** `origin` names the text in errors. */
  constructor(text: string, origin: string) {
    this.#text = text;
    this.#origin = origin;
    this.next = this.#tokenAt(0);
  }

  advance(): IdlToken {
    const token = this.next;
    this.next = this.#tokenAt(token.at + token.text.length);
    return token;
  }

  /** Moves past a keyword or a symbol, if it is next. */
  takes(text: string): boolean {
    if (this.next.text !== text) return false;
    this.advance();
    return true;
  }

  expect(text: string): void {
    if (!this.takes(text)) throw this.unexpected(text);
  }

  /** Backticks let a keyword be a name. */
  name(): string {
    return this.#take("word", "a name").replaceAll("`", "");
  }

  string(): string {
    return this.#take("string", "a text in quotes")
      .slice(1, -1)
      .replace(/\\(?:u([\da-fA-F]{4})|([0-3]?[0-7]{1,2})|(.))/g, (_, hex, octal, letter) =>
        letter
          ? (ESCAPES[letter] ?? letter)
          : String.fromCharCode(Number.parseInt(hex ?? octal, hex ? 16 : 8)),
      );
  }

  number(): number | string {
    const text = this.#take("number", "a number");
    const size = Number(text.replace(/^[-+]/, "").replace(/^(0x[\da-f]+)l?$|[lfd]$/i, "$1"));
    return Number.isFinite(size) ? (text.startsWith("-") ? -size : size) : text.replace("+", "");
  }

  json(): unknown {
    const { kind, text } = this.next;
    if (kind === "string") return this.string();
    if (kind === "number") return this.number();
    if (LITERALS.has(text)) return LITERALS.get(this.advance().text);
    if (this.takes("[")) return this.list("]", () => this.json());
    if (!this.takes("{")) throw this.unexpected("a JSON value");
    return Object.fromEntries(this.list("}", () => this.#member()));
  }

  /** Items with commas between them, and the symbol that ends them. */
  list<Item>(end: string, read: () => Item): Item[] {
    if (this.takes(end)) return [];
    const items = [this.nested(read)];
    while (this.takes(",")) items.push(this.nested(read));
    this.expect(end);
    return items;
  }

  nested<Value>(read: () => Value): Value {
    if (++this.#depth > MAX_DEPTH) throw this.error(`it is nested over ${MAX_DEPTH} deep`);
    const value = read();
    this.#depth--;
    return value;
  }

  unexpected(wanted: string): HowdahError {
    const { kind, text } = this.next;
    return this.error(
      `expected ${wanted}, and found ${kind === "end" ? "the end" : JSON.stringify(text.slice(0, 40))}`,
    );
  }

  error(problem: string, at: number = this.next.at): HowdahError {
    const lines = this.#text.slice(0, at).split("\n");
    const place = `line ${lines.length}, column ${(lines.at(-1) as string).length + 1} of ${this.#origin}`;
    return new HowdahError("ERR_AVRO_PROTOCOL", `Invalid Avro IDL at ${place}: ${problem}.`);
  }

  #member(): [string, unknown] {
    const key = this.string();
    this.expect(":");
    return [key, this.json()];
  }

  #take(kind: IdlToken["kind"], wanted: string): string {
    if (this.next.kind !== kind) throw this.unexpected(wanted);
    return this.advance().text;
  }

  #tokenAt(start: number): IdlToken {
    let [at, doc]: [number, string | undefined] = [start, undefined];
    for (let blank = this.#match(BLANK, at); blank; blank = this.#match(BLANK, at)) {
      if (/^\/\*\*[^/]/.test(blank))
        doc = blank
          .slice(3, -2)
          .replace(/^[ \t]*\*? ?|\r/gm, "")
          .trim();
      at += blank.length;
    }
    if (at >= this.#text.length) return { kind: "end", text: "", at, doc };
    for (const [kind, shape] of SHAPES) {
      const text = this.#match(shape, at);
      if (text) return { kind, text, at, doc };
    }
    const isOpen = /^("|\/\*)/.test(this.#text.slice(at, at + 2));
    throw this.error(
      isOpen ? "this text or comment has no end" : `${JSON.stringify(this.#text[at])} means nothing here`,
      at,
    );
  }

  #match(shape: RegExp, at: number): string | undefined {
    shape.lastIndex = at;
    return shape.exec(this.#text)?.[0];
  }
}
