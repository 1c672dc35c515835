import type { SourcePreview } from "../../contracts/preview.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { cutWarning } from "../../framing/multiline.ts";
import { framesOfSample } from "../../framing/sample.ts";
import { type FileGroup, isFileOf } from "./file-group.ts";
import { FolderScanner } from "./folder-scanner.ts";
import type { TailOptions } from "./open-source.ts";

type PreviewOptions = Pick<
  TailOptions,
  "groups" | "framing" | "fileHeader" | "fileHeaderKey" | "positionFile"
>;

export async function previewTail(options: PreviewOptions, report: Reporter): Promise<SourcePreview> {
  const { groups, framing, positionFile } = options;
  const scan = { groups, isOwn: (path: string) => path.startsWith(positionFile), sinceOf: () => 0 };
  const scanner = new FolderScanner(scan, { written() {}, rearranged() {} }, report);
  const paths = [...(await scanner.look(true, [], () => false).finally(() => scanner.close())).names].sort();
  return {
    files: { where: groups.map(({ text }) => text).join(" or "), paths },
    read({ bytes, path = paths[0] ?? "-" }) {
      const group = groups.find((each) => isFileOf(each, path)) ?? (groups[0] as FileGroup);
      const headers = new Map(group.headers);
      if (options.fileHeader) headers.set(options.fileHeaderKey, path);
      return framesOfSample(bytes, framing, { path, headers }, () =>
        report.warn(cutWarning(path, framing.multiline)),
      );
    },
  };
}
