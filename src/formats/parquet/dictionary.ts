import { randomInt } from "node:crypto";
import { ByteBuilder } from "../spans/builder.ts";
import { sameBytes } from "../spans/span.ts";
import { nextValue } from "./values.ts";

const SLOT_BITS = 16;
/** Half of the slots, so that a search ends soon. */
const MAX_ENTRIES = 2 ** (SLOT_BITS - 1);
const MAX_BYTES = 1024 * 1024;
/** Random, so that no sender can choose values that all collide. */
const SEED = randomInt(2 ** 31);

/** The distinct values of a column chunk, so that its pages need hold only their numbers. */
export class ValueDictionary {
  /** In PLAIN encoding, as the dictionary's page has them. */
  readonly entries = new ByteBuilder();
  readonly #width: number;
  /** Each entry's offset, and then the end of the last. */
  readonly #offsets = [0];
  /** A hash table of entries' numbers, plus one. */
  readonly #slots = new Uint16Array(2 ** SLOT_BITS);

  constructor(width: number) {
    this.#width = width;
  }

  get size(): number {
    return this.#offsets.length - 1;
  }

  /**
   * Gives the number of each of a page's values. If too many are new for that to pay, it gives nothing and keeps only
   * the entries that it had. It then takes no more pages.
   */
  encode(values: ByteBuilder, count: number): Uint32Array | undefined {
    const before = this.size;
    const most = Math.min(MAX_ENTRIES, before === 0 ? count / 2 : Infinity);
    const numbers = new Uint32Array(count);
    for (let index = 0, at = 0; index < count; index++) {
      const end = nextValue(values, at, this.#width);
      const isLong = end - at > MAX_BYTES;
      if (!isLong) numbers[index] = this.#numberOf(values, at, end);
      if (isLong || this.size > most || this.entries.length > MAX_BYTES) {
        this.#offsets.length = before + 1;
        this.entries.length = this.#offsets[before] as number;
        return undefined;
      }
      at = end;
    }
    return numbers;
  }

  #numberOf({ bytes, view }: ByteBuilder, start: number, end: number): number {
    const offsets = this.#offsets;
    const slots = this.#slots;
    for (let slot = hashOf(view, start, end) >>> (32 - SLOT_BITS); ; slot = (slot + 1) % slots.length) {
      const number = (slots[slot] as number) - 1;
      if (number < 0) {
        this.entries.copy(bytes, start, end);
        offsets.push(this.entries.length);
        slots[slot] = this.size;
        return this.size - 1;
      }
      const offset = offsets[number] as number;
      const isAsLong = (offsets[number + 1] as number) - offset === end - start;
      if (isAsLong && sameBytes(this.entries.bytes, offset, bytes, start, end - start)) return number;
    }
  }
}

/** A value has four bytes at least, so its last word can overlap the one before. */
function hashOf(view: DataView, start: number, end: number): number {
  let hash = SEED;
  for (let at = start; at < end; at += 4) {
    hash = Math.imul(hash ^ view.getInt32(Math.min(at, end - 4), true), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return Math.imul(hash, 0x85ebca6b);
}
