import type { IncomingMessage, ServerResponse } from "node:http";
import { hostname } from "node:os";
import { DfsClient } from "../../hdfs/client.ts";
import { Configuration } from "../../hdfs/conf/configuration.ts";
import { readSettings, type Settings } from "../../hdfs/conf/settings.ts";
import { ClientProtocol } from "../../hdfs/protocols.ts";
import { API_PATH, encodePath } from "../../hdfs/webhdfs/json.ts";
import { admit } from "../../ipc/server/admission.ts";
import type { CallContext } from "../../ipc/service.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import type { NameNode } from "../namenode/namenode.ts";
import type { NameNodeSettings } from "../namenode/settings.ts";
import { refusal } from "../refusals.ts";
import type { ClusterSecurity } from "../security/cluster-security.ts";
import {
  type Credentials,
  claimedIdentity,
  type GrantScope,
  type HttpAuthenticator,
} from "./authenticator.ts";
import { folderPage, PAGE_HEADERS } from "./browser.ts";
import { BYTES_TYPE, type HttpCall, type HttpMethod, JSON_TYPE, send, sendStream } from "./call.ts";
import { DATA_OPERATIONS, type DataOperation } from "./data-operations.ts";
import { sendFailure } from "./failures.ts";
import { activeOf, localStub } from "./local-stub.ts";
import { NAMESPACE_OPERATIONS } from "./namespace-operations.ts";
import { badRequest, invalidParameter, QueryParameters } from "./parameters.ts";
import { CONFINING_HEADERS, isFollowedLink, ownOrigin, refuseOtherSites } from "./same-origin.ts";

export interface WebHdfsOptions {
  readonly scheme: "http" | "https";
  readonly namenode: NameNode;
  /** Where that NameNode's RPC clients go. */
  readonly rpcAddress: Address;
  /** Those that are running. A transfer goes on with whichever is active. */
  namenodes(): NameNode[];
  /** The names of this machine that the user gave. */
  readonly hostnames: readonly string[];
  readonly settings: NameNodeSettings;
  readonly security: ClusterSecurity | undefined;
  readonly authenticator: HttpAuthenticator | undefined;
}

/** Hadoop redirects to a DataNode's port. Here one port takes both steps, and this parameter marks the second. */
const SECOND_STEP = "datanode";

/** Answers the requests to one NameNode's HTTP port. */
export class WebHdfsService {
  readonly #options: WebHdfsOptions;
  readonly #names: string[];
  readonly #settings: Settings;

  constructor(options: WebHdfsOptions) {
    const { hostnames, authenticator, security, settings } = options;
    this.#options = options;
    this.#names = ["localhost", hostname(), authenticator?.host ?? [], hostnames]
      .flat()
      .map((name) => name.toLowerCase());
    // WebHDFS applies no umask: its clients do.
    const own = { "dfs.replication": String(settings.replication), "fs.permissions.umask-mode": "000" };
    this.#settings = readSettings(new Configuration(Object.entries({ ...security?.clientSettings, ...own })));
  }

