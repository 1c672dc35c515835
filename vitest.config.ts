import { defineConfig } from "vitest/config";
import { SlowFilesFirst } from "./test/support/slow-files-first.ts";

const minutes = 60_000;
const withJava = { maxWorkers: 2, globalSetup: "harness/peers/shared-hdfs-setup.ts" };
/** A new process for each file, loading all of `src/` again, would take a quarter of the run. */
const quickStart = {
  isolate: false,
  setupFiles: "test/support/restore-globals.ts",
  // Where it is set, it makes each start of Node four times as long, and these tests stay on loopback.
  env: { NODE_EXTRA_CA_CERTS: "" },
};

/** A project's time limits only end a hung test; no test asserts on speed. */
function project(name: string, include: string[], timeout: number, more = {}) {
  return { extends: true, test: { name, include, testTimeout: timeout, hookTimeout: timeout, ...more } };
}

export default defineConfig({
  oxc: { target: "node20" },
  test: {
    globalSetup: ["test/support/build-once.ts", "test/support/temp-home.ts", "test/support/no-cloud.ts"],
    sequence: { sequencer: SlowFilesFirst },
    projects: [
      project("unit", ["test/**/*.test.ts"], 1 * minutes, {
        exclude: ["test/interop/**", "test/long/**"],
        ...quickStart,
      }),
      project("interop", ["test/interop/**/*.test.ts"], 5 * minutes, withJava),
      project("long", ["test/long/**/*.test.ts"], 30 * minutes, withJava),
    ],
  },
});
