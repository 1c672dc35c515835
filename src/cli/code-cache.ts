/**
 * Compiling a command takes longer than running a short one. So V8's bytecode for each of the CLI's files is kept in
 * the user's cache folder. Node has this built in only from version 22.
 *
 * V8 runs whatever bytecode it is given, and checks little but its own version, its flags and the source's length.
 * So a cache file is named after the very file that it was made from, has a checksum, and is used only in a folder
 * that no other user can write to. After any failure here, the file is just compiled as usual.
 */
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, isAbsolute, join } from "node:path";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";

/** By then a command that goes on running, such as an agent, has compiled what it needs to start. */
const SAVE_AFTER_MS = 2000;
const MOST_CACHE_FILES = 64;
const WRITABLE_BY_OTHERS = 0o022;
const CRC_BYTES = 4;

/** The others start seldom, and `try` and `check` must change no file. */
const CACHED_COMMANDS = ["agent", "dfs"];

const [command = "", option = ""] = process.argv.slice(2);
const folder = CACHED_COMMANDS.includes(command) ? attempt(openFolder) : undefined;
const modules = new Map<string, { exports: unknown }>();
/** By the path of their cache file. */
const unsaved = new Map<string, Script>();

/** As `require`, for the CLI's own files, each of which the build has wrapped in a function. */
export function requireCached(file: string): unknown {
  const loaded = modules.get(file);
  if (loaded) return loaded.exports;
  const module = { exports: {} };
  modules.set(file, module);
  const requireOther = createRequire(file);
  const require = (id: string): unknown => {
    if (id.startsWith("./")) return requireCached(join(dirname(file), id));
    return id === "node:v8" ? savingBeforeFlags(requireOther(id)) : requireOther(id);
  };
  // `import()` fails in code that comes from a cache, so the build has it call this one.
  const importModule = (id: string): Promise<unknown> => import(id);
  compile(file).runInThisContext()(module, module.exports, require, importModule, file);
  return module.exports;
}

function compile(file: string): Script {
  const cacheFile = folder && join(folder, cacheNameOf(file));
  const cachedData = cacheFile ? attempt(() => readChecked(cacheFile)) : undefined;
  const script = new Script(readFileSync(file, "utf8"), { filename: file, cachedData });
  if (cacheFile && (!cachedData || script.cachedDataRejected)) saveLater(cacheFile, script);
  return script;
}

/** A cache has only the functions that ran, so each command of the shell gets its own. */
function cacheNameOf(file: string): string {
  const { ino, size, ctimeMs } = statSync(file);
  const name = basename(file, ".cjs") + (command === "dfs" && /^-[a-z]+$/i.test(option) ? option : "");
  return [name, process.version, process.arch, ino, size, ctimeMs].join("-");
}

/** Under `sudo`, the home may be another user's. Nothing is then made in it. */
function openFolder(): string | undefined {
  const { XDG_CACHE_HOME, HOME = "", NODE_DISABLE_COMPILE_CACHE } = process.env;
  let path = XDG_CACHE_HOME || HOME;
  if (NODE_DISABLE_COMPILE_CACHE || !isAbsolute(path) || !isOwn(statSync(path))) return undefined;
  for (const name of XDG_CACHE_HOME ? ["howdah", "code"] : [".cache", "howdah", "code"]) {
    path = join(path, name);
    if (!existsSync(path)) mkdirSync(path, { mode: 0o700 });
    if (!isOwn(statSync(path))) return undefined;
  }
  return path;
}

function isOwn({ uid, mode }: Stats): boolean {
  return uid === process.geteuid?.() && (mode & WRITABLE_BY_OTHERS) === 0;
}

function readChecked(cacheFile: string): Buffer | undefined {
  const bytes = readFileSync(cacheFile);
  const code = bytes.subarray(0, -CRC_BYTES);
  return crc32(code) === bytes.readUInt32BE(code.length) ? code : undefined;
}

function saveLater(cacheFile: string, script: Script): void {
  if (unsaved.size === 0) {
    setTimeout(save, SAVE_AFTER_MS).unref();
    process.once("exit", (code) => code === 0 && save());
  }
  unsaved.set(cacheFile, script);
}

/** Bytecode is marked with the flags in force when it is saved, and these must be the ones that it is loaded under. */
function savingBeforeFlags(v8: typeof import("node:v8")): object {
  function setFlagsFromString(flags: string): void {
    save();
    v8.setFlagsFromString(flags);
  }
  return { ...v8, setFlagsFromString };
}

function save(): void {
  for (const [cacheFile, script] of unsaved) {
    attempt(() => {
      accessSync(dirname(cacheFile), constants.W_OK);
      removeOldest(dirname(cacheFile));
      const code = script.createCachedData();
      const sum = Buffer.alloc(CRC_BYTES);
      sum.writeUInt32BE(crc32(code));
      // A reader who finds it half written goes by the checksum.
      writeFileSync(cacheFile, Buffer.concat([code, sum]), { mode: 0o600 });
    });
  }
  unsaved.clear();
}

function removeOldest(folder: string): void {
  const newestFirst = readdirSync(folder)
    .map((name) => ({ path: join(folder, name), time: statSync(join(folder, name)).mtimeMs }))
    .sort((one, other) => other.time - one.time);
  for (const { path } of newestFirst.slice(MOST_CACHE_FILES - 1)) rmSync(path, { force: true });
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
