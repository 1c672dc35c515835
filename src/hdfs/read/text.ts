import { codeOf, messageOf } from "../../base/errors.ts";
import { asText } from "../../formats/containers/as-text.ts";
import { HdfsError, type HdfsErrorCode } from "../errors.ts";
import type { FileReader, ReadRange } from "./file-reader.ts";

const CODES: Record<string, HdfsErrorCode> = { ERR_DAMAGED: "EIO", ERR_TOO_LARGE: "EIO", ENOTSUP: "ENOTSUP" };

export async function* readAsText(file: FileReader, { verify, signal }: ReadRange): AsyncGenerator<Buffer> {
  try {
    yield* asText(file.path, file.chunks({ verify, signal }), {
      size: file.size,
      async fill(target, start): Promise<void> {
        let filled = 0;
        for await (const chunk of file.chunks({ start, end: start + target.length - 1, verify, signal })) {
          target.set(chunk, filled);
          filled += chunk.length;
        }
      },
    });
  } catch (error) {
    const code = error instanceof HdfsError ? undefined : CODES[codeOf(error) ?? ""];
    throw code ? new HdfsError(code, { syscall: "read", path: file.path }, messageOf(error), error) : error;
  }
}
