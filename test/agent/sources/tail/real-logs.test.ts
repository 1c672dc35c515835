import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import taildir from "../../../../src/agent/sources/taildir.ts";
import { eventually, flow, numbered, runConfig } from "../../support.ts";
import { fileChannel, memoryChannel, nextBodies, runSource, takeBodies } from "../source-rig.ts";
import { logs, text, untilOpen } from "./support.ts";

const LIVE = "app[.]log";
const isLinux = process.platform === "linux";
const bannerOf = (lines) => numbered(lines).map((line) => `warning: ${line} is deprecated${".".repeat(44)}`);

/** A channel in which every put waits. */
const stuck = (channel) =>
  new Proxy(channel, {
    get(target, name) {
      if (name === "put") return (_, { signal }) => sleep(1e9, undefined, { signal });
      return typeof target[name] === "function" ? target[name].bind(target) : target[name];
    },
  });

function compress(path) {
  fs.writeFileSync(`${path}.gz`, gzipSync(fs.readFileSync(path)));
  fs.rmSync(path);
}

test.each([1, 20, 200])("two logs that start with the same %i lines are both read whole", async (lines) => {
  const [{ at, append, drain }, channel] = [logs({}, ".*[.]log"), memoryChannel()];
  const banner = bannerOf(lines);
  append([...banner, ...numbered(100)], "worker.log");
  await drain(channel);
  await takeBodies(channel);
  fs.writeFileSync(at("worker.log"), text([...banner, "second run"]));
  append([...banner, "other worker"], "worker-2.log");
  const { count } = await drain(channel);
  expect((await takeBodies(channel)).sort()).toEqual(
    [...banner, "second run", ...banner, "other worker"].sort(),
  );
  expect(count("PossibleDuplicateByteCount")).toBe(2 * text(banner).length);
});

describe("with a pattern that names only the live file", () => {
  test("a full channel, two rotations and a restart lose nothing", async () => {
    const [{ at, log, append, follow }, channel] = [logs({ batchSize: 1000 }, LIVE), await fileChannel(3000)];
    append(numbered(50_000));
    const source = await follow(channel);
    await eventually(() => expect(channel.size).toBe(3000));
    fs.renameSync(log, at("app.log.1"));
    append(numbered(10_000, 50_000));
    fs.renameSync(at("app.log.1"), at("app.log.2"));
    fs.renameSync(log, at("app.log.1"));
    append(numbered(10_000, 60_000));
    await source.crash();
    await follow(channel);
    expect((await nextBodies(channel, 70_000)).join()).toBe(numbered(70_000).join());
  });

  test("a missed rotation is read while a deleted file is still being read out", async () => {
    const [{ at, log, append, follow }, channel] = [logs({}, LIVE), memoryChannel()];
    append(["one"]);
    const writer = fs.openSync(log, "a");
    const writing = setInterval(() => fs.writeSync(writer, "."), 50);
    onTestFinished(() => {
      clearInterval(writing);
      fs.closeSync(writer);
    });
    await follow(channel);
    await nextBodies(channel, 1);
    fs.rmSync(log);
    fs.writeFileSync(at("app.log.1.gz"), gzipSync("two\n"));
    fs.utimesSync(at("app.log.1.gz"), Date.now() / 1000 + 1, Date.now() / 1000 + 1);
    expect(await nextBodies(channel, 1)).toEqual(["two"]);
  });

  test("rotations from before the first start, and other logs, are left alone", async () => {
    const [{ at, log, append, drain }, channel] = [logs({}, LIVE), memoryChannel()];
    append(["one", "old"], "app.log.1");
    fs.utimesSync(at("app.log.1"), 1, 1);
    append(["one"]);
    await drain(channel);
    fs.rmSync(log);
    append(["two"]);
    for (const name of ["app-2.log", "app.log.bak", "other.log.1"]) append(["other"], name);
    await drain(channel);
    expect(await takeBodies(channel)).toEqual(["one", "two"]);
  });

  /** Two rotations while the agent is down, to these names. */
  async function rotatedTwice(names, move = fs.renameSync) {
    const [{ at, log, append, drain }, channel] = [logs({}, LIVE), memoryChannel()];
    fs.mkdirSync(at("old"));
    append(["one"]);
    await drain(channel);
    for (const [index, name] of names.entries()) {
      append([`before rotation ${index}`]);
      move(log, at(name));
      if (fs.existsSync(at(name))) fs.utimesSync(at(name), new Date(), new Date(Date.now() + 500 + index));
    }
    append(["last"]);
    const { troubles } = await drain(channel);
    return [(await takeBodies(channel)).sort(), troubles()];
  }

  function copyAndCut(from, to) {
    fs.copyFileSync(from, to);
    fs.truncateSync(from);
  }

  test.each([
    [["app-1.log", "app-2.log"], fs.renameSync],
    [["app-12-31-2026-1.log", "app-12-31-2026-2.log"], fs.renameSync],
    [["old/app.log.2", "old/app.log.1"], fs.renameSync],
    [["old/app.log.2", "old/app.log.1"], copyAndCut],
  ])("rotations to %j are read", async (names, move) => {
    const lines = ["before rotation 0", "before rotation 1", "last", "one"];
    expect(await rotatedTwice(names, move)).toEqual([lines, []]);
  });

  test("a file that may be a rotation or another log is named", async () => {
    const move = (from, to) => (to.endsWith("-1.log") ? fs.rmSync(from) : fs.renameSync(from, to));
    const [, troubles] = await rotatedTwice(["app-1.log", "app-2.log"], move);
    expect(troubles).toEqual([expect.stringMatching(/^warn .*app-2.log may be a rotation/)]);
  });

  test("a short copy that is sent again, as a kill has left no checksum for it, is counted", async () => {
    const [{ at, log, keys, append, drain }, channel] = [logs({}, LIVE), await fileChannel()];
    append([]);
    await drain(channel);
    const notes = `${keys.positionFile}.howdah.d`;
    fs.cpSync(notes, at("notes"), { recursive: true });
    append(numbered(1000));
    await drain(channel);
    fs.cpSync(at("notes"), notes, { recursive: true });
    append(numbered(990), "app.log.1");
    fs.utimesSync(at("app.log.1"), new Date(), new Date(Date.now() + 500));
    fs.truncateSync(log);
    const { count } = await drain(channel);
    expect(count("PossibleDuplicateByteCount")).toBe(text(numbered(990)).length);
  });

  test("bytes that are beyond reach are an error, and are counted", async () => {
    const [{ log, append, follow, drain }, channel] = [logs({ batchSize: 1 }, LIVE), await fileChannel(1)];
    append(["one", "two", "three"]);
    const source = await follow(channel);
    await eventually(() => expect(channel.size).toBe(1));
    await source.stop();
    await takeBodies(channel);
    fs.rmSync(log);
    const { troubles, count } = await drain(channel);
    expect(troubles()).toEqual([
      expect.stringContaining(`error 10 bytes of ${log} were not read, and are lost.`),
    ]);
    expect(count("LostByteCount")).toBe(10);
    expect((await drain(channel)).troubles()).toEqual([]);
  });
});

