/** Reads the README and the pages under docs/. */
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { projectRoot } from "../../harness/process.ts";

export interface Block {
  /** The page, the heading above it and its language, as in `dfs.md#copies sh`. A second of those adds ` 2`. */
  id: string;
  language: string;
  text: string;
}

/** GitHub's anchor for a heading. */
const anchorOf = (heading: string) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-");

function readPage(path: string) {
  const text = readFileSync(join(projectRoot, path), "utf8");
  const anchors: string[] = [];
  const blocks: Block[] = [];
  const links: string[] = [];
  const parts =
    /^ *(?<fence>```+|~~~+)(?<language>.*)\n(?<code>[\s\S]*?)^ *\k<fence>$|^#+ (?<heading>.*)|`[^`\n]+`|\]\((?<link>[^)]*)\)/gm;
  for (const { groups } of text.matchAll(parts)) {
    const { fence, language, code, heading, link } = groups;
    if (heading) anchors.push(anchorOf(heading));
    if (link) links.push(link);
    if (!fence) continue;
    const id = `${basename(path)}#${anchors.at(-1)} ${language}`;
    const earlier = blocks.filter((block) => block.id.replace(/ \d+$/, "") === id).length;
    blocks.push({ id: earlier > 0 ? `${id} ${earlier + 1}` : id, language, text: code });
  }
  return { path, text, anchors, blocks, links };
}

const docs = readdirSync(join(projectRoot, "docs")).filter((name) => name.endsWith(".md"));

export const pages = ["README.md", ...docs.map((name) => `docs/${name}`)].map(readPage);
export const page = (path: string) => pages.find((each) => each.path === path);
export const blocks = pages.flatMap((each) => each.blocks);
export const textOf = (id: string) => blocks.find((block) => block.id === id).text;
