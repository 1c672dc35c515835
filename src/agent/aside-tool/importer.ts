/**
 * Moves a sink's files into the local replay queue, so that each event ends in one of the two places whenever this
 * is killed, and whoever else is at it from another machine. A file is copied, and then renamed in the sink's
 * folder to a name with the copy's id. That rename decides: a copy counts if and only if it happened.
 */
import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join, parse } from "node:path";
import { HowdahError } from "../../base/errors.ts";
import { namesIn, renameDurably, writePrivateFile } from "../aside/folder.ts";
import { describeRejecter, encodeRecord, holdsRecords } from "../aside/record.ts";
import type { ReplayQueue } from "../aside/replay-queue.ts";
import { shortHash } from "../aside/settings.ts";
import { recordsOfSinkFile, type SinkPlace, TAKEN_PREFIX } from "./places.ts";

const WRITE_BYTES = 1024 * 1024;

export class Importer {
  readonly #folder: string;
  readonly #queue: ReplayQueue;
  readonly #through: string | undefined;

  /** The caller has locked `folder`, which holds the copies that are not decided yet. */
  constructor(folder: string, queue: ReplayQueue, through: string | undefined) {
    this.#folder = folder;
    this.#queue = queue;
    this.#through = through;
  }

  /** Gives the size of what it has queued. */
  async import(place: SinkPlace, name: string): Promise<{ events: number; bytes: number }> {
    if (!holdsRecords(name) && new Set(place.sinks.map(({ channel }) => channel)).size > 1)
      throw new HowdahError("ERR_REPLAY", "It does not say which sink wrote it. Name that one with --sink.");
    const id = `${shortHash(place.folder.uri)}-${Date.now()}-${randomUUID()}`;
    const size = { events: 0, bytes: 0 };
    async function* copy(): AsyncGenerator<Buffer> {
      let lines: Buffer[] = [];
      let written = 0;
      for await (const record of recordsOfSinkFile(place, name)) {
        const { component } = record;
        if (component.kind !== "sink" || !place.sinks.some((sink) => sink.name === component.name))
          throw new HowdahError(
            "ERR_REPLAY",
            `It is from ${describeRejecter(component)}, which is not known to write there. Give the sink that name again, and use --folder.`,
          );
        const line = encodeRecord(record, record.time);
        lines.push(line);
        size.events++;
        size.bytes += line.length;
        if (size.bytes - written < WRITE_BYTES) continue;
        yield Buffer.concat(lines);
        [lines, written] = [[], size.bytes];
      }
      yield Buffer.concat(lines);
    }
    await writePrivateFile(join(this.#folder, `${id}.copy`), copy());
    await place.folder.rename(name, TAKEN_PREFIX + id);
    await this.#finish(place, id, ".copy");
    return size;
  }

  /** Finishes or undoes the imports from this place that were cut short. */
  async recover(place: SinkPlace): Promise<void> {
    const names = await namesIn(this.#folder);
    for (const name of names.filter((each) => each.startsWith(shortHash(place.folder.uri)))) {
      const { name: id, ext } = parse(name);
      const counts = ext === ".taken" || (await place.folder.names()).includes(TAKEN_PREFIX + id);
      await (counts ? this.#finish(place, id, ext) : rm(join(this.#folder, name)));
    }
  }

  /** The decision is noted here before its only other trace is removed. */
  async #finish(place: SinkPlace, id: string, extension: string): Promise<void> {
    const path = join(this.#folder, `${id}.taken`);
    await renameDurably(join(this.#folder, id + extension), path);
    await place.folder.remove(TAKEN_PREFIX + id);
    await this.#queue.add([{ path, id }], this.#through);
  }
}
