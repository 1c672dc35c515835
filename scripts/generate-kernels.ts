import { readFile, writeFile } from "node:fs/promises";
import loadWabt from "wabt";

const FOLDERS = ["src/formats/crc", "src/formats/erasure"];

/** Compiles each WebAssembly kernel into a module that holds its bytes, so that no file is read at run time. */
export async function generateKernels(): Promise<void> {
  const wabt = await loadWabt();
  for (const folder of FOLDERS) {
    const source = `${folder}/kernel.wat`;
    const kernel = wabt.parseWat(source, await readFile(source, "utf8"));
    kernel.validate();
    const base64 = Buffer.from(kernel.toBinary({}).buffer).toString("base64");
    await writeFile(`${folder}/kernel.gen.ts`, `export const KERNEL_BASE64: string = "${base64}";\n`);
  }
}
