/** Arithmetic in GF(256), modulo x⁸ + x⁴ + x³ + x² + 1 as in Hadoop and ISA-L. To add is to XOR. */

const POLYNOMIAL = 0x11d;

export type Matrix = readonly Uint8Array[];

/** Twice over, so that a sum of two logarithms needs no remainder. */
const POWERS = new Uint8Array(2 * 255);
const LOGARITHMS = new Uint8Array(256);
for (let exponent = 0, power = 1; exponent < 255; exponent++) {
  POWERS[exponent] = POWERS[exponent + 255] = power;
  LOGARITHMS[power] = exponent;
  power = (power << 1) ^ (power & 0x80 ? POLYNOMIAL : 0);
}

export function times(a: number, b: number): number {
  return a && b && (POWERS[(LOGARITHMS[a] as number) + (LOGARITHMS[b] as number)] as number);
}

export function reciprocal(a: number): number {
  return POWERS[255 - (LOGARITHMS[a] as number)] as number;
}

/** For each of `targets`, the factors by which the rows of the square matrix `basis` add up to it. */
export function solve(basis: Matrix, targets: Matrix): Matrix {
  const size = basis.length;
  // Gauss-Jordan elimination, with an equation for each column.
  const equations = basis.map((_, column) =>
    Uint8Array.from([...basis, ...targets], (row) => row[column] ?? 0),
  );
  for (let unknown = 0; unknown < size; unknown++) {
    const found = equations.findIndex((equation, at) => at >= unknown && equation[unknown] !== 0);
    if (found < 0) throw new RangeError("The rows are not independent");
    const [unscaled] = equations.splice(found, 1) as [Uint8Array];
    const scale = reciprocal(unscaled[unknown] as number);
    const pivot = unscaled.map((term) => times(term, scale));
    for (const equation of equations) {
      const factor = equation[unknown] as number;
      equation.set(equation.map((term, at) => term ^ times(factor, pivot[at] as number)));
    }
    equations.splice(unknown, 0, pivot);
  }
  return targets.map((_, target) =>
    Uint8Array.from(equations, (equation) => equation[size + target] as number),
  );
}