  /** Never rejects. */
  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // Not `URL`, which would resolve dots: the NameNode is the judge of a path.
    const [, target = "", search = ""] = /^([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
    const isPage = target === "/";
    for (const [name, value] of Object.entries(CONFINING_HEADERS)) response.setHeader(name, value);
    try {
      const origin = ownOrigin(request, this.#options.scheme, this.#names);
      if (!(isPage && isFollowedLink(request))) refuseOtherSites(request, origin);
      const given = { request, response, query: new QueryParameters(search), scope: undefined };
      await (isPage ? this.#browse(given) : this.#operate(given, pathIn(target), origin));
    } catch (error) {
      sendFailure(response, error, isPage);
    }
  }

  async #browse(given: Credentials): Promise<void> {
    if (!["GET", "HEAD"].includes(given.request.method ?? ""))
      throw badRequest("The file browser only reads.");
    const call = await this.#callOf(given, given.query.text("path") ?? "/");
    send(call.response, 200, PAGE_HEADERS, await folderPage(call));
  }

  async #operate(given: Credentials, path: string, origin: string): Promise<void> {
    const { query, request, response } = given;
    const [method, name] = [request.method as HttpMethod, query.text("op")?.toUpperCase() ?? ""];
    const transfer = DATA_OPERATIONS[name];
    if (transfer?.method === method) {
      const scope: GrantScope = [method === "GET" ? "read" : "write", path];
      if (query.boolean(SECOND_STEP))
        return this.#transfer(transfer, await this.#callOf({ ...given, scope }, path));
      return this.#redirect(transfer, await this.#callOf(given, path), origin, scope);
    }
    const call = await this.#callOf(given, path);
    const operation = NAMESPACE_OPERATIONS[method]?.[name];
    if (!operation)
      throw invalidParameter("op", `This cluster has no ${method} operation ${JSON.stringify(name)}.`);
    const answer = await operation(call);
    if (answer === undefined) send(response, 200, BYTES_TYPE);
    else if (typeof answer === "string") send(response, 200, JSON_TYPE, answer);
    else if (Symbol.asyncIterator in answer) await sendStream(call, JSON_TYPE, answer);
    else send(response, 200, JSON_TYPE, JSON.stringify(answer));
  }

  async #redirect(
    operation: DataOperation,
    call: HttpCall,
    origin: string,
    scope: GrantScope,
  ): Promise<void> {
    const { query, response, caller, path } = call;
    await operation.check(call);
    const search = query.with({
      op: query.required("op").toUpperCase(),
      namenoderpcaddress: formatAddress(this.#options.rpcAddress),
      [SECOND_STEP]: "true",
      grant: this.#options.authenticator?.grant(caller, scope),
      noredirect: undefined,
    });
    const location = `${origin}${API_PATH}${encodePath(path)}?${search}`;
    if (query.boolean("noredirect")) send(response, 200, JSON_TYPE, JSON.stringify({ Location: location }));
    else send(response, 307, { ...BYTES_TYPE, location });
  }

  /** Each transfer has a client of its own, and so a lease that no other request can keep alive. */
  async #transfer(operation: DataOperation, call: HttpCall): Promise<void> {
    const { namenode, namenodes, rpcAddress, security } = this.#options;
    // A DataNode insists on it. Its value is not used: a client cannot send this server elsewhere.
    call.query.required("namenoderpcaddress");
    const client = new DfsClient(
      {
        nameservice: { uri: `hdfs://${formatAddress(rpcAddress)}`, namenodes: [rpcAddress] },
        // DataNodes go by the block tokens that the NameNode gives this caller.
        caller: { user: call.caller.user, security: security && {} },
        stub: localStub((options) => activeOf(namenodes, namenode, options), call.caller),
        close(): void {},
      },
      this.#settings,
    );
    await operation.run(call, client).finally(() => client.close());
  }

  async #callOf(credentials: Credentials, path: string): Promise<HttpCall> {
    const { request, response, query, scope } = credentials;
    const { namenode, namenodes, authenticator } = this.#options;
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    // A second step may come after a failover, and only the active NameNode knows the tokens.
    const { admission = {} } = (scope && namenodes().find(({ isActive }) => isActive)) ?? namenode;
    const caller: CallContext = {
      ...((await authenticator?.identify(credentials, admission)) ??
        claimedIdentity(query, this.#options.settings)),
      peer: { host: request.socket.remoteAddress ?? "", port: request.socket.remotePort ?? 0 },
      signal: gone.signal,
      retryKey: undefined,
    };
    await admit(caller, ClientProtocol.protocol, admission);
    return { request, response, query, path, caller, namenode: localStub(() => namenode, caller) };
  }
}

function pathIn(target: string): string {
  if (!`${target}/`.startsWith(`${API_PATH}/`))
    throw refusal(
      "notFound",
      `There is nothing here. WebHDFS is under ${API_PATH}, and the file browser at /.`,
    );
  try {
    // Clients that join a base and a path often leave two slashes.
    return decodeURIComponent(`/${target.slice(API_PATH.length)}`)
      .replace(/\/+/g, "/")
      .replace(/(?<=.)\/$/s, "");
  } catch {
    throw badRequest("The path has a % that is not an escape of UTF-8. Write a % of a name as %25.");
  }
}
