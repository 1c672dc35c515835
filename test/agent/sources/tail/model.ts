/**
 * Plays a random history of two programs' logs against `taildir`, and checks what arrives.
 *
 * Each line must arrive once. It may be absent only if it was destroyed where the agent had no hold on it, and may
 * come twice only in a case that docs/sources.md lists. The seed fixes the steps. How they fall between the agent's
 * own calls must not matter: in a simulation the seed fixes that too, and otherwise it is left to chance.
 */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { type Machine, replacing, thisMachine } from "./machine.ts";
import { ModelAgent, SHORTCUTS } from "./model-agent.ts";
import { Simulation } from "./simulation.ts";

/** The lines that one file of a program was given. */
interface Generation {
  readonly lines: string[];
  hasBanner: boolean;
  /** Where it is, once it is rotated. */
  path?: string;
  /** Whether its file is deleted, and lasts only while the agent holds it. */
  isHeld?: boolean;
  /** Whether a copy of it lacks its last lines. */
  isShortened?: boolean;
  /** Whether it has gone on in another file, which the agent may not have opened yet. */
  hasMoved?: boolean;
  mayBeLost?: boolean;
  mayRepeat?: boolean;
  mayRepeatBanner?: boolean;
}

interface Program {
  readonly name: string;
  /** Where it writes. */
  path: string;
  live: Generation;
  /** The newest first. */
  readonly rotated: Generation[];
  /** The rest of a line that it has half written. */
  rest: string;
}

/** The logs are on a disk, which reuses inodes. Syncing the state to one would take most of the time. */
const STATE_ROOT = fs.existsSync("/dev/shm") ? "/dev/shm" : tmpdir();

const text = (lines) => lines.map((line) => `${line}\n`).join("");

class History {
  readonly #machine: Machine;
  readonly #dir: string;
  readonly #stateDir = fs.mkdtempSync(join(STATE_ROOT, "howdah-test-"));
  readonly #seed: number;
  readonly #generations: Generation[] = [];
  readonly #programs: Program[] = [];
  readonly #agent: ModelAgent;
  readonly #banner: string[];
  readonly #isLinked: boolean;
  readonly #isDated: boolean;
  /** Whether the agent closes each file as soon as it has read it. */
  readonly #isIdling: boolean;
  readonly #padding: string;
  #draws = 0;
  #serial = 0;

