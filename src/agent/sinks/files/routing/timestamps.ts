import type { Reason } from "../../../contracts/rejection.ts";

/** March 1973 and November 2286, as milliseconds. No clock's seconds, microseconds or nanoseconds lie between. */
const [EARLIEST, LATEST] = [1e11, 1e13];
const ADVICE = "Send milliseconds since 1970, or set hdfs.useLocalTimeStamp.";

const reason = (code: string, fault: string): Reason => ({ code, message: `${fault}. ${ADVICE}` });
const inUnit = (unit: string): Reason => reason("ERR_TIMESTAMP_UNIT", `Its timestamp header is in ${unit}`);

const MISSING = reason("ERR_NO_TIMESTAMP", "It has no timestamp header, which the path needs");
const NOT_A_TIME = reason("ERR_BAD_TIMESTAMP", "Its timestamp header is not a time in milliseconds");
const SECONDS = inUnit("seconds");
const MICROSECONDS = inUnit("microseconds");
const NANOSECONDS = inUnit("nanoseconds");

/** The time in a `timestamp` header, or why an event would be misfiled by it. Zero is the same in every unit. */
export function readTimestamp(header: string | undefined): number | Reason {
  if (header === undefined) return MISSING;
  if (!/^\+?\d+(\.\d+)?$/.test(header)) return NOT_A_TIME;
  const value = Number(header);
  const isTime = (ms: number): boolean => ms >= EARLIEST && ms < LATEST;
  if (isTime(value) || value === 0) return header.includes(".") ? NOT_A_TIME : value;
  if (isTime(value * 1e3)) return SECONDS;
  if (isTime(value / 1e3)) return MICROSECONDS;
  return isTime(value / 1e6) ? NANOSECONDS : NOT_A_TIME;
}