describe.runIf(isLinux)("rotated files that are deleted in an outage", () => {
  async function outage() {
    const { at, log, keys, append } = logs({ batchSize: 1000 }, LIVE);
    const channel = {
      type: "file",
      dataDirs: at("data"),
      checkpointDir: at("data"),
      minimumRequiredSpace: 2 ** 20,
    };
    const sink = {
      type: "file_roll",
      "sink.directory": at("out"),
      "sink.rollInterval": 0,
      "sink.batchSize": 1000,
    };
    const configOf = (source = {}, capacity = 3000) =>
      flow({
        source: { type: "taildir", ...keys, ...source },
        channel: { ...channel, capacity, transactionCapacity: 1000 },
        sink,
      });
    fs.mkdirSync(at("out"));
    append(numbered(50_000));
    const running = await runConfig(configOf().replace("a.sinks = k", ""));
    for (const first of [50_000, 62_000]) {
      fs.renameSync(log, at(`app.log.${first}`));
      append(numbered(12_000, first));
      await untilOpen(log);
    }
    for (const first of [50_000, 62_000]) fs.rmSync(at(`app.log.${first}`));
    const output = () =>
      fs
        .readdirSync(at("out"))
        .sort()
        .map((name) => fs.readFileSync(at(`out/${name}`), "utf8"))
        .join("");
    const kept = () =>
      fs
        .readdirSync(`${keys.positionFile}.howdah.d`, { recursive: true })
        .filter((name) => name.endsWith(".kept"));
    return { ...running, configOf, output, kept };
  }

  test("stay open through a reload", async () => {
    const { agent, file, configOf, output, kept } = await outage();
    fs.writeFileSync(file, configOf({ fileHeader: true }, 100_000));
    await agent.reload();
    expect(kept()).toEqual([]);
    await eventually(() => expect(output().length).toBe(text(numbered(74_000)).length));
    expect(output() === text(numbered(74_000))).toBe(true);
  });

  test("are kept at a stop, and read at the next start", async () => {
    const { agent, configOf, output, kept } = await outage();
    expect(await agent.stop()).toEqual({ isComplete: true });
    expect(kept()).toHaveLength(2);
    const next = await runConfig(configOf({}, 100_000), { drain: true });
    expect(await next.agent.stopped).toEqual({ isComplete: true });
    expect(output() === text(numbered(74_000))).toBe(true);
    expect(kept()).toEqual([]);
  });
});

