/** How far sources, sinks and hops have got. */
import assert from "node:assert";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { recording, spansIn } from "../../../src/agent/hop/receipts.ts";
import { recordSent } from "../../../src/agent/hop/sent-record.ts";
import { parseLog } from "../../../src/agent/sinks/files/append/cursor-mirror.ts";
import { parseCursor } from "../../../src/agent/sinks/files/append/file-cursors.ts";
import { decodeCursor } from "../../../src/agent/sources/files/progress.ts";
import { Markers } from "../../../src/agent/sources/spool/markers.ts";
import { neverFails, type Targets } from "../target.ts";

const FILE_CURSOR = '{"version":1,"store":"file:///","target":"/a","id":7,"length":10,"pending":[20,30]}';
const MARKER = '{"version":1,"stamp":"12 1700000000000"}\n';
const SPANS = [{ start: 3, end: 9 }];

function readFileCursor(text: string): void {
  const { length, pending = [] } = parseCursor("/a.tmp", text);
  assert.ok([length, ...pending].every(Number.isInteger));
}

export const cursors: Targets = {
  "source-cursor": {
    samples: ['{"version":1,"path":"/a","offset":12,"head":1,"tail":2,"ahead":[0,4],"stamp":"1 2"}'],
    run: (input) => assert.ok(decodeCursor("a", input.toString()).offset >= 0),
  },
  "sink-cursor": { samples: [FILE_CURSOR], run: (input) => readFileCursor(input.toString()) },
  "recovery-log": {
    samples: [`${JSON.stringify(["/a.tmp", FILE_CURSOR])}\n["/b.tmp",null]\n["/c`],
    run: (input) => [...parseLog(input.toString()).values()].map(readFileCursor),
  },
  "sent-cursor": {
    samples: ['{"version":1,"sent":[{"to":"h:1","start":0,"end":5},{"to":"h:2","start":5,"end":20}]}'],
    run: (input) => recordSent(SPANS, "h:3")(new Map([["avro sent", input.toString()]])),
  },
  receipt: {
    samples: ["1700000000000 0-5000 6000-7000"],
    run: neverFails((input) => {
      const [[, receipt]] = recording("hop r e", SPANS)(new Map([["hop r e", input.toString()]]));
      assert.ok(spansIn(receipt).spans.every(({ start, end }) => start < end));
    }),
  },
  "spool-marker": {
    samples: [MARKER],
    async run(input, folder) {
      writeFileSync(join(folder, "a.done"), input);
      const markers = new Markers({ spoolDir: "/spool", trackerDir: folder, fileSuffix: ".done" });
      assert.equal(
        await markers.covers("/spool/a", "12 1700000000000"),
        ["", MARKER].includes(String(input)),
      );
    },
  },
};
