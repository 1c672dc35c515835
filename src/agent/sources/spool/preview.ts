import { join } from "node:path";
import type { SampleEvents, SourcePreview } from "../../contracts/preview.ts";
import { type Reporter, sentence } from "../../contracts/reporter.ts";
import { type ReadableFile, startOf } from "../files/position.ts";
import type { Deserializer } from "./deserializer.ts";
import { SpoolFolder, type SpoolRules } from "./folder.ts";

export async function previewSpool(
  rules: SpoolRules,
  deserializer: Deserializer,
  headersOf: (path: string) => Map<string, string>,
  report: Reporter,
): Promise<SourcePreview> {
  const warn = (path: string, error: unknown): void => report.warn(`${path}: ${sentence(error)}`);
  // With markers, a listing may remove those that are stale. So files that are marked as read are listed too.
  const folder = new SpoolFolder({ ...rules, trackingPolicy: "rename" });
  const files = await folder
    .list({ inProgress: [], onError: warn, onPassedOver: warn })
    .catch((error: unknown) => {
      warn(rules.spoolDir, error);
      return [];
    });
  const paths = files.map(({ path }) => path);
  return {
    files: { where: `includePattern in ${rules.spoolDir}`, paths },
    async *read({ bytes, path = paths[0] ?? join(rules.spoolDir, "sample") }): AsyncGenerator<SampleEvents> {
      const file: ReadableFile = {
        read: async (into, at, length, position) => ({
          bytesRead: bytes.subarray(position, position + length).copy(into, at),
        }),
      };
      const reading = { file, from: startOf(path), headers: headersOf(path), boundary: () => Infinity };
      for await (const [events] of deserializer.read(reading)) yield events;
    },
  };
}
