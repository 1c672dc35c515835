import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { XmlElement } from "@rgrove/parse-xml";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { MAX_CONFIG_BYTES, readConfigFile } from "../../formats/config-file.ts";
import { Configuration, currentKey } from "./configuration.ts";
import { expandEntities } from "./entities.ts";

export interface ConfigurationOptions {
  /** The folder of `core-site.xml` and `hdfs-site.xml`. Default: `HADOOP_CONF_DIR`, or `HADOOP_HOME/etc/hadoop`. */
  confDir?: string | undefined;
  /** More site files, read after those of `confDir`. */
  confFiles?: readonly string[] | undefined;
  /** Hadoop settings that win over the files, as `-D` does. */
  conf?: Readonly<Record<string, string | number | boolean>> | undefined;
}

const SITE_FILES = ["core-site.xml", "hdfs-site.xml"];
/** Ends a cycle of includes. */
const MAX_FILES = 100;
const MAX_DEPTH = 100;
/** Elements and attributes, each of which costs the parser far more than its text. */
const MAX_MARKUP = 200_000;

export async function loadConfiguration(
  { confDir, confFiles = [], conf = {} }: ConfigurationOptions = {},
  env: NodeJS.ProcessEnv = process.env,
): Promise<Configuration> {
  const named = confDir ?? env.HADOOP_CONF_DIR?.trim();
  if (named && !statSync(named, { throwIfNoEntry: false })?.isDirectory()) {
    const setting = confDir ? "confDir" : "HADOOP_CONF_DIR";
    throw new HowdahError(
      "ERR_CONFIG",
      `${setting} names ${named}, which is not a folder. Correct it or unset it.`,
    );
  }
  const folder = named || (env.HADOOP_HOME && join(env.HADOOP_HOME.trim(), "etc", "hadoop"));
  const files = new SiteFiles();
  for (const file of folder ? SITE_FILES.map((name) => join(folder, name)) : []) {
    if (existsSync(file)) await files.read(file);
  }
  for (const file of confFiles) await files.read(file);
  const overrides = Object.entries(conf).map(([key, value]) => [key, String(value)] as const);
  return new Configuration([...files.values, ...overrides], env, folder);
}

/** A file in the site files' format that is read by itself, such as `ssl-client.xml`. `text` is that of a remote one. */
export async function loadSiteFile(file: string, text?: string): Promise<Configuration> {
  const files = new SiteFiles();
  await files.read(file, text);
  return new Configuration(files.values);
}

/** Gathers properties from one file after another. The last value wins, unless an earlier one was final. */
class SiteFiles {
  readonly values = new Map<string, string>();
  /** Each key's `final`, as it was written. */
  readonly #finals = new Map<string, string>();
  #fileCount = 0;
  #length = 0;
  #markup = 0;

  async read(file: string, given?: string): Promise<void> {
    if (++this.#fileCount > MAX_FILES) throw unreadable(file, `over ${MAX_FILES} includes; look for a cycle`);
    const { parseXml, XmlError } = await import("@rgrove/parse-xml");
    const document = await Promise.resolve(given ?? readConfigFile(file))
      .then((text) => parseXml(this.#counted(expandEntities(text))))
      .catch((error: unknown) => {
        // The parser recurses.
        if (error instanceof RangeError) throw tooDeep(file);
        const [why = ""] = messageOf(error).split("\n");
        throw unreadable(file, error instanceof XmlError ? `${why}; it must be XML, in UTF-8` : why);
      });
    await this.#visit(document.root as XmlElement, file);
  }

  /** The limits are for all files together, since one may be included many times. */
  #counted(xml: string): string {
    this.#length += xml.length;
    if (this.#length > MAX_CONFIG_BYTES)
      throw new Error("the site files and their includes add up to over 4 MiB");
    for (const _ of xml.matchAll(/<(?!\/)|=\s*["']/g)) {
      if (++this.#markup > MAX_MARKUP)
        throw new Error("the site files have over 200,000 elements and attributes");
    }
    return xml;
  }

  async #visit(element: XmlElement, file: string, depth = 1): Promise<void> {
    if (depth > MAX_DEPTH) throw tooDeep(file);
    if (localName(element) === "property") return this.#addProperty(element, file);
    if (localName(element) === "include") return this.#include(element, file, depth);
    for (const child of childrenOf(element)) await this.#visit(child, file, depth + 1);
  }

  #addProperty(property: XmlElement, file: string): void {
    const part = (name: string): string =>
      childNamed(property, name)?.text ?? property.attributes[name] ?? "";
    const key = currentKey(part("name"));
    const value = part("value") || this.values.get(key);
    const final = this.#finals.get(key);
    if (final === "true") return;
    // Java would take the later value, which is not what the writer of the earlier one meant.
    if (final && value !== this.values.get(key)) {
      const marked = `an earlier final of ${JSON.stringify(final)}, which Hadoop ignores`;
      throw unreadable(file, `it changes ${key} after ${marked}; write exactly true, or remove one of them`);
    }
    if (value !== undefined) this.values.set(key, value);
    if (/^\s*true\s*$/i.test(part("final"))) this.#finals.set(key, part("final"));
  }

  async #include(include: XmlElement, file: string, depth: number): Promise<void> {
    const href = include.attributes.href ?? "";
    const target = resolve(dirname(file), href.replace(/^file:(\/\/)?/, ""));
    if (existsSync(target)) return this.read(target);
    const fallback = childNamed(include, "fallback");
    if (!fallback) throw unreadable(file, `it includes ${href}, which is not a file on this machine`);
    await this.#visit(fallback, file, depth + 1);
  }
}

function localName({ name }: XmlElement): string {
  return name.slice(name.indexOf(":") + 1);
}

function childrenOf({ children }: XmlElement): XmlElement[] {
  return children.filter((child): child is XmlElement => child.type === "element");
}

function childNamed(element: XmlElement, name: string): XmlElement | undefined {
  return childrenOf(element).findLast((child) => localName(child) === name);
}

function tooDeep(file: string): HowdahError {
  return unreadable(file, `its elements nest over ${MAX_DEPTH} deep`);
}

function unreadable(file: string, why: string): HowdahError {
  return new HowdahError("ERR_CONFIG", `Cannot read ${file}: ${why}.`);
}
