import { dirname, resolve } from "node:path";
import type { Position } from "../files/position.ts";
import {
  checked,
  entriesIn,
  type PositionFormat,
  type Positions,
  positionsIn,
  readPositions,
  replaceText,
} from "../files/position-store.ts";

/** A log keeps the id of its first file. The folder tells apart equal inodes of different file systems. */
export const idOf = (inode: bigint | string, folder: string): string => `${inode}@${folder}`;
export const inodeIn = (id: string): string => id.slice(0, id.indexOf("@"));

/** `inode` is set for a log that has moved on from its first file. */
type Entry = [id: string, position: Position & { readonly inode?: string | undefined }];

const fileOf = ([id, { inode, path }]: Entry): string => idOf(inode ?? inodeIn(id), dirname(path));
const placeOf = (entry: Entry): string => `${entry[1].offset} ${fileOf(entry)}`;

/**
 * Flume's position file, which says how far each file was read. Flume fails on a field that it does not know,
 * so the fingerprints are in a second file. They count for as long as the first names the same offsets.
 * `inodeOf` gives the inode of the file that has a log now.
 */
export function flumePositionFile(
  file: string,
  inodeOf?: (id: string) => string | undefined,
): PositionFormat {
  const fingerprints = positionsIn(`${file}.howdah`);
  let onDisk: Entry[] = [];
  return {
    async load(): Promise<Positions> {
      const ours: Entry[] = await fingerprints.load();
      const flumes = await readPositions(file, parse);
      const places = new Set(flumes.map(placeOf));
      const agreed = ours.filter((entry) => places.has(placeOf(entry)));
      const known = new Set(agreed.map(placeOf));
      const ids = new Map(ours.map((entry) => [fileOf(entry), entry[0]]));
      const overtaken = flumes
        .filter((entry) => !known.has(placeOf(entry)))
        .map(([id, position]): Entry => {
          const ourId = ids.get(id) ?? id;
          return [ourId, ourId === id ? position : { ...position, inode: inodeIn(id) }];
        });
      onDisk = [...agreed, ...overtaken];
      return onDisk.map(([id, { inode, ...position }]) => [id, position]);
    },
    async save(positions): Promise<void> {
      const entries = positions.map(([id, position]): Entry => {
        const inode = inodeOf?.(id);
        return [id, inode === undefined || inode === inodeIn(id) ? position : { ...position, inode }];
      });
      // A crash between the two writes leaves the earlier offsets in force, so their fingerprints stay too.
      const places = new Set(entries.map(placeOf));
      await fingerprints.save([...onDisk.filter((entry) => !places.has(placeOf(entry))), ...entries]);
      await replaceText(file, `[${entries.map(format).join(",")}]`);
      onDisk = entries;
    },
  };
}

/** An inode can be above 2^53, so it is read as text. Java has it as a signed number. */
function parse(text: string): Positions {
  const quoted = text.replace(/("inode"\s*:\s*)(-?\d+)/g, '$1"$2"');
  return entriesIn<{ inode: string; pos: number; file: string }>(JSON.parse(quoted)).map(
    ({ inode, pos, file }) => {
      if (!/^-?\d+$/.test(inode)) throw new Error("an entry lacks its inode");
      const path = resolve(checked({ path: file, offset: pos }).path);
      return [idOf(BigInt.asUintN(64, BigInt(inode)), dirname(path)), { path, offset: pos }];
    },
  );
}

function format([id, { path, offset, inode = inodeIn(id) }]: Entry): string {
  return `{"inode":${BigInt.asIntN(64, BigInt(inode))},"pos":${offset},"file":${JSON.stringify(path)}}`;
}
