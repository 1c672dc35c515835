/**
 * An ASCII text of 8 to 32 bytes, to be compared with bytes. `Buffer.compare` costs more to call than to run.
 * Eight printable characters make a double that is neither zero nor NaN, and so equals only the same eight bytes.
 */
export class Literal {
  readonly length: number;
  /** At 0, 8 and 16 as far as they fit, and at the end, where they may overlap. */
  readonly #words: Float64Array;

  constructor(text: string) {
    const bytes = Buffer.from(text, "latin1");
    this.length = bytes.length;
    this.#words = Float64Array.from([0, 8, 16, 24], (at) =>
      bytes.readDoubleLE(Math.min(at, bytes.length - 8)),
    );
  }

  isAt(bytes: Buffer, start: number): boolean {
    const { length } = this;
    if (start + length > bytes.length) return false;
    const view = viewOf(bytes);
    const words = this.#words;
    return (
      view.getFloat64(start, true) === words[0] &&
      (length <= 16 || view.getFloat64(start + 8, true) === words[1]) &&
      (length <= 24 || view.getFloat64(start + 16, true) === words[2]) &&
      view.getFloat64(start + length - 8, true) === words[3]
    );
  }
}

let lastBytes: Buffer = Buffer.alloc(0);
let lastView = new DataView(lastBytes.buffer);

function viewOf(bytes: Buffer): DataView {
  if (bytes !== lastBytes) {
    lastBytes = bytes;
    lastView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
  return lastView;
}
