import { MONTHS, tokensOf, unsupported, WEEKDAYS } from "./pattern.ts";

const pad = (value: number, width: number): string => String(value).padStart(width, "0");

/** Writes a moment in the local zone and in English, as Java's `SimpleDateFormat` does. */
export function formatDate(pattern: string, date: Date): string {
  const write = (letter: string, width: number): string => {
    const number = numberOf(letter, width, date);
    return number === undefined ? textOf(letter, width, date) : pad(number, width);
  };
  return tokensOf(pattern)
    .map((token) => (typeof token === "string" ? token : write(token.letter, token.width)))
    .join("");
}

function numberOf(letter: string, width: number, date: Date): number | undefined {
  const [year, month, day, hour] = [date.getFullYear(), date.getMonth(), date.getDate(), date.getHours()];
  // In the United States a week starts on Sunday, and is in the year of its Saturday.
  const saturday = new Date(Date.UTC(year, month, day + 6 - date.getDay()));
  const weekYear = saturday.getUTCFullYear();
  const numbers: Record<string, number | undefined> = {
    y: width === 2 ? year % 100 : year,
    Y: width === 2 ? weekYear % 100 : weekYear,
    M: width <= 2 ? month + 1 : undefined,
    w: Math.floor((saturday.getTime() - Date.UTC(weekYear, 0, 1)) / 604_800_000) + 1,
    D: (Date.UTC(year, month, day) - Date.UTC(year, 0, 0)) / 86_400_000,
    d: day,
    u: date.getDay() || 7,
    H: hour,
    k: hour || 24,
    K: hour % 12,
    h: hour % 12 || 12,
    m: date.getMinutes(),
    s: date.getSeconds(),
    S: date.getMilliseconds(),
  };
  return numbers[letter];
}

function textOf(letter: string, width: number, date: Date): string {
  const name = (full = ""): string => (width >= 4 ? full : full.slice(0, 3));
  const offset = -date.getTimezoneOffset();
  const hours = `${offset < 0 ? "-" : "+"}${pad(Math.trunc(Math.abs(offset) / 60), 2)}`;
  const minutes = pad(Math.abs(offset) % 60, 2);
  const texts: Record<string, string | undefined> = {
    G: "AD",
    M: name(MONTHS[date.getMonth()]),
    E: name(WEEKDAYS[date.getDay()]),
    a: date.getHours() < 12 ? "AM" : "PM",
    Z: hours + minutes,
    X: offset === 0 ? "Z" : [hours, hours + minutes, `${hours}:${minutes}`][width - 1],
  };
  return texts[letter] ?? unsupported(letter);
}
