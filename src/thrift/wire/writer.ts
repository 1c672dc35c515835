import { COMPACT_TYPES, FirstByte, type MessageHeader, type ThriftProtocol, Type, VERSION } from "./types.ts";

const LENGTH_BYTES = 4;

/** Writes one message into a frame. */
export abstract class ThriftWriter {
  #buffer = Buffer.allocUnsafe(128);
  #size = LENGTH_BYTES;

  abstract header(header: MessageHeader): void;
  /** `previousId` is that of the field before it in the same struct. */
  abstract field(id: number, type: number, previousId?: number): void;
  abstract i32(value: number): void;
  abstract list(count: number, type: number): void;
  abstract map(count: number, keyType: number, valueType: number): void;
  protected abstract size(size: number): void;

  endStruct(): void {
    this.byte(Type.stop);
  }

  binary(source: Buffer, start = 0, end: number = source.length): void {
    this.size(end - start);
    this.reserve(end - start);
    this.#size += source.copy(this.#buffer, this.#size, start, end);
  }

  /** Makes room for this many more bytes. Doing so once for a large value spares the copies of growing in steps. */
  reserve(bytes: number): void {
    if (this.#size + bytes <= this.#buffer.length) return;
    const buffer = Buffer.allocUnsafe(Math.max(this.#size + bytes, 2 * this.#buffer.length));
    this.#buffer.copy(buffer, 0, 0, this.#size);
    this.#buffer = buffer;
  }

  /** The message, after its length. */
  frame(): Buffer {
    this.#buffer.writeInt32BE(this.#size - LENGTH_BYTES);
    return this.#buffer.subarray(0, this.#size);
  }

  protected byte(value: number): void {
    this.reserve(1);
    this.#buffer[this.#size++] = value;
  }
}

class BinaryWriter extends ThriftWriter {
  header({ name, kind, serial }: MessageHeader): void {
    this.i32((FirstByte.binary << 24) | (VERSION << 16) | kind);
    this.binary(Buffer.from(name));
    this.i32(serial);
  }

  field(id: number, type: number): void {
    this.byte(type);
    this.byte(id >> 8);
    this.byte(id);
  }

  i32(value: number): void {
    for (let shift = 24; shift >= 0; shift -= 8) this.byte(value >> shift);
  }

  list(count: number, type: number): void {
    this.byte(type);
    this.size(count);
  }

  map(count: number, keyType: number, valueType: number): void {
    this.byte(keyType);
    this.byte(valueType);
    this.size(count);
  }

  protected size(size: number): void {
    this.i32(size);
  }
}

const nibbleOf = (type: number): number => COMPACT_TYPES.indexOf(type);

class CompactWriter extends ThriftWriter {
  header({ name, kind, serial }: MessageHeader): void {
    this.byte(FirstByte.compact);
    this.byte((kind << 5) | VERSION);
    this.size(serial);
    this.binary(Buffer.from(name));
  }

  field(id: number, type: number, previousId = 0): void {
    const step = id - previousId;
    const isShort = step > 0 && step <= 15;
    this.byte((isShort ? step << 4 : 0) | nibbleOf(type));
    if (!isShort) this.i32(id);
  }

  i32(value: number): void {
    this.size((value << 1) ^ (value >> 31));
  }

  list(count: number, type: number): void {
    this.byte((Math.min(count, 15) << 4) | nibbleOf(type));
    if (count >= 15) this.size(count);
  }

  map(count: number, keyType: number, valueType: number): void {
    this.size(count);
    if (count > 0) this.byte((nibbleOf(keyType) << 4) | nibbleOf(valueType));
  }

  protected size(size: number): void {
    let rest = size >>> 0;
    for (; rest > 0x7f; rest >>>= 7) this.byte(rest | 0x80);
    this.byte(rest);
  }
}

export function writerOf(protocol: ThriftProtocol): ThriftWriter {
  return protocol === "compact" ? new CompactWriter() : new BinaryWriter();
}
