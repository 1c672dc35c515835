/** The read-only file browser. It is plain HTML with no script, and every name in it is escaped. */
import { createHash } from "node:crypto";
import type { OutgoingHttpHeaders } from "node:http";
import { posix } from "node:path";
import type { HdfsFileStatus } from "../../hdfs/proto/hdfs.gen.ts";
import { ACTION_SYMBOLS, API_PATH, encodePath } from "../../hdfs/webhdfs/json.ts";
import type { HttpCall } from "./call.ts";
import { listPage } from "./namespace-operations.ts";

const STYLE = `
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
header { display: flex; flex-wrap: wrap; gap: 1rem; justify-content: space-between; align-items: baseline }
h1 { font-size: 1.3rem; overflow-wrap: anywhere }
a { text-decoration: none } a:hover { text-decoration: underline }
main { overflow-x: auto }
table { width: 100%; border-collapse: collapse }
th, td { padding: .3rem .6rem; text-align: left; white-space: nowrap; border-bottom: 1px solid #8884 }
td:first-child { width: 100%; white-space: pre-wrap; overflow-wrap: anywhere }
:is(th, td):is(:nth-child(2), :nth-child(3)) { text-align: right; font-variant-numeric: tabular-nums }
`;
const STYLE_HASH = createHash("sha256").update(STYLE).digest("base64");

export const PAGE_HEADERS: OutgoingHttpHeaders = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
};

const COLUMNS = ["Name", "Bytes", "Replicas", "Modified (UTC)", "Owner", "Group", "Mode"];

function escaped(text: string): string {
  return text.replace(/[<>&"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** Control characters, and those that turn the direction of writing, could make one name look like another. */
function shown(text: string): string {
  const code = (sign: string): string => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `<bdi>${escaped(text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, code))}</bdi>`;
}

function page(title: string, body: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>${escaped(title)} · howdah</title>
<style>${STYLE}</style>
${body}
</html>
`;
}

export function errorPage(message: string): string {
  return page("Error", `<h1>${shown(message)}</h1>\n<p><a href="/">Back to the root</a></p>`);
}

export async function folderPage(call: HttpCall): Promise<string> {
  const { path, query, caller } = call;
  const { partialListing, remainingEntries } = await listPage(call, query.text("after"));
  const link = (href: string, text: string): string => `<a href="${escaped(href)}">${shown(text)}</a>`;
  const folderLink = (to: string, text: string, after?: string): string =>
    link(`/?${query.with({ path: to, after })}`, text);

  function row(status: HdfsFileStatus): string {
    const isFolder = status.fileType === "IS_DIR";
    const at = posix.join(path, status.path.toString());
    const download = `${API_PATH}${encodePath(at)}?${query.with({ op: "OPEN", path: undefined, after: undefined })}`;
    const cells = [
      isFolder ? folderLink(at, `${posix.basename(at)}/`) : link(download, posix.basename(at)),
      isFolder ? "" : status.length.toLocaleString("en-US"),
      isFolder ? "" : status.blockReplication,
      timeOf(status.modificationTime),
      shown(status.owner),
      shown(status.group),
      `<code>${modeOf(status.permission.perm)}</code>`,
    ];
    return `<tr><td>${cells.join("<td>")}`;
  }

  const names = path.split("/").filter(Boolean);
  const trail = names.map((name, index) => folderLink(`/${names.slice(0, index + 1).join("/")}`, name));
  const user =
    caller.authentication.method === "simple"
      ? `<form action="/"><input type="hidden" name="path" value="${escaped(path)}"><label>User <input name="user.name" value="${escaped(caller.user)}"></label></form>`
      : `<p>User ${shown(caller.user)}</p>`;
  const more = `${remainingEntries.toLocaleString("en-US")} more`;
  return page(
    path,
    `<header><h1>${[folderLink("/", "HDFS"), ...trail].join(" / ")}</h1>${user}</header>
<main>
<table>
<tr><th>${COLUMNS.join("<th>")}
${partialListing.map(row).join("\n")}
</table>
${partialListing.length === 0 ? "<p>This folder is empty.</p>" : ""}
${remainingEntries > 0 ? `<p>${folderLink(path, more, partialListing.at(-1)?.path.toString())}</p>` : ""}
</main>`,
  );
}

/** A client may set a time that no date has. */
function timeOf(ms: number): string {
  return new Date(ms).toJSON()?.replace("T", " ").slice(0, -5) ?? String(ms);
}

function modeOf(mode: number): string {
  const text = [6, 3, 0].map((shift) => ACTION_SYMBOLS[(mode >> shift) & 7]).join("");
  return mode & 0o1000 ? text.slice(0, -1) + (mode & 1 ? "t" : "T") : text;
}
