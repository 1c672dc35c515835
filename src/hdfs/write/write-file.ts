import type { Abortable } from "../../base/deadline.ts";
import { toBytes } from "./data.ts";
import type { FileWriter } from "./file-writer.ts";
import type { CreateOptions, WriteFlag } from "./open.ts";

type Piece = Uint8Array | string;
export type FileData = Piece | Iterable<Piece> | AsyncIterable<Piece>;

export interface WriteFileOptions extends CreateOptions {
  flag?: WriteFlag | undefined;
  /** Of strings. Default: `utf8`. */
  encoding?: BufferEncoding | undefined;
}

/** The writer copies all that it is given at once, so it is given no more than this. */
export const SLICE_BYTES: number = 1024 * 1024;

/** Writes `data` and closes the file. If either side fails, the file is abandoned. */
export async function writeFile(
  open: (path: string, flag: WriteFlag, options: CreateOptions) => Promise<FileWriter>,
  path: string,
  defaultFlag: WriteFlag,
  data: FileData,
  given: WriteFileOptions | BufferEncoding,
): Promise<void> {
  const options = typeof given === "string" ? { encoding: given } : given;
  const encode = (piece: unknown): Uint8Array => toBytes(piece, { syscall: "write", path }, options.encoding);
  // A single value is checked before the open, which replaces the file.
  const pieces = isSequence(data) ? data : [encode(data)];
  const file = await open(path, options.flag ?? defaultFlag, options);
  try {
    for await (const piece of pieces) await writeInSlices(file, encode(piece), options);
    await file.close(options);
  } finally {
    file.abandon();
  }
}

export async function writeInSlices(file: FileWriter, bytes: Uint8Array, options: Abortable): Promise<void> {
  for (let at = 0; at < bytes.length; at += SLICE_BYTES)
    await file.write(bytes.subarray(at, at + SLICE_BYTES), options);
}

function isSequence(data: FileData): data is Exclude<FileData, Piece> {
  if (typeof data !== "object" || data === null || ArrayBuffer.isView(data)) return false;
  return Symbol.iterator in data || Symbol.asyncIterator in data;
}
