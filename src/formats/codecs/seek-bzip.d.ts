declare module "seek-bzip" {
  /** A block that is decoded but for its runs. */
  export interface SortedBlock {
    readonly dbuf: Uint32Array;
    readonly writePos: number;
    readonly writeCurrent: number;
    readonly writeCount: number;
    readonly writeRun: number;
  }
  interface Decoder extends SortedBlock {
    readonly reader: { seek(bit: number): void };
    outputStream: { writeByte(byte: number): void };
    _init_block(): boolean;
    /** Writes the block out, and checks its CRC. */
    _read_bunzip(): void;
  }
  const Bunzip: {
    Stream: new () => object;
    new (source: { readByte(): number; seek(position: number): void }): Decoder;
  };
  export default Bunzip;
}
