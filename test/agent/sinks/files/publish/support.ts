import { buffer } from "node:stream/consumers";
import { Reporter } from "../../../../../src/agent/contracts/reporter.ts";
import { FileSink } from "../../../../../src/agent/sinks/files/file-sink.ts";
import { bodyText } from "../../../../../src/agent/sinks/files/formats/file-formats.ts";
import { splitBatch } from "../../../../../src/agent/sinks/files/split-batch.ts";
import { Publishing } from "../../../../../src/agent/sinks/hdfs/publishing.ts";

export const failure = (code) => Object.assign(new Error(code), { code });

/** An object store in memory. */
export class Bucket {
  objects = new Map<string, Buffer>();
  uploads = new Set<string>();
  #serial = 1000;

  /** The published objects' paths and texts, oldest first in each bucket. */
  published = () =>
    [...this.objects]
      .filter(([path]) => !path.includes("/_staging/"))
      .map(([path, bytes]) => [path, String(bytes)])
      .sort();

  staged = () => [...this.objects.keys()].filter((path) => path.includes("/_staging/"));

  /** `step` is given each call's name and path, and is awaited before and after the call takes effect. */
  store(step) {
    const { objects, uploads } = this;
    const call =
      (name, effect) =>
      async (path, ...args) => {
        await step(name, path);
        const result = await effect(path, ...args);
        await step(name, path);
        return result;
      };
    async function create(path, bytes) {
      if (!Buffer.isBuffer(bytes)) uploads.add(path);
      const content = Buffer.isBuffer(bytes) ? bytes : await buffer(bytes);
      uploads.delete(path);
      if (objects.has(path)) throw failure("EEXIST");
      objects.set(path, content);
    }
    const under = (prefix) => [...objects.keys()].filter((path) => path.startsWith(prefix)).sort();
    return {
      uri: "model://",
      create: call("create", create),
      exists: call("exists", (path) => objects.has(path)),
      abortUploads: call("abortUploads", (path) => uploads.delete(path)),
      read: call("read", (path) => objects.get(path) ?? Promise.reject(failure("ENOENT"))),
      list: call("list", (prefix) => under(prefix).map((path) => ({ path, size: objects.get(path).length }))),
      remove: call("remove", (path) => objects.delete(path)),
      interrupt: () => {},
      close: async () => {},
    };
  }

  /** A sink that writes lines to this bucket, and stages them in it. */
  sink(channel, { step = () => {}, log, bucketOf = () => "a", maxEvents = Infinity, maxStagedBytes = 1e6 }) {
    const report = new Reporter("sink k", ({ level, message }) => level !== "info" && log(message));
    const withoutFolder = {
      persistsCursors: channel.persistsCursors,
      get cursors() {
        return channel.cursors;
      },
      setCursors: (update) => channel.setCursors(update),
    };
    const context = { name: "k", channel: withoutFolder, sinksOfChannel: ["k"], report };
    const stores = { canAppend: false, store: this.store(step), local: { uri: "file://" } };
    const publishing = new Publishing(context, { stores, stagingFolder: "/logs/_staging", maxStagedBytes });
    const rollRules = { maxEvents, maxBytes: Infinity, maxAgeMs: Infinity, maxIdleMs: Infinity };
    const strategy = publishing.strategy({
      store: stores.local,
      destinationUri: stores.store.uri,
      rollRules,
      maxOpenFiles: 2,
      asideFolder: "/logs/_set-aside",
      publish: (...file) => publishing.publisher.publish(...file),
    });
    const bucket = (key) => ({
      key,
      format: bodyText(true),
      nextName: (tag) => ({ target: `/logs/${key}.${++this.#serial}-${tag}` }),
    });
    const route = async (batch) =>
      splitBatch(batch, (at) => bucketOf(`${batch.body(at)}`)).map(([key, part]) => [bucket(key), part]);
    const sink = new FileSink({ routing: { route }, strategy, store: stores.store, rollRules, batchSize: 3 });
    return Object.assign(sink, { report });
  }
}
