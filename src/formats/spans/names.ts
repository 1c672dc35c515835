import { sameBytes } from "./span.ts";

/** A map from a few names to values, in which a name is looked up by its UTF-8 bytes, with no string made. */
export class ByteNames<Value> {
  readonly #byLength: ({ name: Buffer; value: Value }[] | undefined)[] = [];

  /** The first value that a name is given stays. */
  add(text: string, value: Value): void {
    const name = Buffer.from(text);
    while (this.#byLength.length <= name.length) this.#byLength.push(undefined);
    this.#byLength[name.length] = [...(this.#byLength[name.length] ?? []), { name, value }];
  }

  get(bytes: Uint8Array, start: number, end: number): Value | undefined {
    const entries = end - start < this.#byLength.length ? this.#byLength[end - start] : undefined;
    for (let index = 0; entries && index < entries.length; index++) {
      const entry = entries[index];
      if (entry && sameBytes(entry.name, 0, bytes, start, end - start)) return entry.value;
    }
    return undefined;
  }
}
