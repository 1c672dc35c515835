import { posix } from "node:path";
import type { DfsClient } from "../client.ts";
import { during } from "../errors.ts";
import type { TrashSite } from "./trash.ts";

export function trashSiteOf(client: DfsClient): TrashSite {
  const inHome = posix.join(client.home, ".Trash");
  return {
    rootFor: async () => inHome,
    roots: async () => [inHome],
    async retentionMs(path, { signal }) {
      const { trashInterval } = await during({ syscall: "trash", path }, client.serverDefaults(signal));
      return (trashInterval || client.settings.trashMinutes) * 60_000;
    },
    async move(src, dst, { signal }) {
      const request = { src, dst, overwriteDest: false, moveToTrash: true };
      await during({ syscall: "trash", path: src }, client.namenode.rename2(request, { signal }));
    },
  };
}