describe("a link whose target rotates", () => {
  function linked(keys = {}) {
    const rig = logs(keys, LIVE);
    fs.mkdirSync(rig.at("pod"));
    rig.append(["one"], "pod/0.log");
    fs.symlinkSync(rig.at("pod/0.log"), rig.log);
    function rotate(suffix, before, after) {
      rig.append([before], "pod/0.log");
      fs.renameSync(rig.at("pod/0.log"), rig.at(`pod/0.log.${suffix}`));
      rig.append([after], "pod/0.log");
    }
    return { ...rig, rotate };
  }

  test("twice while the agent is down, with compression as kubelet does it", async () => {
    const [{ at, rotate, drain }, channel] = [linked(), await fileChannel()];
    await drain(channel);
    rotate("20260131-100000", "two", "three");
    compress(at("pod/0.log.20260131-100000"));
    rotate("20260131-110000", "four", "five");
    expect((await drain(channel)).troubles()).toEqual([]);
    expect(await takeBodies(channel)).toEqual(["one", "two", "three", "four", "five"]);
  });

  test.runIf(isLinux)("after an idle spell", async () => {
    const [{ at, rotate, follow }, channel] = [linked({ idleTimeout: 1 }), await fileChannel()];
    await follow(channel);
    await nextBodies(channel, 1);
    const target = (fd) => fs.promises.readlink(`/proc/self/fd/${fd}`).catch(() => "");
    await eventually(async () =>
      expect(await Promise.all(fs.readdirSync("/proc/self/fd").map(target))).not.toContain(at("pod/0.log")),
    );
    rotate("1", "two", "three");
    expect(await nextBodies(channel, 2)).toEqual(["two", "three"]);
  });
});

test.each([64 * 1024, 3e6])("a log of %i zeros is read as it is filled in place", async (size) => {
  const [{ log, follow }, channel] = [logs({ maxBackoffSleep: 20 }), memoryChannel()];
  fs.writeFileSync(log, Buffer.alloc(size));
  const source = await follow(channel);
  fs.writeFileSync(log, "one\ntw", { flag: "r+" });
  expect(await nextBodies(channel, 1)).toEqual(["one"]);
  fs.writeFileSync(log, "one\ntwo\n", { flag: "r+" });
  expect(await nextBodies(channel, 1)).toEqual(["two"]);
  await source.stop();
  fs.truncateSync(log, 8);
  fs.appendFileSync(log, "three\n");
  const next = await follow(channel);
  expect(await nextBodies(channel, 1)).toEqual(["three"]);
  expect([...source.troubles(), ...next.troubles()]).toEqual([]);
});

test("a log that is replaced by a longer copy of itself gives the new lines", async () => {
  const [{ at, log, follow, drain }, channel] = [logs({}, LIVE), memoryChannel()];
  function sync(lines) {
    fs.writeFileSync(at(".draft"), text(numbered(lines)));
    fs.renameSync(at(".draft"), log);
  }
  sync(100);
  await drain(channel);
  sync(110);
  const source = await follow(channel);
  expect(await nextBodies(channel, 110)).toEqual(numbered(110));
  sync(120);
  expect(await nextBodies(channel, 10)).toEqual(numbered(10, 110));
  await source.stop();
  expect(channel.size).toBe(0);
});

describe("a compressed file that the pattern matches", () => {
  test.each([0, 500])("gives the %i lines that were not read of it, once", async (unread) => {
    const [{ at, log, append, drain }, channel] = [logs(), memoryChannel()];
    append(numbered(3000));
    await drain(channel);
    append(numbered(unread, 3000));
    fs.renameSync(log, at("app.log.1"));
    compress(at("app.log.1"));
    append([]);
    await drain(channel);
    fs.renameSync(at("app.log.1.gz"), at("app.log.2.gz"));
    expect((await drain(channel)).troubles()).toEqual([]);
    expect(await takeBodies(channel)).toEqual(numbered(3000 + unread));
  });

  test("is left out by skipToEnd, for good", async () => {
    const [{ at, drain }, channel] = [logs({ skipToEnd: true }), memoryChannel()];
    fs.writeFileSync(at("app.log.1.gz"), gzipSync("one\n"));
    await drain(channel);
    fs.renameSync(at("app.log.1.gz"), at("app.log.2.gz"));
    expect([(await drain(channel)).troubles(), channel.size]).toEqual([[], 0]);
  });

  test("is read whole if it is new, and as far as it goes if it is damaged", async () => {
    const [{ at, drain }, channel] = [logs(), memoryChannel()];
    fs.writeFileSync(at("app-a.gz"), gzipSync("one\ntwo"));
    fs.writeFileSync(at("app-b.gz"), gzipSync("three\n").subarray(0, -4));
    for (const name of ["app-a.gz", "app-b.gz"]) fs.utimesSync(at(name), 1, 1);
    const { troubles } = await drain(channel);
    expect(await takeBodies(channel)).toEqual(["one", "two", "three"]);
    expect(troubles()).toEqual([
      expect.stringMatching(/^error .*app-b.gz is read only up to byte 6.*damaged/),
    ]);
  });
});

