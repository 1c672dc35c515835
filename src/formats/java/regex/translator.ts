import { property, shorthand, VERTICAL_SPACE } from "./classes.ts";
import { hex, invalid, Scanner, unsupported } from "./scanner.ts";

const MAX_DEPTH = 200;
const ANY = "[\\s\\S]";
const LINE_ENDS = "\\n\\r\\x85\\u2028\\u2029";

/**
 * V8 compiles each choice by looking along every path that follows it. With many choices in a row that takes
 * minutes, and cannot be interrupted. It does not look past a back reference, and this one matches nothing.
 */
export const BARRIER = "\\k<nothing>";
const CHOICES_WITHOUT_BARRIER = 12;

interface TranslatorPosition {
  readonly groups: number;
  readonly characters: number;
}

/**
 * Writes a Java pattern in the syntax of JavaScript's `v` flag. JavaScript's own flags are of no use, since
 * Java's can change in mid-pattern and differ in detail, so each construct is spelt out. Group n is named `gn`,
 * because atomic groups add captures of their own.
 */
export class Translator {
  readonly source: string;
  readonly groupNames = new Map<string, number>();
  groupCount = 0;
  /** Groups in a repeat whose last round may skip them, or be empty. Java and JavaScript give them other values. */
  readonly unsteadyGroups = new Set<number>();
  /** The groups that have matched on every path to this point. */
  readonly #sureGroups: number[] = [];
  /** Grows with each part that takes a character on every path. */
  #sureCharacters = 0;
  /** Grows with each part that may try an empty match before a longer one. */
  #earlyEmpties = 0;
  readonly #scanner: Scanner;
  /** The letters of Java's flags that are on. */
  #flags = "";
  #atomicGroups = 0;
  #choices = 0;
  #depth = 0;
  #lookbehinds = 0;
  #minded = { case: false, caseOfReference: false };

