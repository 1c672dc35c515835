/** Decimal numbers, read from bytes. Plain ones of up to 15 digits, which a double holds exactly, make no string. */
import type { ByteSpan } from "./span.ts";

const [MINUS, DOT, ZERO] = [0x2d, 0x2e, 0x30];
const EXACT_DIGITS = 15;
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));
const LONGEST_NUMBER = 400;
const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const LONG_DIGITS = 19;

export const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

/** NaN for anything but a short, plain number. */
function readShort({ bytes, start, end }: ByteSpan): number {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let digits = 0;
  let dot = -1;
  for (let at = first; at < end; at++) {
    const byte = bytes[at] as number;
    if (isDigit(byte)) digits = 10 * digits + byte - ZERO;
    else if (byte === DOT && dot < 0) dot = at;
    else return Number.NaN;
  }
  const count = end - first - (dot < 0 ? 0 : 1);
  if (count <= 0 || count > EXACT_DIGITS) return Number.NaN;
  const size = dot < 0 ? digits : digits / (POWERS_OF_TEN[end - dot - 1] as number);
  return first === start ? size : -size;
}

function matchDecimal(text: ByteSpan): RegExpExecArray | null {
  return text.length > LONGEST_NUMBER ? null : DECIMAL.exec(text.toString());
}

/** The nearest double, or NaN if the text is no number. */
export function readDouble(text: ByteSpan): number {
  const short = readShort(text);
  return Number.isNaN(short) ? Number(matchDecimal(text)?.[0]) : short;
}

/** A whole number of 64 bits, exactly, however it is written: `200`, `200.0` or `2e2`. */
export function readLong(text: ByteSpan): number | bigint | undefined {
  const short = readShort(text);
  if (!Number.isNaN(short)) return Number.isInteger(short) ? short : undefined;
  const match = matchDecimal(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = "", exponent = 0] = match;
  let digits = BigInt(`${sign}${whole}${fraction}`);
  if (digits === 0n) return 0;
  let shift = Number(exponent) - fraction.length;
  for (; shift < 0 && digits % 10n === 0n; shift++) digits /= 10n;
  if (shift < 0 || shift > LONG_DIGITS) return undefined;
  const value = digits * 10n ** BigInt(shift);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}
