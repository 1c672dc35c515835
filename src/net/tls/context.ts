// Import this file on demand: node:tls is slow to load.
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import {
  type ConnectionOptions,
  createSecureContext,
  type TlsOptions as NodeServerOptions,
  type SecureContextOptions,
  type Server,
} from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { HowdahError, messageOf } from "../../base/errors.ts";
import type { ClientTlsOptions, ServerTlsOptions, StoreSource, TlsOptions } from "./options.ts";
import { chainOf, parseStore, type StoreContent } from "./stores.ts";
import { suitesOf } from "./suites.ts";

/** The options for `tls.createServer` or `https.createServer`, from the stores as they are now. */
export async function loadServerTls(options: ServerTlsOptions): Promise<NodeServerOptions> {
  const { keystore, truststore, requireClientCert } = options;
  if (!keystore) throw badConfig("A TLS server needs a key. Set keystore.");
  if (requireClientCert && !truststore) {
    throw badConfig("To require client certificates, set truststore to those that vouch for the clients.");
  }
  if (truststore && requireClientCert === undefined) {
    throw badConfig(
      "truststore has no effect, and every client is admitted. Set requireClientCert to true or false.",
    );
  }
  return {
    ...(await currentContext(options)),
    requestCert: requireClientCert ?? false,
    rejectUnauthorized: true,
  };
}

/** Makes a server that was created with `loadServerTls(options)` look at the stores before each handshake. */
export function keepRenewed(server: Server, options: ServerTlsOptions): void {
  // The first listener is the server's own, which starts the handshake.
  const handshake = server.listeners("connection")[0] as (socket: Socket) => void;
  let inUse: SecureContextOptions | undefined;
  server.off("connection", handshake).on("connection", async (socket: Socket) => {
    socket.on("error", () => {});
    const context = await currentContext(options);
    if (context !== inUse) server.setSecureContext(context);
    inUse = context;
    if (!socket.destroyed) handshake.call(server, socket);
  });
}

/** The options for `tls.connect`, from the stores as they are now. */
export async function loadClientTls(options: ClientTlsOptions): Promise<ConnectionOptions> {
  const { trustAllCerts = false, verifyHostname = true } = options;
  if (options.privateKey && !options.keystore)
    throw badConfig("privateKey has no effect without keystore. Set both.");
  const context = await currentContext(options);
  return {
    ...context,
    ...(context.ca ? {} : await withExtraAuthorities(context)),
    rejectUnauthorized: !trustAllCerts,
    ...(verifyHostname ? {} : { checkServerIdentity: () => undefined }),
  };
}

/** Node reads NODE_EXTRA_CA_CERTS once, at its start. The `ca` option would replace the system's authorities. */
async function withExtraAuthorities(context: SecureContextOptions): Promise<ConnectionOptions> {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  // The file may be missing for a moment while it is replaced.
  const extra = file && (await readFile(file).catch(() => undefined));
  if (!extra) return {};
  const secureContext = createSecureContext(context);
  secureContext.context.addCACert(extra);
  return { secureContext };
}

/** For each user of TLS, what it last loaded, and why what is in the files now cannot replace that. */
const lastLoaded = new WeakMap<TlsOptions, { context: SecureContextOptions; problem?: string }>();

/**
 * A renewal passes through states that cannot be used: a file that is half written or missing, or a new key beside
 * the old certificate. So only the first load can fail, and later ones fall back on the last that was good.
 */
async function currentContext(options: TlsOptions): Promise<SecureContextOptions> {
  try {
    const context = await loadContext(options);
    const last = lastLoaded.get(options);
    const isSame = last !== undefined && isDeepStrictEqual(context, last.context);
    if (!isSame) createSecureContext(context);
    lastLoaded.set(options, { context: isSame ? last.context : context });
    if (last && (!isSame || last.problem)) options.onRenewal?.();
    return isSame ? last.context : context;
  } catch (error) {
    const last = lastLoaded.get(options);
    if (!last) throw error;
    if (last.problem !== messageOf(error)) options.onRenewal?.(error as Error);
    last.problem = messageOf(error);
    return last.context;
  }
}

async function loadContext(options: TlsOptions): Promise<SecureContextOptions> {
  return { ...suitesOf(options), ...(await loadIdentity(options)), ...(await loadTrust(options)) };
}

async function loadIdentity(options: TlsOptions): Promise<SecureContextOptions> {
  const { keystore, keystorePassword, privateKey } = options;
  if (!keystore) return {};
  const store = await readStore("keystore", keystore, keystorePassword);
  const { key } = privateKey ? await readStore("private key", privateKey, keystorePassword) : store;
  const chain = key ? chainOf(key, store.certificates) : [];
  if (chain.length > 0) return { key, cert: chain.join("") };
  const lack = key ? "certificate for the private key" : "private key";
  throw badConfig(`The ${describe("keystore", keystore)} has no ${lack}. Give a key with its certificate.`);
}

async function loadTrust(options: ClientTlsOptions): Promise<SecureContextOptions> {
  const { truststore, truststorePassword, trustAllCerts } = options;
  if (!truststore || trustAllCerts) return {};
  const { certificates } = await readStore("truststore", truststore, truststorePassword);
  if (certificates.length === 0) {
    throw badConfig(`The ${describe("truststore", truststore)} has no certificate. Add the other end's.`);
  }
  // Java trusts each certificate in the store, whether or not it is a root.
  return { ca: certificates, allowPartialTrustChain: true };
}

/** What each file held when last read. Opening a store is slow by design, and is done again only if it changed. */
const opened = new Map<string, { bytes: Buffer; password: string | undefined; content: StoreContent }>();

async function readStore(
  role: string,
  store: StoreSource,
  password: string | undefined,
): Promise<StoreContent> {
  const name = describe(role, store);
  try {
    const bytes = isPath(store) ? await readFile(store) : Buffer.from(store);
    const last = opened.get(name);
    if (last?.bytes.equals(bytes) && last.password === password) return last.content;
    const content = await parseStore(bytes, password);
    opened.set(name, { bytes, password, content });
    return content;
  } catch (cause) {
    const problem = messageOf(cause).replace(/[.?]$/, "");
    throw badConfig(`Cannot read the ${name}: ${problem}. Check the file and its password.`, { cause });
  }
}

/** PEM text is content, and so stays out of messages. */
function isPath(store: StoreSource): store is string {
  return typeof store === "string" && !store.includes("-----BEGIN ");
}

function describe(role: string, store: StoreSource): string {
  return isPath(store) ? `${role} ${store}` : role;
}

function badConfig(message: string, options?: ErrorOptions): HowdahError {
  return new HowdahError("ERR_TLS_CONFIG", message, options);
}
