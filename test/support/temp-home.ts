import { existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";

/** The settings and downloads of the tools that tests run. */
const SHARED = [".m2", ".mavenrc", ".npm", ".npmrc"];

/** An agent keeps its state under `~/.flume` by default, so the run gets a home of its own. */
export default function useTempHome() {
  // Vitest calls this for the root and again for each project.
  if (process.env.HOWDAH_TEST_HOME === homedir()) return;
  const [real, home] = [homedir(), mkdtempSync(join(tmpdir(), "howdah-home-"))];
  for (const name of SHARED)
    if (existsSync(join(real, name))) symlinkSync(join(real, name), join(home, name));
  process.env.XDG_CACHE_HOME ||= join(real, ".cache");
  process.env.HOME = home;
  process.env.HOWDAH_TEST_HOME = home;
  return () => {
    process.env.HOME = real;
    rmSync(home, { recursive: true, force: true });
  };
}