  constructor(pattern: string) {
    this.#scanner = new Scanner(pattern);
    const source = this.#alternatives();
    this.source = source.includes(BARRIER) ? `${source}(?<nothing>)` : source;
    if (!this.#scanner.isAtEnd) throw invalid("a ) has no (");
    if (this.#minded.case && this.#minded.caseOfReference)
      throw unsupported("a back reference that ignores case, in a pattern that elsewhere does not");
  }

  /** Only a back reference needs JavaScript's help to ignore case. */
  get needsIgnoreCase(): boolean {
    return this.#minded.caseOfReference;
  }

  #alternatives(): string {
    let source = "";
    const start = this.#checkpoint();
    let allTakeCharacters = true;
    let hasBranches = false;
    const endBranch = (): void => {
      allTakeCharacters &&= this.#sureCharacters > start.characters;
      this.#backTo(start);
    };
    for (this.#skipComments(); !this.#scanner.sees(/\)|$/y); this.#skipComments()) {
      if (this.#scanner.take(/\|/y)) {
        this.#choices++;
        source += "|";
        hasBranches = true;
        if (this.#sureCharacters === start.characters) this.#earlyEmpties++;
        endBranch();
        continue;
      }
      const before = this.#choices;
      source += this.#quantified();
      if (this.#choices > Math.max(before, CHOICES_WITHOUT_BARRIER)) source += BARRIER;
    }
    if (!hasBranches) return source;
    endBranch();
    if (allTakeCharacters) this.#sureCharacters++;
    return source;
  }

  #quantified(): string {
    const start = this.#checkpoint();
    const [firstGroup, earlyEmpties] = [this.groupCount + 1, this.#earlyEmpties];
    const atom = this.#atom();
    this.#skipComments();
    const [, count, kind] = this.#scanner.take(/([*+?]|\{\d+(?:,\d*)?\})([?+]?)/y) ?? [];
    if (count === undefined) return atom;
    this.#choices++;
    const canBeEmpty = this.#sureCharacters === start.characters;
    const isOptional = /^(\?|\{0,1\})$/.test(count);
    if (!isOptional && count !== "{1}") {
      const mayEndEmpty = canBeEmpty && !/^\{\d+\}$/.test(count);
      // An empty round ends Java's repeat, where JavaScript looks on for a longer one.
      if (canBeEmpty && this.#earlyEmpties > earlyEmpties)
        throw unsupported("a repeat of a part that tries an empty match first (write .*? for (.*?)*)");
      const sure = new Set(this.#sureGroups.slice(start.groups));
      for (let group = firstGroup; group <= this.groupCount; group++)
        if (mayEndEmpty || !sure.has(group)) this.unsteadyGroups.add(group);
    }
    if (/^([*?]|\{0+[,}])/.test(count)) {
      this.#backTo(start);
      if (kind === "?") this.#earlyEmpties++;
    }
    let source = `(?:${atom})${count}${kind === "?" ? kind : ""}`;
    // JavaScript's `?` passes over an empty match, which Java takes and captures.
    if (isOptional && canBeEmpty) source = kind === "?" ? `(?:|${atom})` : `(?:${atom}|)`;
    return kind === "+" ? this.#atomic(source) : source;
  }

  #checkpoint(): TranslatorPosition {
    return { groups: this.#sureGroups.length, characters: this.#sureCharacters };
  }

  /** What came after the checkpoint may not match. */
  #backTo({ groups, characters }: TranslatorPosition): void {
    this.#sureGroups.length = groups;
    this.#sureCharacters = characters;
  }

  /** A lookahead never gives back what it matched, and the reference then steps over that. */
  #atomic(source: string): string {
    if (this.#lookbehinds > 0) throw unsupported("a possessive quantifier or atomic group in a lookbehind");
    const name = `a${++this.#atomicGroups}`;
    return `(?=(?<${name}>${source}))\\k<${name}>`;
  }

  #atom(): string {
    const scanner = this.#scanner;
    if (scanner.take(/\(/y)) return this.#nested(() => this.#group());
    if (scanner.sees(/[*+?{]/y)) throw invalid("a quantifier has nothing to repeat, or a { starts no count");
    const boundary = scanner.take(/[$^]|\\[AbBGRXzZ]/y);
    if (boundary?.[0].match(/[bBR]/)) this.#choices++;
    if (boundary) return this.#boundary(boundary[0]);
    return this.#reference() ?? this.#character();
  }

  #character(): string {
    this.#sureCharacters++;
    if (this.#scanner.take(/\[/y)) return this.#nested(() => this.#class());
    if (this.#scanner.take(/\./y)) return this.#has("s") ? ANY : classOf(this.#lineEnds, true);
    return this.#namedSet() ?? this.#literal();
  }

  #nested(parse: () => string): string {
    if (++this.#depth > MAX_DEPTH) throw invalid(`it nests more than ${MAX_DEPTH} deep`);
    const source = parse();
    this.#depth--;
    return source;
  }

  #group(): string {
    const outerFlags = this.#flags;
    const [, on, off = "", ending] = this.#scanner.take(/\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])/y) ?? [];
    if (on !== undefined) {
      const withImplied = (flags: string): string => flags.replace("U", "Uu");
      const flags = [...(outerFlags + withImplied(on))];
      this.#flags = flags.filter((flag) => !withImplied(off).includes(flag)).join("");
    }
    if (ending === ")") return "";
    const opening = ending ? "?:" : (this.#scanner.take(/\?(<?[=!]|>)/y)?.[0] ?? this.#capture());
    const lookbehinds = /^\?<[=!]/.test(opening) ? 1 : 0;
    this.#lookbehinds += lookbehinds;
    const [start, number] = [this.#checkpoint(), this.groupCount];
    const inside = this.#alternatives();
    if (opening.endsWith("!")) this.#backTo(start);
    else if (opening.endsWith("=")) this.#sureCharacters = start.characters;
    else if (opening.startsWith("?<g")) this.#sureGroups.push(number);
    this.#lookbehinds -= lookbehinds;
    if (!this.#scanner.take(/\)/y)) throw invalid("a ( has no )");
    this.#flags = outerFlags;
    return opening === "?>" ? this.#atomic(inside) : `(${opening}${inside})`;
  }

  #capture(): string {
    const name = this.#scanner.take(/\?<([a-zA-Z][a-zA-Z\d]*)>/y)?.[1];
    if (this.#scanner.sees(/\?/y)) throw invalid("(? starts no kind of group that Java has");
    this.groupCount++;
    if (name && this.groupNames.has(name)) throw invalid(`two groups are named ${name}`);
    if (name) this.groupNames.set(name, this.groupCount);
    return `?<g${this.groupCount}>`;
  }

  #reference(): string | undefined {
    const [, digit, name] = this.#scanner.take(/\\(?:([1-9])|k<(\w+)>)/y) ?? [];
    if (digit === undefined && name === undefined) return undefined;
    let group = name === undefined ? Number(digit) : this.groupNames.get(name);
    if (group === undefined) throw invalid(`no group before \\k<${name}> has that name`);
    // A further digit belongs to the number only if there is such a group.
    while (name === undefined && group * 10 <= this.groupCount) {
      const next = this.#scanner.take(new RegExp(`[0-${Math.min(9, this.groupCount - group * 10)}]`, "y"));
      if (!next) break;
      group = group * 10 + Number(next[0]);
    }
    if (group > this.groupCount) throw unsupported(`a reference to a later group, \\${group}`);
    // Java fails at a reference to a group that took no part, and JavaScript passes over it.
    if (!this.#sureGroups.includes(group) || this.unsteadyGroups.has(group))
      throw unsupported(`a back reference to group ${group}, which a match may skip (write (a?) for (a)?)`);
    this.#minded[this.#has("i") ? "caseOfReference" : "case"] = true;
    return `\\k<g${group}>`;
  }

  #boundary(token: string): string {
    const ends = this.#lineEnds;
    const notInCrlf = this.#has("d") ? "" : "(?!(?<=\\r)\\n)";
    const lastLineEnd = `${notInCrlf}(?=(?:${this.#has("d") ? "" : "\\r\\n|"}[${ends}])?$)`;
    // Up to Java 18 a word has letters of any script, although \w has not.
    const word = `[${this.#has("U") ? shorthand("w", this.#classFlags) : "\\p{L}\\p{Nd}_"}]`;
    switch (token) {
      case "^":
        return this.#has("m") ? `(?<=^|[${ends}])${notInCrlf}(?!$)` : "^";
      case "$":
        return this.#has("m") ? `${notInCrlf}(?=$|[${ends}])` : lastLineEnd;
      case "\\A":
        return "^";
      case "\\Z":
        return lastLineEnd;
      case "\\z":
        return "$";
      case "\\b":
        return `(?:(?<=${word})(?!${word})|(?<!${word})(?=${word}))`;
      case "\\B":
        return `(?:(?<=${word})(?=${word})|(?<!${word})(?!${word}))`;
      case "\\R":
        return `(?:\\r\\n|[${VERTICAL_SPACE}])`;
      default:
        throw unsupported(token === "\\G" ? "the end of the last match, \\G" : "a grapheme cluster, \\X");
    }
  }

  #class(): string {
    const scanner = this.#scanner;
    const isNegated = scanner.take(/\^/y) !== undefined;
    const operands = [scanner.sees(/\]/y) ? this.#range() : ""];
    for (this.#skipComments(); !scanner.take(/\]/y); this.#skipComments()) {
      if (scanner.isAtEnd) throw invalid("a [ has no ]");
      if (scanner.take(/&&/y)) operands.push("");
      else operands.push(operands.pop() + this.#member());
    }
    const sets = operands.filter((operand) => operand !== "");
    return classOf(sets.map((set) => `[${set}]`).join("&&"), isNegated);
  }

  #member(): string {
    if (this.#scanner.take(/\[/y)) return this.#nested(() => this.#class());
    return this.#namedSet() ?? this.#range();
  }

  #range(): string {
    const from = this.#scanner.codePoint();
    const to = this.#scanner.take(/-(?![[\]])/y) ? this.#scanner.codePoint() : from;
    if (to < from) throw invalid("a range in a class runs backwards");
    return `${char(from)}${to > from ? `-${char(to)}` : ""}${this.#otherCases(from, to)}`;
  }

  #namedSet(): string | undefined {
    const [, letter, name] = this.#scanner.take(/\\([dswhvDSWHV]|[pP](?=(\{[^}]*\}|.)))\2/sy) ?? [];
    if (letter === undefined) return undefined;
    const set =
      name === undefined
        ? shorthand(letter.toLowerCase(), this.#classFlags)
        : property(name.replace(/[{}]/g, ""), this.#classFlags);
    if (set === undefined) throw unsupported(`the class \\${letter}${name}`);
    return classOf(set, letter === letter.toUpperCase());
  }

  #literal(): string {
    const codePoint = this.#scanner.codePoint();
    const others = this.#otherCases(codePoint, codePoint);
    return others === "" ? char(codePoint) : `[${char(codePoint)}${others}]`;
  }

  /** Java ignores the case of ASCII letters alone, unless `u` is on too. */
  #otherCases(from: number, to: number): string {
    let others = "";
    for (let codePoint = from; codePoint <= Math.min(to, this.#has("u") ? 0x1e943 : 0x7f); codePoint++) {
      const text = String.fromCodePoint(codePoint);
      for (const other of [text.toLowerCase(), text.toUpperCase()]) {
        if (other !== text && [...other].length === 1) others += char(other.codePointAt(0) as number);
      }
    }
    if (this.#has("i")) return others;
    this.#minded.case ||= others !== "";
    return "";
  }

  #skipComments(): void {
    if (this.#has("x")) this.#scanner.take(/(?:[ \t-\r]|#.*)*/y);
  }

  #has(flag: string): boolean {
    return this.#flags.includes(flag);
  }

  get #lineEnds(): string {
    return this.#has("d") ? "\\n" : LINE_ENDS;
  }

  get #classFlags(): { ignoreCase: boolean; unicodeClasses: boolean } {
    return { ignoreCase: this.#has("i"), unicodeClasses: this.#has("U") };
  }
}

function char(codePoint: number): string {
  return `\\u{${hex(codePoint)}}`;
}

/** In a repeated group, Node 20 loses the negation of an outermost class. */
function classOf(set: string, isNegated: boolean): string {
  return isNegated ? `[[^${set}]]` : `[${set}]`;
}