test("what matches and cannot be read as a log is named, and counted", async () => {
  const [{ at, drain }, channel] = [logs(), memoryChannel()];
  fs.writeFileSync(at("app.log.1.zst"), Buffer.from("28b52ffd0a0a", "hex"));
  fs.symlinkSync(at("nowhere"), at("app.link"));
  execFileSync("mkfifo", [at("app.pipe")]);
  const { troubles, count } = await drain(channel);
  expect(troubles().sort()).toEqual([
    expect.stringMatching(/app.link is a link that leads to no file/),
    expect.stringMatching(/app.log.1.zst is compressed in another way than gzip/),
    expect.stringMatching(/app.pipe is a pipe/),
  ]);
  expect([count("FileSkippedCount"), channel.size]).toEqual([3, 0]);
});

test("a UTF-16 log gives its lines as UTF-8, also after a restart", async () => {
  const [{ log, drain }, channel] = [logs(), memoryChannel()];
  fs.writeFileSync(log, "\ufeffone 上海\r\n", "utf16le");
  await drain(channel);
  fs.appendFileSync(log, "two 上\r\n", "utf16le");
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["one 上海", "two 上"]);
});

describe("a power cut that takes the end of a log", () => {
  async function cut(written, surviving, remains = Buffer.alloc(0)) {
    const [{ log, append, drain }, channel] = [logs(), await fileChannel(1e6)];
    append(numbered(written));
    await drain(channel);
    await takeBodies(channel);
    fs.truncateSync(log, text(numbered(surviving)).length);
    fs.appendFileSync(log, remains);
    append(numbered(200, 1e6));
    const { troubles } = await drain(channel);
    expect(troubles()).toEqual([expect.stringMatching(/^warn .* has lost its end/)]);
    return takeBodies(channel);
  }

  test.each([
    ["a line", 1000, 999, 0],
    ["a tenth", 10_000, 9000, 0],
    ["its end, and leaves zeros there", 1000, 900, 900],
  ])("gives the lines written since, if it takes %s", async (_, written, surviving, zeros) => {
    expect(await cut(written, surviving, Buffer.alloc(zeros))).toEqual(numbered(200, 1e6));
  });

  test("repeats a small part of what it takes, if that is many lines", async () => {
    const bodies = await cut(50_000, 30_000);
    const repeats = bodies.length - 200;
    expect(repeats).toBeLessThan(20_000 / 3);
    expect(bodies).toEqual([...numbered(repeats, 30_000 - repeats), ...numbered(200, 1e6)]);
  });
});

test("a file whose handle has gone stale is let go", async () => {
  const [{ log, append, follow }, channel] = [logs({ maxBackoffSleep: 20 }), memoryChannel()];
  append(["one"]);
  const source = await follow(channel);
  await nextBodies(channel, 1);
  await using handle = await fs.promises.open(log);
  const prototype = Object.getPrototypeOf(handle);
  const stale = new Set();
  for (const name of ["read", "stat"]) {
    const real = prototype[name];
    const spy = vi.spyOn(prototype, name).mockImplementation(function (...args) {
      if (fs.fstatSync(this.fd).nlink > 0) return real.apply(this, args);
      stale.add(this);
      return Promise.reject(Object.assign(new Error("ESTALE: stale file handle"), { code: "ESTALE" }));
    });
    onTestFinished(() => spy.mockRestore());
  }
  fs.rmSync(log);
  await eventually(() => expect([...stale].map(({ fd }) => fd)).toEqual([-1]));
  append(["two"]);
  expect(await nextBodies(channel, 1)).toEqual(["two"]);
  expect([source.report.isFailing, source.troubles()]).toEqual([false, []]);
});

