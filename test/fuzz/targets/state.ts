/** What howdah stored itself, and a disk or a person may have changed. */
import { readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  decodeRecord,
  describeOrigin,
  describeRejecter,
  encodeRecord,
} from "../../../src/agent/aside/record.ts";
import { examine } from "../../../src/agent/channels/file/repair.ts";
import { positionsIn } from "../../../src/agent/sources/files/position-store.ts";
import { loadWithFlumes } from "../../../src/agent/sources/spool/flume-tracker.ts";
import { flumePositionFile } from "../../../src/agent/sources/tail/position-file.ts";
import { TailState } from "../../../src/agent/sources/tail/tail-state.ts";
import { encodeBytes, encodeInt, encodeMap } from "../../../src/avro/wire/binary.ts";
import { decodeSumsHeader } from "../../../src/cluster/datanode/replica.ts";
import { EditLog } from "../../../src/cluster/namenode/edits/edit-log.ts";
import { decodeRecord as decodeToken, encodeRecord as encodeToken } from "../../../src/ipc/tokens/records.ts";
import { replaceFile } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { fixture, neverFails, type Target, type Targets } from "../target.ts";

/** A fixture's folder, with one of its files changed. */
function folderWith(
  root: string,
  changed: string,
  open: (disk: MemoryDisk, folder: string) => unknown,
): Target {
  const paths = readdirSync(new URL(`../../fixtures/${root}`, import.meta.url), {
    recursive: true,
    encoding: "utf8",
  });
  const contents = paths
    .filter((path) => /\.log$|ledger|checkpoint/.test(path))
    .map((path) => [path, fixture(`${root}/${path}`)]);
  return {
    samples: [fixture(`${root}/${changed}`)],
    async run(input) {
      const disk = new MemoryDisk();
      for (const [path, bytes] of contents) {
        await disk.makeFolder(dirname(`/state/${path}`));
        await replaceFile(disk, `/state/${path}`, [path === changed ? input : bytes]);
      }
      await open(disk, "/state");
    },
  };
}

const repair = (disk, folder) => examine(disk, folder, { mends: true });
const openEditLog = async (files, folder) => (await EditLog.open({ files, folder })).close();

const positions = (sample: string, formatOf): Target => ({
  samples: [fixture(sample)],
  run(input, folder) {
    writeFileSync(join(folder, "positions"), input);
    return formatOf(join(folder, "positions")).load();
  },
});

const setAside = (body, origin) =>
  encodeRecord(
    {
      event: { headers: { a: "b" }, body },
      reason: { code: "ERR_X", message: "No." },
      origin,
      component: { kind: "interceptor", name: "i", source: "r", passed: ["h"] },
    },
    new Date(0),
  );

function flumeTracker(): Buffer {
  const schema =
    '{"type":"record","name":"TransferStateFileMeta","fields":[{"name":"offset","type":"long"}]}';
  const metadata = encodeMap(Object.entries({ "avro.schema": schema, file: "/spool/a.log" }));
  const sync = Buffer.alloc(16, 7);
  return Buffer.concat([
    Buffer.from("Obj\x01"),
    metadata,
    sync,
    encodeInt(1),
    encodeBytes(encodeInt(300)),
    sync,
  ]);
}

export const state: Targets = {
  "channel-log": folderWith("file-channel-v1", "0000000000000454.log", repair),
  "channel-ledger": folderWith("file-channel-v1", "ledger", repair),
  "namenode-edits": folderWith("cluster-v1/namenode", "edits/0000000000000611.log", openEditLog),
  "namenode-checkpoint": folderWith("cluster-v1/namenode", "checkpoint", openEditLog),
  "block-checksums": {
    samples: [fixture("cluster-v1/datanode-0/blocks/00/1073741825_1001_18.sums")],
    run: (input) => decodeSumsHeader(input, "sums"),
  },
  "token-record": {
    samples: [encodeToken({ expires: 1e12, secret: Buffer.from("secret") })],
    run: decodeToken,
  },
  "flume-positions": positions("agent/taildir-v1.json", flumePositionFile),
  positions: positions("agent/taildir-v1.json.howdah", positionsIn),
  "taildir-notes": {
    samples: [fixture("agent/taildir-notes-v1/logs.json")],
    run(input, folder) {
      writeFileSync(join(folder, "logs.json"), input);
      return TailState.load(folder);
    },
  },
  "flume-spool-tracker": {
    samples: [flumeTracker()],
    run: neverFails((input, folder) => {
      writeFileSync(join(folder, ".flumespool-main.meta"), input);
      return loadWithFlumes(positionsIn(join(folder, "own")), { spoolDir: folder, trackerDir: folder });
    }),
  },
  "set-aside-record": {
    samples: [setAside("text", { file: "/a", offset: 1 }), setAside(Buffer.of(255), { sender: "h:1" })],
    run(input) {
      const { origin, component, time } = decodeRecord(input.toString(), "line 1");
      return [origin && describeOrigin(origin), describeRejecter(component), time.toISOString()];
    },
  },
};
