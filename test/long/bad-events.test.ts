import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { howdah, startHowdah } from "../../harness/process.ts";
import { seeded } from "../../harness/seeded.ts";
import { JavaPattern } from "../../src/formats/java/regex/pattern.ts";
import { bodiesOf, fileChannelIn, intercepting, moduleFile } from "../agent/aside/support.ts";
import { configFile, flow, numbered } from "../agent/support.ts";
import { recordsIn } from "../support/aside.ts";
import { tempDir } from "../support/temp.ts";

const KILLS = 8;

/** Kills a command again and again, each time a little after `progress` has changed, and then lets it end. */
async function runWithKills(args, progress) {
  for (let kill = 0; kill < KILLS; kill++) {
    const before = progress();
    await using process = startHowdah(args);
    while (process.child.exitCode === null && progress() === before) await sleep(2);
    await sleep(kill * 3);
  }
  expect(await howdah(args)).toMatchObject({ code: 0 });
}

test("under kills each line is in the output or set aside, once, and a killed replay completes the output", async () => {
  const [logs, out, dir] = [tempDir(), tempDir(), tempDir()];
  const lines = numbered(60_000);
  writeFileSync(join(logs, "app.log"), `${lines.join("\n")}\n`);
  // A line that is read again may well get the other verdict.
  const fickle = moduleFile(
    "export default () => (event) => { if (Math.random() < 0.02) throw new Error('No'); return event; };",
  );
  const mended = flow({
    source: {
      type: "taildir",
      filegroups: "f",
      "filegroups.f": `${logs}/app.log`,
      positionFile: `${tempDir()}/p`,
    },
    channel: fileChannelIn(dir),
    sink: { type: "file_roll", "sink.directory": out },
  });
  const flags = (text) => ["-n", "a", "-f", configFile(text)];
  const output = () =>
    readdirSync(out).flatMap((name) => readFileSync(join(out, name), "utf8").split("\n").slice(0, -1));

  const agent = ["agent", "--drain", ...flags(mended + intercepting({ i: { type: fickle } }))];
  await runWithKills(
    agent,
    () => readdirSync(dir, { recursive: true }).filter((name) => name.endsWith(".jsonl")).length,
  );
  const setAside = bodiesOf(recordsIn(dir));
  expect(setAside.length).toBeGreaterThan(500);
  expect([...output(), ...setAside].sort()).toEqual(lines.toSorted());

  await runWithKills(["aside", "replay", ...flags(mended)], () => readdirSync(out).join());
  expect(output().sort()).toEqual(lines.toSorted());
  expect(readdirSync(join(dir, "aside"), { recursive: true }).sort()).toEqual(["import", "replay"]);
});

test("no pattern takes a second on any line", () => {
  const { pattern } = fc.letrec((tie) => ({
    atom: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("a", "a", "b", ".", "\\w", "[ab]", "\\s", "\\b", "^", "$"),
      fc
        .tuple(fc.constantFrom("(", "(?:", "(?=", "(?>"), tie("pattern"))
        .map(([open, inner]) => `${open}${inner})`),
    ),
    part: fc
      .tuple(tie("atom"), fc.constantFrom("", "*", "+", "?", "*?", "{2,9}", "|"))
      .map((parts) => parts.join("")),
    pattern: fc.array(tie("part"), { minLength: 1, maxLength: 6 }).map((parts) => parts.join("")),
  }));
  const line = fc
    .tuple(fc.constantFrom("a", "ab", "a "), fc.constantFrom(20, 60, 1000, 2 ** 19))
    .map(([unit, count]) => unit.repeat(count));
  fc.assert(
    fc.property(pattern, line, (written, text) => {
      const start = process.cpuUsage();
      try {
        new JavaPattern(`${written}!`).test(text);
      } catch (error) {
        // A pattern that could give another answer than Java's is refused, and does not count as a run.
        fc.pre(error.code !== "ERR_PATTERN");
        expect(error.code).toBe("ERR_PATTERN_TIMEOUT");
      }
      expect(process.cpuUsage(start).user).toBeLessThan(1_000_000);
    }),
    { ...seeded, numRuns: 100, endOnFailure: true },
  );
});