describe("a log that goes on from an earlier offset, and whose new cursor is not stored before a stop", () => {
  async function restartWithOldCursor(lines, change, untilNoticed) {
    const [files, channel] = [logs({}, LIVE), await fileChannel()];
    files.append(lines);
    await files.drain(channel);
    await takeBodies(channel);
    change(files);
    const source = await files.follow(stuck(channel));
    await eventually(() => untilNoticed(source));
    await source.stop();
    await files.drain(channel);
    return takeBodies(channel);
  }

  test.each([false, true])("is not sent again from a shorter copy, compressed: %s", async (isCompressed) => {
    function copyAndCut({ at, log, append }) {
      append(["one"], "app.log.1");
      if (isCompressed) compress(at("app.log.1"));
      fs.truncateSync(log);
    }
    expect(await restartWithOldCursor(["one", "between"], copyAndCut, () => {})).toEqual([]);
  });

  test("is not sent again from a shorter copy that is compressed before the next start", async () => {
    const [{ at, log, append, drain, follow }, channel] = [logs({}, LIVE), await fileChannel()];
    append(["one", "between"]);
    await drain(channel);
    append(["one"], "app.log.1");
    fs.utimesSync(at("app.log.1"), new Date(), new Date(Date.now() + 500));
    fs.truncateSync(log);
    const former = await follow(stuck(channel));
    await former.stop();
    compress(at("app.log.1"));
    await drain(channel);
    expect(await takeBodies(channel)).toEqual(["one", "between"]);
  });

  test("loses none of the lines written since a power cut", async () => {
    function cutPower({ log, append }) {
      fs.truncateSync(log, text(numbered(900)).length);
      append(numbered(200, 1e6));
    }
    const isRead = ({ count }) => expect(count("AppendBatchReceivedCount")).toBe(2);
    expect(await restartWithOldCursor(numbered(1000), cutPower, isRead)).toEqual(numbered(200, 1e6));
  });
});

test("rotations with one banner are not reported as lost when one log fits both", async () => {
  const [{ at, log, append, drain, follow }, channel] = [logs({}, LIVE), await fileChannel()];
  append(["banner"]);
  await drain(channel);
  append(["first"]);
  fs.renameSync(log, at("app.log.2"));
  append(["banner", "second, and longer"]);
  await (await follow(stuck(channel))).stop();
  fs.renameSync(log, at("app.log.1"));
  for (const name of ["app.log.2", "app.log.1"]) compress(at(name));
  expect((await drain(channel)).troubles()).toEqual([]);
  expect((await takeBodies(channel)).sort()).toEqual(["banner", "banner", "first", "second, and longer"]);
});

test("a full channel does not hide a cut's copy", async () => {
  const [{ at, log, keys, append }, channel] = [logs({ batchSize: 5 }, LIVE), memoryChannel(5)];
  append(numbered(1000));
  const source = await runSource(taildir, keys, [channel]);
  await eventually(() => expect(channel.size).toBe(5));
  fs.copyFileSync(log, at("app.log.1"));
  fs.writeFileSync(log, text(numbered(10, 1000)));
  expect(await nextBodies(channel, 1010)).toEqual(numbered(1010));
  expect(source.troubles()).toEqual([]);
});

test.each([
  [LIVE, ".gz"],
  [LIVE, ""],
  ["app.*", ".gz"],
  ["app.*", ""],
])(
  "finished rotations are not read at a start or at the next rotation: %s, app.log.N%s",
  async (pattern, suffix) => {
    const [{ at, log, append, drain, follow }, channel] = [logs({}, pattern), memoryChannel()];
    const rotation = (n) => at(`app.log.${n}${suffix}`);
    await drain(channel);
    for (let n = 1; n <= 40; n++) {
      fs.writeFileSync(rotation(n), (suffix ? gzipSync : String)(`old ${n}\n`));
      fs.utimesSync(rotation(n), new Date(), new Date(Date.now() + 1000));
    }
    append(["first"]);
    await drain(channel);
    expect(await takeBodies(channel)).toHaveLength(41);

    const handle = await fs.promises.open(log);
    const read = vi.spyOn(Object.getPrototypeOf(handle), "read");
    onTestFinished(() => read.mockRestore());
    await handle.close();
    const source = await follow(channel);
    for (let n = 40; n >= 1; n--) fs.renameSync(rotation(n), rotation(n + 1));
    fs.renameSync(log, at("app.log.1"));
    if (suffix) compress(at("app.log.1"));
    append(["second"]);
    expect(await nextBodies(channel, 1)).toEqual(["second"]);
    await source.stop();
    expect(new Set(read.mock.contexts).size).toBeLessThan(20);
    await drain(channel);
    expect([await takeBodies(channel), source.troubles()]).toEqual([[], []]);
  },
);
