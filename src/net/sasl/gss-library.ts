/** The calls that we make into MIT Kerberos's GSSAPI library (RFC 2744), through the optional package koffi. */
import { promisify } from "node:util";
import { messageOf } from "../../base/errors.ts";
import { AuthenticationError } from "./errors.ts";
import { bindTicketCaches, type TicketCaches } from "./ticket-cache.ts";

const LIBRARY = "libgssapi_krb5.so.2";
/** 1.2.840.113554.1.2.2, and below it the type of name that is taken as written, with no look-up in DNS. */
const KERBEROS = Buffer.from("2a864886f712010202", "hex");
const PRINCIPAL_NAME = Buffer.concat([KERBEROS, Buffer.of(1)]);
/** 1.3.6.1.5.5.2, in which HTTP clients wrap a Kerberos token. */
const SPNEGO = Buffer.from("2b0601050502", "hex");
const Usage = { initiate: 1, accept: 2, acceptSpnego: 2 } as const;
/** Mutual authentication, detection of replays and of reordering, confidentiality and integrity. */
const FLAGS = 0b111110;
const CONTINUE_NEEDED = 1;

/** Where the library writes a pointer. */
type Cell = [unknown];
/** A credential or a context. It is freed when this object is collected. */
export interface Handle {
  readonly cell: Cell;
}
type Output = { length?: number | bigint; value?: unknown };

/** `minor` is the code of the Kerberos error behind it, and the message is the library's. */
export class GssError extends Error {
  readonly minor: number;

  constructor(message: string, minor: number) {
    super(message);
    this.minor = minor;
  }
}

export interface ContextStep {
  readonly token: Buffer;
  readonly isComplete: boolean;
}

export interface Gss {
  /** `store` has MIT's keys: `ccache`, `client_keytab`, `keytab`. May wait for the KDC. */
  acquire(
    usage: keyof typeof Usage,
    principal: string | undefined,
    store: Record<string, string>,
  ): Promise<Handle>;
  /** Whose it is, and for how many more seconds it is valid. */
  inquire(credential: Handle): Promise<{ principal: string; seconds: number }>;
  readonly caches: TicketCaches;
  /** A principal with its realm: the one it names, or its host's by `krb5.conf`, or the default. */
  qualify(principal: string): string;
  newContext(): Handle;
  /** May wait for the KDC. */
  initiate(context: Handle, credential: Handle, server: string, token: Buffer): Promise<ContextStep>;
  accept(context: Handle, credential: Handle, token: Buffer): ContextStep & { client: string };
  wrap(context: Handle, plain: Buffer, encrypt: boolean): Buffer;
  /** Gives nothing for a message that was altered, repeated or taken out of order. */
  unwrap(context: Handle, wrapped: Buffer): { plain: Buffer; wasEncrypted: boolean } | undefined;
}

let loading: Promise<Gss> | undefined;

export function loadGss(): Promise<Gss> {
  loading ??= import("koffi")
    .then(({ default: koffi }) => bind(koffi))
    .catch((cause: unknown) => {
      const message = `Kerberos needs the optional package koffi and MIT's ${LIBRARY} (in libgssapi-krb5-2 or krb5-libs). Install what is missing, or use a delegation token. ${messageOf(cause).split("\n", 1)[0]}`;
      throw new AuthenticationError("ERR_NO_GSSAPI", message, { cause });
    });
  return loading;
}

