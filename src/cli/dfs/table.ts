import type { Shell } from "./shell.ts";
import { Spool } from "./spool.ts";

type Side = "left" | "right" | "none";

/** Any number of rows, whose columns are lined up once all are known. */
export class Table {
  readonly #sides: readonly Side[];
  readonly #widths: number[] = [];
  readonly #rows = new Spool<string[], string[]>({ pack: (row) => row, unpack: (row) => row });

  constructor(sides: readonly Side[]) {
    this.#sides = sides;
  }

  add(row: string[]): void {
    this.#widen(row);
    this.#rows.add(row);
  }

  /** A table with no rows has no header either. */
  async print(shell: Shell, header: string[] | undefined): Promise<void> {
    if (header && this.#rows.length > 0) {
      this.#widen(header);
      await shell.print(this.#line(header));
    }
    for (const row of this.#rows) await shell.print(this.#line(row));
  }

  #widen(row: string[]): void {
    for (const [column, { length }] of row.entries())
      if (this.#sides[column] !== "none") this.#widths[column] = Math.max(this.#widths[column] ?? 0, length);
  }

  #line(row: string[]): string {
    return row
      .map((cell, column) => {
        const width = this.#widths[column] ?? 0;
        return this.#sides[column] === "right" ? cell.padStart(width) : cell.padEnd(width);
      })
      .join("  ");
  }
}
