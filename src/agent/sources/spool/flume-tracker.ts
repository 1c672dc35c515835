/** Flume notes how far it has read its current file in an Avro container: the path in its metadata, then offsets. */
import { open, readFile, rm, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { zigzag } from "../../../formats/containers/avro-block.ts";
import { Cursor, Input } from "../../../formats/input.ts";
import type { Position } from "../files/position.ts";
import type { PositionFormat, Positions } from "../files/position-store.ts";
import { spooledFile } from "./folder.ts";
import { unlessMissing } from "./markers.ts";

/**
 * Gives a source's positions, with that of the file which Flume left half read. Flume's note is then removed, since
 * a Flume that came back would apply it to any new file of that name.
 */
export async function loadWithFlumes(
  format: PositionFormat,
  { spoolDir, trackerDir, isAvro }: { spoolDir: string; trackerDir: string; isAvro: boolean },
): Promise<Positions> {
  const own = await format.load();
  const tracker = join(trackerDir, ".flumespool-main.meta");
  const noted = await stat(tracker, { bigint: true }).catch(unlessMissing);
  // Where the note is in doubt, the file is read from its start: that may repeat lines, and loses none.
  const place = noted && (await readTracker(tracker).catch(() => undefined));
  if (!noted || !place?.path.startsWith(spoolDir + sep)) return own;
  const stats = await stat(place.path, { bigint: true }).catch(unlessMissing);
  if (stats && stats.ctimeNs <= noted.mtimeNs && place.offset > 0) {
    const { id, stamp } = spooledFile(place.path, stats);
    const position = isAvro ? await inRecords(place).catch(() => undefined) : place;
    if (position && !own.some(([known]) => known === id)) own.push([id, { ...position, stamp }]);
    await format.save(own);
  }
  await rm(tracker);
  return own;
}

async function inRecords({ path, offset }: Position): Promise<Position | undefined> {
  const { placeOfMarker } = await import("./avro-deserializer.ts");
  const file = await open(path);
  const place = await placeOfMarker(file, offset).finally(() => file.close());
  return place && { path, ...place };
}

async function readTracker(tracker: string): Promise<{ path: string; offset: number }> {
  const { openAvroContainer } = await import("../../../formats/containers/avro-container.ts");
  const { metadata, blocks } = await openAvroContainer(new Input(await readFile(tracker)), ["file"]);
  let offset = 0;
  for await (const block of blocks) {
    const records = new Cursor(await block.records());
    // A record has one field, a long.
    for (let left = block.count; left > 0; left--) offset = Number(zigzag(records));
  }
  return { path: resolve(metadata.get("file") ?? ""), offset };
}
