/**
 * Hadoop's Reed-Solomon and XOR codes. A stripe has data units and then parity units, and each unit is a sum of the
 * data units times the factors in its row of the code's matrix. Any `dataUnits` of those rows are independent, so
 * every unit is also such a sum of any `dataUnits` others. Encoding and decoding are therefore one operation.
 */
import { type Matrix, reciprocal, solve, times } from "./field.ts";
import { KERNEL_BASE64 } from "./kernel.gen.ts";

export interface ErasureCode {
  readonly codec: "rs" | "xor";
  readonly dataUnits: number;
}

/** Fills `targets`, which are of one length, from `sources`. A source that is shorter is taken to end in zeros. */
export type Coder = (sources: readonly Uint8Array[], targets: readonly Uint8Array[]) => void;

interface Kernel {
  memory: { buffer: ArrayBuffer };
  combine(tables: number, tablesEnd: number, start: number, end: number, stride: number, out: number): void;
}

// Node has this global, but its types come only with the DOM's.
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: Kernel };
};

/** A block's id has four bits for its place in a group. */
const MOST_UNITS = 16;
const TABLE_BYTES = 32;
const STEP_BYTES = 64;
/** The slices of all units fit the processor's nearest caches. This is no power of two, or they would share sets. */
const SLICE_BYTES = 7 * 1024 + STEP_BYTES;

// The kernel's memory: | tables | a slice of one target | a slice of each source |
const TARGET_AT = (MOST_UNITS / 2) ** 2 * TABLE_BYTES;
const SOURCES_AT = TARGET_AT + SLICE_BYTES;

const kernel = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(KERNEL_BASE64, "base64"))).exports;
/** As with the CRC kernel, the proxy keeps Node 20's optimizer from inlining the call. */
const combine = new Proxy(kernel.combine, {});
const memory = new Uint8Array(kernel.memory.buffer);
const targetSlice = memory.subarray(TARGET_AT, SOURCES_AT);

/** Works out the units at the indices `targets` from the `dataUnits` units at `sources`. */
export function createCoder(
  code: ErasureCode,
  sources: readonly number[],
  targets: readonly number[],
): Coder {
  const rowsAt = (indices: readonly number[]): Matrix => indices.map((index) => rowOf(code, index));
  const factors = solve(rowsAt(sources), rowsAt(targets)).flatMap((row) => [...row]);
  const tables = new Uint8Array(factors.length * TABLE_BYTES).map((_, at) =>
    times(factors[Math.floor(at / TABLE_BYTES)] as number, (at & 15) << (at & 16 ? 4 : 0)),
  );
  return (from, to) => {
    memory.set(tables);
    const length = to[0]?.length ?? 0;
    for (let start = 0; start < length; start += SLICE_BYTES)
      codeSlice(from, to, start, Math.min(SLICE_BYTES, length - start));
  };
}

function rowOf({ codec, dataUnits }: ErasureCode, index: number): Uint8Array {
  return new Uint8Array(dataUnits).map((_, column) => {
    if (index < dataUnits) return Number(column === index);
    return codec === "xor" ? 1 : reciprocal(index ^ column);
  });
}

function codeSlice(
  sources: readonly Uint8Array[],
  targets: readonly Uint8Array[],
  start: number,
  length: number,
): void {
  let at = SOURCES_AT;
  for (const source of sources) {
    const slice = source.subarray(start, start + length);
    memory.set(slice, at);
    if (slice.length < length) memory.fill(0, at + slice.length, at + length);
    at += SLICE_BYTES;
  }
  const end = SOURCES_AT + Math.ceil(length / STEP_BYTES) * STEP_BYTES;
  const rowBytes = sources.length * TABLE_BYTES;
  let tables = 0;
  for (const target of targets) {
    combine(tables, tables + rowBytes, SOURCES_AT, end, SLICE_BYTES, TARGET_AT);
    target.set(length === SLICE_BYTES ? targetSlice : targetSlice.subarray(0, length), start);
    tables += rowBytes;
  }
}
