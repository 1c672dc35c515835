import { codeOf, messageOf } from "../../base/errors.ts";
import { replayFolderIn } from "../aside/folder.ts";
import { type AsideEntry, type AsideRecord, fieldsOf, type RecordFields } from "../aside/record.ts";
import { readRecords } from "../aside/record-file.ts";
import { repeatDetector } from "../aside/repeats.ts";
import { type AsideOptions, filesOf, openPlaces, recordFilesIn, recordsOfSinkFile } from "./places.ts";

export interface SetAsideEvent {
  /** The local store, its `replay/`, or a sink's `_set-aside/`. */
  readonly folder: string;
  readonly record: RecordFields;
}

/** Gives every event that one agent of a config has set aside, whether or not the agent is running. */
export async function* readSetAside(options: AsideOptions): AsyncGenerator<SetAsideEvent> {
  async function* eventsOf(
    folder: string,
    file: string,
    records: AsyncIterable<AsideEntry & { time?: Date }>,
    isInUse = false,
  ): AsyncGenerator<SetAsideEvent> {
    try {
      for await (const record of records) yield { folder, record: fieldsOf(record, record.time) };
    } catch (error) {
      // A replay may have taken it since the folder was listed, and one in use may end in mid-record.
      const isExpected = codeOf(error) === "ENOENT" || (isInUse && codeOf(error) === "ERR_DAMAGED");
      if (!isExpected) options.onProblem(`Cannot read all of ${file}: ${messageOf(error)}`);
    }
  }

  const isRepeat = repeatDetector();
  async function* localRecords(file: string): AsyncGenerator<AsideRecord> {
    for await (const record of readRecords(file)) if (!isRepeat(record)) yield record;
  }

  const { store, isSinksOnly, sinkPlaces, close } = await openPlaces(options);
  try {
    for (const folder of isSinksOnly ? [] : [replayFolderIn(store.folder), store.folder]) {
      for (const file of await recordFilesIn(folder)) yield* eventsOf(folder, file, localRecords(file));
    }
    for (const place of sinkPlaces) {
      const { uri } = place.folder;
      for (const name of await filesOf(place, options.onProblem))
        yield* eventsOf(uri, `${uri}/${name}`, recordsOfSinkFile(place, name), place.folder.isInUse(name));
    }
  } finally {
    await close();
  }
}
