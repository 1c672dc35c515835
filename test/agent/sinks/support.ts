import { expect, onTestFinished } from "vitest";
import memoryChannel from "../../../src/agent/channels/memory.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import hdfsSink from "../../../src/agent/sinks/hdfs.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { batchOf, forever, openChannel } from "../channels/file-channel-support.ts";
import { numbered } from "../support.ts";

const stream = (codeC) => ({ "hdfs.fileType": "CompressedStream", "hdfs.codeC": codeC });
const sequence = (codeC) => ({ "hdfs.fileType": "SequenceFile", "hdfs.codeC": codeC });
const avro = (codec) => ({ serializer: "avro_event", "serializer.compressionCodec": codec });

/** The keys for every file type and codec. */
export const FILE_TYPES = {
  text: {},
  "text gzip": stream("gzip"),
  "text deflate": stream("deflate"),
  "text snappy": stream("snappy"),
  sequence: sequence(undefined),
  "sequence gzip": sequence("gzip"),
  "sequence deflate": sequence("default"),
  "sequence snappy": sequence("snappy"),
  avro: avro("null"),
  "avro deflate": avro("deflate"),
  "avro snappy": avro("snappy"),
};

export const NO_ROLLS = { "hdfs.rollCount": 0, "hdfs.rollSize": 0, "hdfs.rollInterval": 0 };

function settingsOf(keys) {
  const values = Object.entries(hdfsSink.keys).map(([name, { spec }]) => {
    const text = keys[name] ?? spec.defaultText;
    return [name, text === undefined ? undefined : spec.parse(String(text))];
  });
  return Object.fromEntries(values);
}

/** An HDFS sink on a file channel, with the test in the agent's place. `disk` is the channel's. */
export async function startSink(
  keys,
  {
    disk = new MemoryDisk(),
    hadoopConf = {},
    name = "k",
    sinksOfChannel = [name],
    inMemory = false,
    followWatermark = undefined,
  } = {},
) {
  const log = [];
  const report = new Reporter("sink k", ({ level, message }) => log.push(`${level}: ${message}`));
  const channel = inMemory
    ? memoryChannel.open({ capacity: 1000, transactionCapacity: 1000 }, { name: "c" })
    : await openChannel(disk, { maxFileSize: 100_000 });
  const settings = settingsOf({ "hdfs.fileType": "DataStream", ...NO_ROLLS, ...keys });
  const exit = { remember: async () => {} };
  const context = {
    name,
    report,
    channel,
    channelName: "c",
    sinksOfChannel,
    hadoopConf,
    exit,
    followWatermark,
  };
  const sink = await hdfsSink.open(settings, context);
  const life = new AbortController();
  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= sink.close(life.signal).then(() => channel.close().catch(() => {}));
    return closed;
  };
  const kill = () => {
    life.abort(new Error("Killed"));
    return close();
  };
  onTestFinished(kill);

  async function deliver(count, onCommit = () => {}) {
    const take = await channel.take(count, forever);
    const commit = (cursors) => {
      onCommit();
      return take.commit(cursors);
    };
    await sink.deliver({ ...take, commit }, life.signal).catch((error) => {
      take.rollback();
      throw error;
    });
  }
  return {
    channel,
    disk,
    report,
    deliver,
    catchUpSize: () => sink.catchUpSize,
    close,
    kill,
    troubles: () => log.filter((line) => !line.startsWith("info")),
    put: (count, from = 0) => channel.put(batchOf(count, from)),
    unfinished: () => [...channel.cursors.keys()].filter((name) => /^sink \S+ file /.test(name)),
    /** Delivers a batch, and cuts the power in its commit. */
    crashInCommit(count) {
      let isCommitting = false;
      const step = () => deliver(count, () => (isCommitting = true));
      return this.crashDuring(step, () => isCommitting);
    },
    /**
     * Cuts the power in the channel's next write for which `when` holds, and gives the disk as it is then found.
     * `step` is what leads to that write.
     */
    async crashDuring(step, when = () => true) {
      const found = new Promise<MemoryDisk>((resolve) => {
        let isDead = false;
        disk.beforeChange = async (operation) => {
          isDead ||= operation === "write" && (await when());
          if (!isDead) return;
          resolve(disk.afterPowerCut(undefined, 4096));
          life.abort(new Error("Killed"));
          throw new Error("No power");
        };
      });
      const [after] = await Promise.all([found, step().catch(() => {})]);
      await kill();
      return after;
    },
  };
}

/** Commits lines 0 to 9, and crashes when lines 10 to 19 are in the file and not committed. Then starts again. */
export async function crashBeforeCommit(keys, options = {}) {
  const first = await startSink(keys, options);
  await first.put(20);
  await first.deliver(10);
  const disk = await first.crashInCommit(10);
  const second = await startSink(keys, { ...options, disk });
  await second.deliver(10);
  await second.close();
  return second;
}

let folders = 0;

export const text = (count, from = 0) => `${numbered(count, from).join("\n")}\n`;

/** A new folder of `fs`. `files` gives each name from its number on, with N for that, and the content. */
export function folderOn(fs, uri, dir = `/restart-${folders++}`) {
  const byNumber = (a, b) => a.replace(/^_+/, "").localeCompare(b.replace(/^_+/, ""), "en");
  const paths = async () =>
    (await fs.readdir(dir).catch(() => [])).sort(byNumber).map((name) => `${dir}/${name}`);
  const entry = async (path) => [path.replace(/.*\d{13}/, "N"), (await fs.readFile(path)).toString("latin1")];
  const files = async () => Promise.all((await paths()).map(entry));
  return { fs, dir, paths, files, keys: { "hdfs.path": uri + dir } };
}

/** Starts again on a channel's disk, and stops once the leftovers are dealt with. */
export async function restart(keys, disk, options = {}) {
  const sink = await startSink(keys, { disk, ...options });
  await sink.close();
  expect(sink.unfinished()).toEqual([]);
  return sink;
}

/** Commits ten lines, and crashes before the commit of ten more. */
export async function crashWithTail(keys, afterCommit = async () => {}) {
  const sink = await startSink(keys);
  await sink.put(20);
  await sink.deliver(10);
  await afterCommit();
  return sink.crashInCommit(10);
}
