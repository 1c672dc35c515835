declare module "libbzip2-wasm" {
  interface Bzip2 {
    compressBZ2(
      bytes: Uint8Array,
      blockSize: number,
      workFactor: number,
    ): { error: number; output: Uint8Array };
  }
  export default function load(): { then(use: (library: Bzip2) => void): void };
}
