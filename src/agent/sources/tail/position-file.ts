import { dirname, resolve } from "node:path";
import {
  checked,
  entriesIn,
  type PositionFormat,
  type Positions,
  positionsIn,
  readPositions,
  replaceText,
} from "../files/position-store.ts";

/** A file keeps its id when it is renamed. The folder tells apart equal inodes of different file systems. */
export const idOf = (inode: bigint | string, folder: string): string => `${inode}@${folder}`;

const placeOf = ([id, { offset }]: Positions[number]): string => `${offset} ${id}`;

/**
 * Flume's position file, which says how far each file was read. Flume fails on a field that it does not know,
 * so the fingerprints are in a second file. They count for as long as the first names the same offsets.
 */
export function flumePositionFile(file: string): PositionFormat {
  const fingerprints = positionsIn(`${file}.howdah`);
  let onDisk: Positions = [];
  return {
    async load(): Promise<Positions> {
      const ours = new Map((await fingerprints.load()).map((entry) => [placeOf(entry), entry]));
      onDisk = (await readPositions(file, parse)).map((entry) => ours.get(placeOf(entry)) ?? entry);
      return onDisk;
    },
    async save(positions): Promise<void> {
      // A crash between the two writes leaves the earlier offsets in force, so their fingerprints stay too.
      const places = new Set(positions.map(placeOf));
      await fingerprints.save([...onDisk.filter((entry) => !places.has(placeOf(entry))), ...positions]);
      await replaceText(file, `[${positions.map(format).join(",")}]`);
      onDisk = positions;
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

function format([id, { path, offset }]: Positions[number]): string {
  const inode = BigInt.asIntN(64, BigInt(id.slice(0, id.indexOf("@"))));
  return `{"inode":${inode},"pos":${offset},"file":${JSON.stringify(path)}}`;
}
