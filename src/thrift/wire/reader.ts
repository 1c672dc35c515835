import {
  COMPACT_TYPES,
  FirstByte,
  type MessageHeader,
  malformed,
  type ThriftProtocol,
  Type,
  VERSION,
} from "./types.ts";

/** How deep the value of an unknown field may be nested. */
const MAX_DEPTH = 64;
const MAX_NAME_BYTES = 1024;

/** Reads a field's value and gives true, or gives false to have it skipped. */
type FieldReader = (id: number, type: number) => boolean;

/** A cursor over one message. It checks each length and count against the bytes left. */
export abstract class ThriftReader {
  abstract readonly protocol: ThriftProtocol;
  readonly buffer: Buffer;
  position = 0;

  constructor(buffer: Buffer) {
    this.buffer = buffer;
  }

  get remaining(): number {
    return this.buffer.length - this.position;
  }

  abstract header(): MessageHeader;
  abstract struct(readField: FieldReader, depth?: number): void;
  abstract i32(): number;
  /** The start of a list or a set. */
  abstract list(): { count: number; type: number };
  abstract map(): { count: number; keyType: number; valueType: number };
  protected abstract size(): number;
  protected abstract skipInteger(bytes: number): void;

  /** Moves past a string or bytes, and gives the start of the content. */
  skipBinary(): number {
    return this.advance(this.size());
  }

  string(): string {
    return this.buffer.toString("utf8", this.skipBinary(), this.position);
  }

  protected name(length: number): string {
    if (length > MAX_NAME_BYTES) throw malformed(`a method's name of ${length} bytes`);
    return this.buffer.toString("utf8", this.advance(length), this.position);
  }

  protected byte(): number {
    return this.buffer[this.advance(1)] as number;
  }

  /** Moves past `length` bytes, and gives their start. */
  protected advance(length: number): number {
    this.position += this.checked(length);
    return this.position - length;
  }

  /** Every item takes a byte at least, so this bounds counts as well as lengths. */
  protected checked(size: number): number {
    if (size >= 0 && size <= this.remaining) return size;
    throw malformed(`a size of ${size} with ${this.remaining} bytes left`);
  }

  protected skipValue(type: number, depth: number): unknown {
    if (depth >= MAX_DEPTH) throw malformed(`a value is nested more than ${MAX_DEPTH} deep`);
    switch (type) {
      case Type.bool:
      case Type.byte:
        return this.advance(1);
      case Type.double:
        return this.advance(8);
      case Type.uuid:
        return this.advance(16);
      case Type.i16:
        return this.skipInteger(2);
      case Type.i32:
        return this.skipInteger(4);
      case Type.i64:
        return this.skipInteger(8);
      case Type.binary:
        return this.skipBinary();
      case Type.struct:
        return this.struct(skipField, depth + 1);
      case Type.set:
      case Type.list:
        return this.#skipList(depth + 1);
      case Type.map:
        return this.#skipMap(depth + 1);
      default:
        throw malformed("a value has an unknown type");
    }
  }

  #skipList(depth: number): void {
    const { count, type } = this.list();
    for (let left = count; left > 0; left--) this.skipValue(type, depth);
  }

  #skipMap(depth: number): void {
    const { count, keyType, valueType } = this.map();
    for (let left = count; left > 0; left--) {
      this.skipValue(keyType, depth);
      this.skipValue(valueType, depth);
    }
  }
}

const skipField: FieldReader = () => false;

class BinaryReader extends ThriftReader {
  readonly protocol = "binary";

  header(): MessageHeader {
    const start = this.i32();
    if (start >= 0) return { name: this.name(start), kind: this.byte(), serial: this.i32() };
    if (start >>> 16 !== (FirstByte.binary << 8) + VERSION) throw malformed("an unknown protocol or version");
    return { kind: start & 0xff, name: this.name(this.size()), serial: this.i32() };
  }

  struct(readField: FieldReader, depth = 0): void {
    for (let type = this.byte(); type !== Type.stop; type = this.byte()) {
      const id = this.buffer.readInt16BE(this.advance(2));
      if (!readField(id, type)) this.skipValue(type, depth);
    }
  }

  i32(): number {
    return this.buffer.readInt32BE(this.advance(4));
  }

  list(): { count: number; type: number } {
    return { type: this.byte(), count: this.size() };
  }

  map(): { count: number; keyType: number; valueType: number } {
    return { keyType: this.byte(), valueType: this.byte(), count: this.size() };
  }

  protected size(): number {
    return this.checked(this.i32());
  }

  protected skipInteger(bytes: number): void {
    this.advance(bytes);
  }
}

const typeOf = (nibble: number): number => COMPACT_TYPES[nibble & 0x0f] ?? -1;

class CompactReader extends ThriftReader {
  readonly protocol = "compact";

  header(): MessageHeader {
    this.advance(1);
    const kindAndVersion = this.byte();
    if ((kindAndVersion & 0x1f) !== VERSION) throw malformed("an unknown version of the compact protocol");
    return { kind: kindAndVersion >> 5, serial: this.#varint(), name: this.name(this.size()) };
  }

  /** A field starts with a byte that holds its type, and the step from the last id if that is 1 to 15. */
  struct(readField: FieldReader, depth = 0): void {
    for (let id = 0, start = this.byte(); start !== Type.stop; start = this.byte()) {
      id = start >> 4 === 0 ? this.i32() : id + (start >> 4);
      const type = typeOf(start);
      // The type of a boolean field is also its value.
      if (!readField(id, type) && type !== Type.bool) this.skipValue(type, depth);
    }
  }

  i32(): number {
    const zigzag = this.#varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  list(): { count: number; type: number } {
    const start = this.byte();
    return { type: typeOf(start), count: start >> 4 === 15 ? this.size() : start >> 4 };
  }

  map(): { count: number; keyType: number; valueType: number } {
    const count = this.size();
    const types = count === 0 ? 0 : this.byte();
    return { count, keyType: typeOf(types >> 4), valueType: typeOf(types) };
  }

  protected size(): number {
    return this.checked(this.#varint());
  }

  protected skipInteger(): void {
    this.#varint();
  }

  /** The low 32 bits. */
  #varint(): number {
    for (let value = 0, shift = 0; shift < 70; shift += 7) {
      const byte = this.byte();
      if (shift < 32) value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw malformed("a number is longer than 10 bytes");
  }
}

/** A message's first byte shows its protocol. */
export function readerOf(message: Buffer): ThriftReader {
  return message[0] === FirstByte.compact ? new CompactReader(message) : new BinaryReader(message);
}
