import { createReadStream } from "node:fs";

/** Hadoop's own list of defaults, with all its descriptions, is a twentieth of this. */
export const MAX_CONFIG_BYTES: number = 4 * 1024 * 1024;

export function readConfigFile(path: string): Promise<string> {
  return configText(createReadStream(path));
}

/** Reads a config as UTF-8, and stops reading one that is past the limit. */
export async function configText(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const parts: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > MAX_CONFIG_BYTES) throw new Error("it is over 4 MiB, which is the limit for a config");
    parts.push(chunk);
  }
  return Buffer.concat(parts).toString();
}
