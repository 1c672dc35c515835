/** Java's named sets of characters, each as the inside of a JavaScript class. */

const PUNCTUATION = "\\x21-\\x2f\\x3a-\\x40\\x5b-\\x60\\x7b-\\x7e";
const UNICODE_GRAPH = "[^\\p{White_Space}\\p{Cc}\\p{Cs}\\p{Cn}]";
const CASED = "\\p{Lowercase}\\p{Uppercase}\\p{Lt}";

export const VERTICAL_SPACE = "\\n-\\r\\x85\\u2028\\u2029";
const HORIZONTAL_SPACE = " \\t\\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000";

/** For each name: the usual meaning, and the one under `(?U)`. */
const POSIX = new Map<string, [ascii: string, unicode: string]>([
  ["Lower", ["a-z", "\\p{Lowercase}"]],
  ["Upper", ["A-Z", "\\p{Uppercase}"]],
  ["ASCII", ["\\x00-\\x7f", "\\x00-\\x7f"]],
  ["Alpha", ["a-zA-Z", "\\p{Alphabetic}"]],
  ["Digit", ["0-9", "\\p{Nd}"]],
  ["Alnum", ["a-zA-Z0-9", "\\p{Alphabetic}\\p{Nd}"]],
  ["Punct", [PUNCTUATION, "\\p{P}"]],
  ["Graph", ["\\x21-\\x7e", UNICODE_GRAPH]],
  ["Print", ["\\x20-\\x7e", `${UNICODE_GRAPH}\\p{Zs}`]],
  ["Blank", [" \\t", "\\p{Zs}\\t"]],
  ["Cntrl", ["\\x00-\\x1f\\x7f", "\\p{Cc}"]],
  ["XDigit", ["0-9a-fA-F", "\\p{Nd}\\p{Hex_Digit}"]],
  ["Space", [" \\t-\\r", "\\p{White_Space}"]],
]);

const SHORTHANDS = new Map<string, [ascii: string, unicode: string]>([
  ["d", ["0-9", "\\p{Nd}"]],
  ["s", [" \\t-\\r", "\\p{White_Space}"]],
  ["w", ["a-zA-Z0-9_", "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\p{Join_Control}"]],
  ["h", [HORIZONTAL_SPACE, HORIZONTAL_SPACE]],
  ["v", [VERTICAL_SPACE, VERTICAL_SPACE]],
]);

/** By name in lower case, with no blanks, dashes or underscores. JavaScript knows no blocks. */
const OTHERS = new Map<string, string>([
  ["javalowercase", "\\p{Lowercase}"],
  ["javauppercase", "\\p{Uppercase}"],
  ["javaletter", "\\p{L}"],
  ["javaalphabetic", "\\p{Alphabetic}"],
  ["javadigit", "\\p{Nd}"],
  ["javaletterordigit", "\\p{L}\\p{Nd}"],
  ["javaspacechar", "\\p{Z}"],
  ["javawhitespace", "[\\p{Z}--[\\xa0\\u2007\\u202f]]\\t-\\r\\x1c-\\x1f"],
  ["javaisocontrol", "\\p{Cc}"],
  ["isletter", "\\p{L}"],
  ["istitlecase", "\\p{Lt}"],
  ["ispunctuation", "\\p{P}"],
  ["iscontrol", "\\p{Cc}"],
  ["iswhitespace", "\\p{White_Space}"],
  ["ishexdigit", "\\p{Nd}\\p{Hex_Digit}"],
  ["inbasiclatin", "\\x00-\\x7f"],
  ["inlatin1supplement", "\\x80-\\xff"],
  ["incombiningdiacriticalmarks", "\\u0300-\\u036f"],
  ["ingreek", "\\u0370-\\u03ff"],
  ["incyrillic", "\\u0400-\\u04ff"],
  ["inhebrew", "\\u0590-\\u05ff"],
  ["inarabic", "\\u0600-\\u06ff"],
  ["inhiragana", "\\u3040-\\u309f"],
  ["inkatakana", "\\u30a0-\\u30ff"],
  ["incjkunifiedideographs", "\\u4e00-\\u9fff"],
  ["inhangulsyllables", "\\uac00-\\ud7af"],
]);

export interface ClassFlags {
  readonly ignoreCase: boolean;
  readonly unicodeClasses: boolean;
}

/** The set for the letter of `\d`, `\s`, `\w`, `\h` or `\v`. */
export function shorthand(letter: string, { unicodeClasses }: ClassFlags): string | undefined {
  return SHORTHANDS.get(letter)?.[unicodeClasses ? 1 : 0];
}

/** The set for `\p{name}`. */
export function property(name: string, { ignoreCase, unicodeClasses }: ClassFlags): string | undefined {
  const set = caseSensitiveProperty(name, unicodeClasses);
  if (!ignoreCase) return set;
  if (set === "a-z" || set === "A-Z") return "a-zA-Z";
  if (/^\\p\{(Lowercase|Uppercase)\}$/.test(set ?? "")) return CASED;
  return /^\\p\{L[lut]\}$/.test(set ?? "") ? "\\p{LC}" : set;
}

function caseSensitiveProperty(name: string, unicodeClasses: boolean): string | undefined {
  const bare = name.replace(/^(Is|(gc|general_category|sc|script)=)/, "");
  const posix = POSIX.get(bare);
  if (posix) return posix[unicodeClasses || bare !== name ? 1 : 0];
  const known = OTHERS.get(
    name
      .replace(/^(blk|block)=/, "In")
      .replace(/[ _-]/g, "")
      .toLowerCase(),
  );
  const titled = bare.toLowerCase().replace(/(?<![a-z])[a-z]/g, (letter) => letter.toUpperCase());
  return known ?? [bare, titled, `Script=${titled}`].map((each) => `\\p{${each}}`).find(isKnownToJavaScript);
}

function isKnownToJavaScript(set: string): boolean {
  try {
    return /^\\p\{[\w=]+\}$/.test(new RegExp(set, "v").source);
  } catch {
    return false;
  }
}
