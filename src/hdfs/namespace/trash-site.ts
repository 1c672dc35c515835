import { posix } from "node:path";
import type { DfsClient } from "../client.ts";
import { zoneRootOf, zoneRoots } from "../crypto/zone-root.ts";
import { during } from "../errors.ts";
import type { TrashSite } from "./trash.ts";

/** Nothing can be moved out of an encryption zone, so each has a trash of its own. */
export function trashSiteOf(client: DfsClient): TrashSite {
  const inHome = posix.join(client.home, ".Trash");
  const inZone = (zone: string): string => posix.join(zone, ".Trash", client.user);
  return {
    async rootFor(path, options) {
      // By its parent, so that a zone's root goes to the trash outside it.
      const zone = await zoneRootOf(client, posix.dirname(path), options);
      return zone === undefined ? inHome : inZone(zone);
    },
    roots: async (options) => [inHome, ...(await zoneRoots(client, options)).map(inZone)],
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