function bind(koffi: typeof import("koffi").default): Gss {
  try {
    // Finding a KDC goes through the system's resolver, which expects more stack than koffi's 128 KiB.
    koffi.config({ async_stack_size: 1024 * 1024 });
  } catch {
    // The program has used koffi before, and its settings stand.
  }
  const library = koffi.load(LIBRARY);
  const [pointer, uint] = ["void *", "uint32_t"];
  const buffer = koffi.pointer(koffi.struct({ length: "size_t", value: pointer }));
  const oid = koffi.pointer(koffi.struct({ length: uint, value: pointer }));
  const entry = koffi.struct({ key: "str", value: "str" });
  const entries = koffi.pointer(koffi.struct({ count: uint, elements: koffi.pointer(entry) }));
  const [bufferOut, handleOut, handleInOut] = [
    koffi.out(buffer),
    koffi.out("void **"),
    koffi.inout("void **"),
  ];
  const intOut = koffi.out("int32_t *");
  /** Each takes a cell for the minor status first, and gives the major one. */
  const gss = (name: string, ...parameters: Parameters<typeof library.func>[3]) =>
    library.func(`gss_${name}`, uint, [intOut, ...parameters]);

  const importName = gss("import_name", buffer, oid, handleOut);
  const canonicalize = gss("canonicalize_name", pointer, oid, handleOut);
  const displayName = gss("display_name", pointer, bufferOut, pointer);
  const displayStatus = gss(
    "display_status",
    "int32_t",
    "int",
    pointer,
    koffi.inout("uint32_t *"),
    bufferOut,
  );
  const acquire = gss(
    "acquire_cred_from",
    pointer,
    uint,
    pointer,
    "int",
    entries,
    handleOut,
    pointer,
    pointer,
  );
  const inquire = gss(
    "inquire_cred_by_mech",
    pointer,
    oid,
    handleOut,
    koffi.out("uint32_t *"),
    pointer,
    pointer,
  );
  // biome-ignore format: the C signature, in its order
  const initiate = gss("init_sec_context", pointer, handleInOut, pointer, oid, uint, uint, pointer, buffer, pointer, bufferOut, pointer, pointer);
  // biome-ignore format: the C signature, in its order
  const accept = gss("accept_sec_context", handleInOut, pointer, buffer, pointer, handleOut, pointer, bufferOut, pointer, pointer, pointer);
  const wrap = gss("wrap", pointer, "int", uint, buffer, intOut, bufferOut);
  const unwrap = gss("unwrap", pointer, buffer, bufferOut, intOut, pointer);
  const releaseBuffer = gss("release_buffer", buffer);
  const releaseName = gss("release_name", handleInOut);
  const releaseCredential = gss("release_cred", handleInOut);
  const deleteContext = gss("delete_sec_context", handleInOut, pointer);
  const createSet = gss("create_empty_oid_set", handleOut);
  const addToSet = gss("add_oid_set_member", oid, handleInOut);
  const openKrb5 = library.func("krb5_init_context", "int", [handleOut]);
  const closeKrb5 = library.func("krb5_free_context", "void", [pointer]);
  const hostRealms = library.func("krb5_get_host_realm", "int", [pointer, "str", handleOut]);
  const freeRealms = library.func("krb5_free_host_realm", "int", [pointer, pointer]);

  type Call = typeof wrap;
  const input = (bytes: Buffer) => ({ length: bytes.length, value: bytes });

  function take(output: Output): Buffer {
    if (!output.value) return Buffer.alloc(0);
    const bytes = Buffer.from(new Uint8Array(koffi.view(output.value, Number(output.length))));
    releaseBuffer([0], output);
    return bytes;
  }

  function check(major: number, [minor]: [number]): number {
    if (major >>> 16 === 0) return major;
    const text: Output = {};
    displayStatus([0], minor || major, minor ? 2 : 1, null, [0], text);
    throw new GssError(take(text).toString(), minor);
  }

  function call(fn: Call, ...args: unknown[]): number {
    const minor: [number] = [0];
    return check(fn(minor, ...args), minor);
  }

  /** `using` is kept from the collector until the other thread is done with it. */
  const inUse = new Set<unknown[]>();
  async function callOffLoop(fn: Call, using: unknown[], ...args: unknown[]): Promise<number> {
    const minor: [number] = [0];
    inUse.add(using);
    const major = await promisify(fn.async)(minor, ...args).finally(() => inUse.delete(using));
    return check(major as number, minor);
  }

  /** A call on another thread may outlive the connection that it was for, so the collector says when to free. */
  const collected = new FinalizationRegistry<() => void>((free) => free());
  function owned(free: (cell: Cell) => void): Handle {
    const cell: Cell = [null];
    const handle = { cell };
    collected.register(handle, () => free(cell));
    return handle;
  }

  function nameOf(principal: string): Cell {
    const name: Cell = [null];
    call(importName, input(Buffer.from(principal)), input(PRINCIPAL_NAME), name);
    return name;
  }

  function takeName(name: Cell): string {
    if (!name[0]) return "";
    const text: Output = {};
    call(displayName, name[0], text, null);
    releaseName([0], name);
    return take(text).toString();
  }

  function realmOf(host: string): string {
    const [krb5, realms]: [Cell, Cell] = [[null], [null]];
    if (openKrb5(krb5) !== 0) return "";
    const realm = hostRealms(krb5[0], host, realms) === 0 ? koffi.decode(realms[0], "str") : "";
    freeRealms(krb5[0], realms[0]);
    closeKrb5(krb5[0]);
    return realm;
  }

  function setOf(...mechanisms: Buffer[]): Cell {
    const set: Cell = [null];
    call(createSet, set);
    for (const mechanism of mechanisms) call(addToSet, input(mechanism), set);
    return set;
  }
  const [kerberosOnly, withSpnego] = [setOf(KERBEROS), setOf(KERBEROS, SPNEGO)];

  return {
    async acquire(usage, principal, store) {
      const name = principal === undefined ? [null] : nameOf(principal);
      const credential = owned((cell) => releaseCredential([0], cell));
      const elements = Object.entries(store).map(([key, value]) => ({ key, value }));
      const from = elements.length > 0 ? { count: elements.length, elements } : null;
      try {
        await callOffLoop(
          acquire,
          [credential],
          name[0],
          0,
          (usage === "acceptSpnego" ? withSpnego : kerberosOnly)[0],
          Usage[usage],
          from,
          credential.cell,
          null,
          null,
        );
        return credential;
      } finally {
        releaseName([0], name);
      }
    },
    caches: bindTicketCaches(koffi, library),
    async inquire(credential) {
      const [name, seconds]: [Cell, [number]] = [[null], [0]];
      await callOffLoop(
        inquire,
        [credential],
        credential.cell[0],
        input(KERBEROS),
        name,
        seconds,
        null,
        null,
      );
      return { principal: takeName(name), seconds: seconds[0] };
    },
    qualify(principal) {
      const host = /\/([^@]+)$/.exec(principal)?.[1];
      const realm = host && realmOf(host);
      const [given, whole]: [Cell, Cell] = [nameOf(realm ? `${principal}@${realm}` : principal), [null]];
      try {
        call(canonicalize, given[0], input(KERBEROS), whole);
        return takeName(whole);
      } finally {
        releaseName([0], given);
      }
    },
    newContext: () => owned((cell) => deleteContext([0], cell, null)),
    async initiate(context, credential, server, token) {
      const [name, output] = [nameOf(server), {}];
      try {
        // biome-ignore format: the C signature, in its order
        const major = await callOffLoop(initiate, [credential, context, token], credential.cell[0], context.cell, name[0], input(KERBEROS), FLAGS, 0, null, input(token), null, output, null, null);
        return { token: take(output), isComplete: major !== CONTINUE_NEEDED };
      } finally {
        releaseName([0], name);
      }
    },
    accept(context, credential, token) {
      const [minor, name, output]: [[number], Cell, Output] = [[0], [null], {}];
      // biome-ignore format: the C signature, in its order
      const major = accept(minor, context.cell, credential.cell[0], input(token), null, name, null, output, null, null, null);
      const step = { token: take(output), client: takeName(name) };
      return { ...step, isComplete: check(major, minor) === 0 };
    },
    wrap(context, plain, encrypt) {
      const output: Output = {};
      call(wrap, context.cell[0], Number(encrypt), 0, input(plain), null, output);
      return take(output);
    },
    unwrap(context, wrapped) {
      const [output, wasEncrypted] = [{}, [0]];
      // A replay sets no error bit, only one that "informs".
      const major = unwrap([0], context.cell[0], input(wrapped), output, wasEncrypted, null);
      const plain = take(output);
      return major === 0 ? { plain, wasEncrypted: wasEncrypted[0] !== 0 } : undefined;
    },
  };
}
