import { readFile, writeFile } from "node:fs/promises";
import loadWabt from "wabt";

/** Compiles the CRC kernel into a module that holds its bytes, so that no file is read at run time. */
export async function generateCrcKernel(): Promise<void> {
  const source = "src/formats/crc/kernel.wat";
  const kernel = (await loadWabt()).parseWat(source, await readFile(source, "utf8"));
  kernel.validate();
  const base64 = Buffer.from(kernel.toBinary({}).buffer).toString("base64");
  await writeFile("src/formats/crc/kernel.gen.ts", `export const KERNEL_BASE64: string = "${base64}";\n`);
}
