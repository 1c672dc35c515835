/** Calls and replies. Each is a header and one struct: the arguments, the result, or an exception. */
import { readerOf, type ThriftReader } from "./reader.ts";
import { type MessageHeader, MessageKind, malformed, type ThriftProtocol, Type } from "./types.ts";
import { type ThriftWriter, writerOf } from "./writer.ts";

/** Reads and writes one struct, from its first field to its end. */
export interface StructCodec<Value> {
  read(reader: ThriftReader): Value;
  write(writer: ThriftWriter, value: Value): void;
}

export interface ThriftMethod<Args, Result> {
  readonly name: string;
  readonly args: StructCodec<Args>;
  readonly result: StructCodec<Result>;
}

/** Thrift's `TApplicationException`: a failure that the service does not declare. */
export interface ApplicationException {
  readonly text: string;
  readonly type: number;
}

export const ExceptionType = { unknownMethod: 1, protocolError: 7 } as const;

export const exceptionCodec: StructCodec<ApplicationException> = {
  read(reader) {
    const exception = { text: "", type: 0 };
    reader.struct((id, type) => {
      if (id === 1 && type === Type.binary) exception.text = reader.string();
      else if (id === 2 && type === Type.i32) exception.type = reader.i32();
      else return false;
      return true;
    });
    return exception;
  },
  write(writer, { text, type }) {
    writer.field(1, Type.binary);
    writer.binary(Buffer.from(text));
    writer.field(2, Type.i32, 1);
    writer.i32(type);
    writer.endStruct();
  },
};

/** Gives the whole frame. */
export function encodeMessage<Value>(
  protocol: ThriftProtocol,
  header: MessageHeader,
  codec: StructCodec<Value>,
  value: Value,
): Buffer {
  const writer = writerOf(protocol);
  writer.header(header);
  codec.write(writer, value);
  return writer.frame();
}

/** Reads the struct after a header. Bytes beyond it would be a message that gets no answer. */
export function readRest<Value>(reader: ThriftReader, codec: StructCodec<Value>): Value {
  const value = codec.read(reader);
  if (reader.remaining > 0) throw malformed(`${reader.remaining} bytes follow the message`);
  return value;
}

export function decodeReply<Result>(
  message: Buffer,
  serial: number,
  codec: StructCodec<Result>,
): { result: Result } | { exception: ApplicationException } {
  const reader = readerOf(message);
  const header = reader.header();
  if (header.kind === MessageKind.exception) return { exception: readRest(reader, exceptionCodec) };
  if (header.kind !== MessageKind.reply || header.serial !== serial)
    throw malformed("the message is no reply to the call");
  return { result: readRest(reader, codec) };
}
