import { readFile, realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import type { Protocol } from "../schema/protocol.ts";
import { parseProtocol } from "../schema/schemas.ts";
import { IdlLinker } from "./linker.ts";
import { type IdlFile, parseIdlFile } from "./parser.ts";

/** Java takes comments in the JSON of a schema, and many such files open with their licence. Blanks keep the places. */
const withoutComments = (text: string): string =>
  text.replace(/"(?:[^"\\]|\\.)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, (part) =>
    part.startsWith('"') ? part : part.replace(/./g, " "),
  );

const isJson = (text: string): boolean => /^\s*[{["]/.test(text);

/** Turns IDL into a protocol, and leaves a protocol or its JSON as it is. */
export function withoutIdl(source: Protocol | string): Protocol | string {
  if (typeof source !== "string" || isJson(source)) return source;
  const file = parseIdlFile(source, "the text");
  const problem =
    file.imports.length > 0 ? "has an import. Read its file with readProtocol" : "declares no protocol";
  if (file.imports.length > 0 || !file.head)
    throw new HowdahError("ERR_AVRO_PROTOCOL", `The Avro IDL ${problem}.`);
  const linker = new IdlLinker();
  linker.addFile(file);
  return linker.link(file);
}

/**
 * Reads and checks an `.avpr`, `.avsc` or `.avdl` file, with its imports. Its content tells which it is. Schemas alone
 * give a protocol with an empty name and no messages.
 */
export async function readProtocol(path: string, { signal }: Abortable = {}): Promise<Protocol> {
  const linker = new IdlLinker();
  const seen = new Set<string>();

  async function textOf(file: string): Promise<string | undefined> {
    try {
      const real = await realpath(file);
      if (seen.has(real)) return undefined;
      seen.add(real);
      return new TextDecoder().decode(await readFile(real, { signal }));
    } catch (cause) {
      signal?.throwIfAborted();
      throw new HowdahError("ERR_AVRO_PROTOCOL", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
    }
  }

  async function addIdl(text: string, file: string): Promise<IdlFile> {
    const parsed = parseIdlFile(text, file);
    for (const { kind, path: relative } of parsed.imports) {
      const imported = resolve(dirname(file), relative);
      const content = await textOf(imported);
      if (content === undefined) continue;
      if (kind === "idl") await addIdl(content, imported);
      else linker.addProtocol(protocolIn(content, imported));
    }
    linker.addFile(parsed);
    return parsed;
  }

  const text = (await textOf(path)) as string;
  try {
    const protocol = isJson(withoutComments(text))
      ? protocolIn(text, path)
      : linker.link(await addIdl(text, path));
    parseProtocol(JSON.stringify(protocol));
    if (!protocol.protocol && !protocol.types?.length)
      throw new Error("it declares no protocol and no type.");
    return protocol;
  } catch (cause) {
    if (cause instanceof HowdahError || signal?.aborted) throw cause;
    throw new HowdahError("ERR_AVRO_PROTOCOL", `Cannot use ${path}: ${messageOf(cause)}`, { cause });
  }
}

function protocolIn(text: string, file: string): Protocol {
  try {
    const json = JSON.parse(withoutComments(text));
    return typeof json?.protocol === "string" ? json : { protocol: "", types: [json] };
  } catch (cause) {
    throw new HowdahError("ERR_AVRO_PROTOCOL", `${file} is not valid JSON: ${messageOf(cause)}`, { cause });
  }
}