  constructor(seed, machine) {
    this.#machine = machine;
    this.#dir = fs.realpathSync(fs.mkdtempSync(join(machine.root ?? tmpdir(), "howdah-test-")));
    this.#seed = seed;
    this.#isLinked = this.#chance(0.3);
    this.#isDated = this.#chance(0.5);
    this.#banner = Array.from(
      { length: this.#pick([0, 1, 20]) },
      (_, at) => `banner ${at} ${"=".repeat(64)}`,
    );
    this.#padding = ".".repeat(this.#pick([0, 100, 900]));
    this.#isIdling = this.#chance(0.25);
    // A short timeout for multi-line events also makes the source look for idle files more often.
    const idling = { idleTimeout: 0, "multiline.continuePattern": "^x", "multiline.timeout": 1 };
    const pattern = this.#pick(["app(-2)?[.]log", "app(-2)?[.]log", "app.*"]);
    const keys = {
      filegroups: "g",
      "filegroups.g": this.#at(`logs/${pattern}`),
      batchSize: this.#pick([3, 20]),
    };
    for (const folder of ["logs", "targets"]) fs.mkdirSync(this.#at(folder));
    this.#agent = new ModelAgent(machine, this.#stateDir, {
      ...keys,
      ...(this.#isIdling && idling),
      writePosInterval: 1e9,
    });
    this.#agent.log.push(
      JSON.stringify({
        pattern,
        isLinked: this.#isLinked,
        isIdling: this.#isIdling,
        banner: this.#banner.length,
      }),
    );
  }

  /** Gives a report if anything goes wrong. */
  async report(): Promise<string[]> {
    try {
      const faults = (await this.#machine.run(() => this.#play())) ?? ["it never ends"];
      const summary = `Seed ${this.#seed}, ${faults.length} faults: ${faults.slice(0, 4).join("; ")}`;
      return faults.length > 0 ? [[summary, ...this.#log].join("\n  ")] : [];
    } finally {
      for (const dir of [this.#dir, this.#stateDir]) fs.rmSync(dir, { recursive: true, force: true });
    }
  }

  async #play(): Promise<string[]> {
    for (const name of ["app.log", "app-2.log"]) {
      const path = this.#at(`${this.#isLinked ? "targets" : "logs"}/${name}`);
      if (this.#isLinked) await this.#machine.link(path, this.#at(`logs/${name}`));
      this.#programs.push({ name, path, rotated: [], rest: "" });
      await this.#begin(this.#programs.at(-1));
    }
    await this.#agent.start();
    await this.#agent.setSink(true);
    await this.#nextTick();
    for (let left = 4 + this.#below(14); left > 0; left--) {
      await (this.#chance(0.7) ? this.#changeFiles() : this.#changeAgent());
      await this.#maybePause();
    }
    for (const program of this.#programs) await this.#endLine(program);
    await this.#agent.finish();
    return this.#faults();
  }

  /** The steps, with the agent's own messages between them. */
  get #log() {
    return this.#agent.log.map((line) => line.replaceAll(this.#dir, ""));
  }

  async #changeAgent() {
    const agent = this.#agent;
    const step = agent.isRunning ? this.#pick(["stop", "kill", "reload", "fill", "empty"]) : "start";
    this.#agent.log.push(step);
    if (step === "fill" || step === "empty") return agent.setSink(step === "empty");
    await agent[step]();
    if (step !== "kill") return;
    for (const generation of this.#generations) {
      generation.mayBeLost ||= generation.isHeld;
      // The fingerprints of single lines are saved every few seconds, and at a stop.
      generation.mayRepeat ||= generation.isShortened;
    }
  }

  async #changeFiles() {
    const program = this.#programs[Number(this.#chance(0.2))];
    const steps = {
      append: () => this.#append(program),
      "append more": () => this.#append(program, 30),
      "half a line": () => this.#halfLine(program),
      rename: () => this.#rename(program),
      "copy and cut": () => this.#copyAndCut(program),
      compress: () => this.#compress(program),
      "replace by a longer copy": () => this.#replace(program),
      "delete the oldest": () => this.#expire(program),
      [this.#pick(["rewrite", "delete and create", "point the link elsewhere"])]: (step) =>
        this.#startAnew(program, step),
    };
    const step = this.#pick([...Object.keys(steps), "append", "rename"]);
    this.#agent.log.push(`${step} ${program.name}`);
    await steps[step](step);
  }

  async #begin(program) {
    program.live = { lines: [], hasBanner: this.#banner.length > 0 };
    this.#generations.push(program.live);
    await this.#machine.write(program.path, text(this.#banner));
    if (this.#chance(0.6)) await this.#append(program);
  }

  #lines(generation, count) {
    const lines = Array.from({ length: count }, () => `line ${this.#serial++} ${this.#padding}`);
    generation.lines.push(...lines);
    return text(lines);
  }

  async #append(program, most = 5) {
    await this.#endLine(program);
    await this.#machine.write(program.path, this.#lines(program.live, 1 + this.#below(most)), "a");
  }

  async #halfLine(program) {
    if (this.#isIdling) return;
    await this.#endLine(program);
    const line = this.#lines(program.live, 1);
    await this.#machine.write(program.path, line.slice(0, 3), "a");
    program.rest = line.slice(3);
  }

  async #endLine(program, path = program.path) {
    if (program.rest) await this.#machine.write(path, program.rest, "a");
    program.rest = "";
  }

  /** Makes room for one more rotated file, as logrotate does, and gives its name. */
  async #nextRotation(program) {
    program.rotated.unshift(program.live);
    for (let at = program.rotated.length - 1; at > 0 && !this.#isDated; at--) {
      const older = program.rotated[at];
      const path = older.path.replace(/\d+(?=([.]gz)?$)/, String(at + 1));
      await this.#machine.rename(older.path, path);
      older.path = path;
    }
    program.live.path = `${program.path}${this.#isDated ? `-${20260000 + this.#serial++}` : ".1"}`;
    return program.live.path;
  }

  /** The program goes on in the renamed file until it is told to open the new one. */
  async #rename(program) {
    const rotated = await this.#nextRotation(program);
    await this.#machine.rename(program.path, rotated);
    await this.#maybePause();
    await this.#endLine(program, rotated);
    if (this.#chance(0.3)) await this.#machine.write(rotated, this.#lines(program.live, 2), "a");
    await this.#begin(program);
  }

  async #copyAndCut(program) {
    await this.#endLine(program);
    await this.#machine.write(await this.#nextRotation(program), fs.readFileSync(program.path));
    program.live.hasMoved = true;
    if (this.#chance(0.3)) {
      const between = { lines: [], hasBanner: false, mayBeLost: true };
      this.#agent.log.push("  with lines between");
      this.#generations.push(between);
      program.live.isShortened = true;
      // Such a copy looks like the rotation of a later log that got no further than its banner.
      program.live.mayRepeatBanner ||= program.live.lines.length === 0;
      await this.#machine.write(program.path, this.#lines(between, 2), "a");
    }
    await this.#maybePause();
    await this.#machine.write(program.path, "");
    await this.#maybePause();
    await this.#begin(program);
  }

  /** logrotate keeps a file's time, and kubelet does not. */
  async #compress({ rotated }) {
    const generation = rotated.findLast(({ path }) => !path.endsWith(".gz"));
    if (!generation) return;
    const { path } = generation;
    const packed = gzipSync(fs.readFileSync(path));
    await this.#machine.write(`${path}.gz`, packed.subarray(0, packed.length >> 1));
    await this.#maybePause();
    await this.#machine.write(`${path}.gz`, packed.subarray(packed.length >> 1), "a");
    if (this.#chance(0.7)) await this.#machine.copyTime(path, `${path}.gz`);
    await this.#machine.remove(path);
    generation.path += ".gz";
  }

  async #replace(program) {
    await this.#endLine(program);
    // With an equal rotation beside it, this looks like a rotation by copy and a new log.
    const isBare = ({ lines }) => lines.length === 0;
    program.live.mayRepeatBanner ||= isBare(program.live) && program.rotated.some(isBare);
    const draft = join(program.path, "../.draft");
    await this.#machine.write(draft, fs.readFileSync(program.path) + this.#lines(program.live, 2));
    await this.#machine.rename(draft, program.path);
    program.live.hasMoved = true;
  }

  async #expire({ rotated }) {
    const oldest = rotated.pop();
    if (!oldest) return;
    this.#noteDeletion(oldest, oldest.path);
    await this.#machine.remove(oldest.path);
  }

  /** A file that the running agent has read from is open, and must be read out. */
  #noteDeletion(generation, path) {
    const staysOpen = !this.#isIdling && !generation.hasMoved && !path.endsWith(".gz");
    const isOpen =
      this.#agent.isRunning && staysOpen && generation.lines.some((line) => this.#agent.read.has(line));
    generation[isOpen ? "isHeld" : "mayBeLost"] = true;
  }

  /** The new file has the old one's inode after a rewrite, and often after a deletion. */
  async #startAnew(program, step) {
    await this.#endLine(program);
    const { live } = program;
    if (step === "rewrite") live.mayBeLost = true;
    else if (step === "delete and create") {
      this.#noteDeletion(live, program.path);
      await this.#machine.remove(program.path);
      await this.#maybePause();
    } else {
      if (!this.#isLinked) return;
      // Only a target that the agent has seen can be found again.
      const isSeen = live.lines.some((line) => this.#agent.delivered.has(line));
      for (const generation of isSeen ? [] : [live, ...program.rotated]) generation.mayBeLost = true;
      program.rotated.length = 0;
      program.path = this.#at(`targets/run${this.#serial++}.log`);
      await this.#machine.link(program.path, this.#at("logs/.link"));
      await this.#machine.rename(this.#at("logs/.link"), this.#at(`logs/${program.name}`));
    }
    await this.#begin(program);
  }

  #faults() {
    const { delivered } = this.#agent;
    const faults = [];
    const check = (line, least, most) => {
      const count = delivered.get(line) ?? 0;
      delivered.delete(line);
      if (count < least) faults.push(`lost: ${line.slice(0, 10)}`);
      if (count > most) faults.push(`repeated: ${line.slice(0, 10)}`);
    };
    for (const { lines, mayBeLost, mayRepeat } of this.#generations)
      for (const line of lines) check(line, mayBeLost ? 0 : 1, mayRepeat ? 2 : 1);
    const count = (holds) => this.#generations.filter((each) => each.hasBanner && holds(each)).length;
    // A file that has nothing but the banner cannot be told from an earlier state of the next one.
    const least = count(({ mayBeLost, isHeld, lines }) => !mayBeLost && !isHeld && lines.length > 0);
    for (const line of this.#banner)
      check(line, least, count(() => true) + count((each) => each.mayRepeat || each.mayRepeatBanner));
    for (const line of delivered.keys()) faults.push(`never written: ${JSON.stringify(line.slice(0, 30))}`);
    if (!this.#generations.some(({ mayBeLost }) => mayBeLost))
      faults.push(...this.#log.filter((line) => line.startsWith("error")));
    return faults;
  }

  /** Waits until the file system's clock has moved on, so that what follows is later than the first start. */
  async #nextTick() {
    const [now, probe] = [Date.now() + 1, this.#at("probe")];
    do {
      await this.#machine.sleep(2);
      await this.#machine.write(probe, "x");
    } while ((await fs.promises.stat(probe)).mtimeMs <= now);
  }

  async #maybePause() {
    const ms = this.#pick([0, 0, 1, 10, 40]);
    if (ms > 0) await this.#machine.sleep(ms);
  }

  #at(name) {
    return join(this.#dir, name);
  }

  #below(bound) {
    return (
      createHash("md5")
        .update(`${this.#seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() % bound
    );
  }

  #chance(likelihood) {
    return this.#below(1000) < likelihood * 1000;
  }

  #pick(options) {
    return options[this.#below(options.length)];
  }
}

export const seedsFrom = (first: number, count: number) =>
  Array.from({ length: count }, (_, at) => first + at);

/** Gives a report for each history that fails. */
export async function simulateHistories(seeds: number[]): Promise<string> {
  const reports: string[] = [];
  await replacing(SHORTCUTS, async () => {
    for (const seed of seeds) reports.push(...(await new History(seed, new Simulation(seed)).report()));
  });
  return reports.join("\n\n");
}

/** The same in real time. It plays many at once, as they spend most of their time waiting. */
export async function playHistories(seeds: number[]): Promise<string> {
  const reports: string[] = [];
  const waiting = seeds.values();
  async function playInTurn() {
    for (const seed of waiting) reports.push(...(await new History(seed, thisMachine).report()));
  }
  await replacing(SHORTCUTS, () => Promise.all(Array.from({ length: 24 }, playInTurn)));
  return reports.join("\n\n");
}
