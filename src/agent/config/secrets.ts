/**
 * Keeps an agent's secrets out of what it says. Its own messages name none, but it also repeats the words of
 * others: a module's error, a command's standard error, a server's answer. So each text is searched on its way out.
 */
import { isSecretName, REDACTED, redact } from "../../base/redact.ts";

const MIN_LENGTH = 4;
/** A secret such as `flume` is hidden only where it stands alone, so that paths and keys stay readable. */
const WORD_LIKE = /^([a-z]*|.{0,7})$/s;
const MAX_SECRETS = 1000;

export class Secrets {
  /** Each secret, and the pattern that finds it. */
  readonly #patterns = new Map<string, string>();
  #finder: RegExp | undefined;

  add(secret: string | undefined): void {
    if (secret === undefined || secret.length < MIN_LENGTH || secret.length > 1000) return;
    if (/^(true|false|none)$/i.test(secret)) return;
    for (const form of [
      secret,
      JSON.stringify(secret).slice(1, -1),
      encodeURIComponent(Buffer.from(secret).toString()),
    ]) {
      if (this.#patterns.has(form) || this.#patterns.size >= MAX_SECRETS) continue;
      const literal = form.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      this.#patterns.set(
        form,
        WORD_LIKE.test(secret) ? `(?<![\\w./-])${literal}(?![\\w/-]|\\.\\w)` : literal,
      );
      this.#finder = undefined;
    }
  }

  /** Notes the value of a key or a variable if its name says that it is a secret, or else a password in its address. */
  addSetting(name: string, value: string | undefined): void {
    this.add(
      isSecretName(name) ? value : /:\/\/[^\s/:@]{0,256}:(?!\d+\/)([^@]{1,256})@/.exec(value ?? "")?.[1],
    );
  }

  hide(text: string): string {
    if (this.#patterns.size === 0) return redact(text);
    const longestFirst = (): string[] =>
      [...this.#patterns].sort(([a], [b]) => b.length - a.length).map(([, pattern]) => pattern);
    this.#finder ??= new RegExp(longestFirst().join("|"), "g");
    return redact(text.replace(this.#finder, REDACTED));
  }

  /** Hides them in an error and in its causes. */
  hideIn(error: unknown): unknown {
    const seen = new Set<Error>();
    for (let each = error; each instanceof Error && !seen.has(each); each = each.cause) {
      seen.add(each);
      for (const name of ["stack", "message", ...Object.keys(each)]) {
        const text: unknown = Reflect.get(each, name);
        if (typeof text === "string" && name !== "code") Reflect.set(each, name, this.hide(text));
      }
    }
    return error;
  }
}
