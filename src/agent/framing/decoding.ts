import type { Reason } from "../contracts/rejection.ts";
import { Charset, decodeIgnoring } from "../keys/charset.ts";
import { type Lines, UTF8 } from "./lines.ts";

/** How many bytes of an input's start may be its byte order mark. */
export const HEAD_BYTES = 4;

/** UTF-32LE's mark starts with UTF-16LE's, so it comes first. */
const MARKS = Object.entries({
  "UTF-8": "efbbbf",
  "UTF-32LE": "fffe0000",
  "UTF-32BE": "0000feff",
  "UTF-16LE": "fffe",
  "UTF-16BE": "feff",
}).map(([name, hex]) => ({ name, mark: Buffer.from(hex, "hex") }));

export interface CharsetRules {
  /** The charset of an input that has no byte order mark. UTF-8 if unset. */
  readonly input?: Charset | undefined;
  /** The events' charset. UTF-8 if unset. */
  readonly output?: Charset | undefined;
  /** What becomes of bytes that are not valid. If unset, UTF-8 input passes unchecked, and others as in REPLACE. */
  readonly onDecodeError?: "FAIL" | "REPLACE" | "IGNORE" | undefined;
}

/** The charset of an input that starts with `head`, and the length of its byte order mark. */
export function charsetOf(head: Buffer, rules: CharsetRules): { charset: Charset; skip: number } {
  const { input = UTF8, output = UTF8 } = rules;
  // Latin-1 in and out is how users ask Flume for the bytes as they are.
  const isVerbatim = !input.isUnicode && input.equals(output);
  const found = isVerbatim ? undefined : MARKS.find(({ mark }) => mark.equals(head.subarray(0, mark.length)));
  return found ? { charset: new Charset(found.name), skip: found.mark.length } : { charset: input, skip: 0 };
}

/** Whether more bytes could change what `charsetOf` gives. */
export function mayBecomeMark(head: Buffer): boolean {
  return MARKS.some(({ mark }) => head.length < mark.length && head.equals(mark.subarray(0, head.length)));
}

/** Whether the lines can be taken as `output` just as they are. */
export function passes(
  { bytes, ranges }: Lines,
  input: Charset,
  output: Charset,
  rules: CharsetRules,
): boolean {
  if (!rules.onDecodeError && input.isUtf8 && output.isUtf8) return true;
  return input.passesTo(output, bytes.subarray(ranges[0], ranges.at(-1)));
}

/** Gives nothing for a line that is not valid under FAIL. */
export function convertLine(
  line: Buffer,
  input: Charset,
  output: Charset,
  { onDecodeError }: CharsetRules,
): Buffer | undefined {
  if (onDecodeError === "IGNORE") return output.encode(decodeIgnoring(line, input));
  const text = onDecodeError === "FAIL" ? input.decodeStrictly(line) : input.decode(line);
  return text === undefined ? undefined : output.encode(text);
}

export function notDecodable(charset: Charset): Reason {
  const message = `The line is not ${charset.name}. Set inputCharset, or set decodeErrorPolicy to REPLACE.`;
  return { code: "ERR_DECODE", message };
}
