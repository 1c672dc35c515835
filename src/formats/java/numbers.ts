/** As `Double.toString`: always with a point, and with an exponent below 0.001 and from ten million on. */
export function formatDouble(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const isPlain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;
  const text = isPlain ? String(value) : value.toExponential().replace(/e\+?/, "E");
  return text.includes(".") ? text : text.replace(/E|$/, ".0$&");
}

/** JavaScript rounds a half up, and Java to the even digit. */
function roundHalfEven(value: number, digits: number): number {
  const longer = value.toExponential(digits);
  const isTie = Number(longer) === value && /[02468]5e/.test(longer);
  return Number(isTie ? longer.replace("5e", "e") : value.toPrecision(digits));
}

/** As `Float.toString`: the fewest digits that give the same 32 bits. */
export function formatFloat(value: number): string {
  for (let digits = 2; digits <= 9 && value !== 0; digits++) {
    const short = roundHalfEven(value, digits);
    if (Math.fround(short) === value) return formatDouble(short);
  }
  return formatDouble(value);
}
