import { chmodSync, cpSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { repairChannel } from "../../../src/agent/index.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, numbered, runFlow, send } from "../support.ts";

const openToOthers = (folder) =>
  [".", ...readdirSync(folder)].filter((name) => statSync(join(folder, name)).mode & 0o077);

async function fill(dataDirs) {
  const channel = {
    type: "file",
    dataDirs,
    checkpointDir: dataDirs,
    minimumRequiredSpace: 0,
    maxFileSize: 100,
  };
  const { agent } = await runFlow({ source: avroSource, channel, sink: avroSink(await freePort()) });
  for (const from of [0, 20]) await send(agent, numbered(20, from));
  await agent.stop();
}

function releasedFolder() {
  const folder = join(tempDir(), "data");
  cpSync(join(import.meta.dirname, "../../fixtures/file-channel-v1"), folder, { recursive: true });
  chmodSync(folder, 0o755);
  for (const name of readdirSync(folder)) chmodSync(join(folder, name), 0o644);
  return folder;
}

test("a new channel's folder and files are its owner's alone, and so are those of a repair", async () => {
  const folder = join(tempDir(), "new", "data");
  await fill(folder);
  expect(readdirSync(folder)).toEqual(expect.arrayContaining(["0000000000000000.log", "ledger", "reserve"]));
  expect(openToOthers(folder)).toEqual([]);
  writeFileSync(join(folder, "0000000000000000.log"), "damage", { flag: "r+" });
  await repairChannel(folder);
  expect(readdirSync(folder)).toContain("0000000000000000.log.damaged");
  expect(openToOthers(folder)).toEqual([]);
});

test("an earlier release's are closed at the start", async () => {
  const folder = releasedFolder();
  await fill(folder);
  expect(openToOthers(folder)).toEqual([]);
});

test("what else lies in the folder stays readable", async () => {
  const folder = releasedFolder();
  writeFileSync(join(folder, "notes.txt"), "");
  chmodSync(join(folder, "notes.txt"), 0o644);
  await fill(folder);
  expect(openToOthers(folder)).toEqual([".", "notes.txt"]);
});
