/** An ASCII text of four bytes or more, to be compared with bytes. `Buffer.compare` costs more to call than to run. */
export class Literal {
  readonly length: number;
  /** Four bytes each. The last overlaps the one before, unless the length is a multiple of four. */
  readonly #words: number[] = [];

  constructor(text: string) {
    const bytes = Buffer.from(text, "latin1");
    this.length = bytes.length;
    for (let at = 0; at < bytes.length; at += 4)
      this.#words.push(bytes.readInt32LE(Math.min(at, bytes.length - 4)));
  }

  isAt(bytes: Buffer, start: number): boolean {
    const last = start + this.length - 4;
    if (last + 4 > bytes.length) return false;
    const view = viewOf(bytes);
    for (let index = 0; index < this.#words.length; index++) {
      if (view.getInt32(Math.min(start + 4 * index, last), true) !== this.#words[index]) return false;
    }
    return true;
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
