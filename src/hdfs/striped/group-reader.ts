/**
 * One read of a range of a block group, a stripe at a time.
 *
 * While the blocks with the wanted cells can be read, their bytes pass straight through. When one fails, its bytes are
 * worked out from those at the same offsets of any `dataUnits` other blocks. A DataNode that is down stays in the
 * NameNode's answers for ten minutes, so parity is tried at once, and new locations only when too few blocks are left.
 *
 * Each block's stream lasts from stripe to stripe. Only bytes whose checksums were right are given out or decoded, so
 * after any failure the read is simply planned again from the first byte that it has not given.
 */
import { type Coder, createCoder } from "../../formats/erasure/coder.ts";
import type { DfsClient } from "../client.ts";
import type { DatanodeInfo } from "../proto/hdfs.gen.ts";
import type { BlockRange } from "../read/block-reader.ts";
import type { ReplicaChoice } from "../read/replica-choice.ts";
import { StalledTransferError } from "../transfer/watch.ts";
import { releaseCell, takeCell } from "./cells.ts";
import { InternalBlockReader } from "./internal-reader.ts";
import { indexOn, internalBlock, internalLength } from "./layout.ts";
import type { CodablePolicy, ErasureCodingPolicy } from "./policy.ts";
import { planStripe, type Span, type StripePlan, wantedSpans } from "./read-plan.ts";

/** One block's stream has failed, which the choice of nodes has been told. */
const REPLAN = Symbol("replan");

export class GroupReader {
  readonly #client: DfsClient;
  readonly #policy: ErasureCodingPolicy;
  readonly #choice: ReplicaChoice;
  readonly #range: BlockRange;
  readonly #groupLength: number;
  /** By the index of their block. */
  readonly #streams = new Map<number, InternalBlockReader>();
  /** How far the read had got when each stream was opened. */
  readonly #openedAt = new Map<number, number>();
  #position: number;
  #hasStalled = false;
  #decoder: { key: string; decode: Coder } | undefined;

  constructor(client: DfsClient, policy: ErasureCodingPolicy, choice: ReplicaChoice, range: BlockRange) {
    this.#client = client;
    this.#policy = policy;
    this.#choice = choice;
    this.#range = range;
    this.#groupLength = choice.block.b.numBytes ?? 0;
    this.#position = range.start;
  }

  async *read(): AsyncGenerator<Buffer[]> {
    try {
      while (this.#position < this.#range.end) {
        const plan = await this.#planStripe();
        try {
          yield* plan.lost.length > 0 ? this.#decode(plan) : this.#passThrough(plan);
        } catch (error) {
          if (error !== REPLAN) throw error;
        }
      }
    } finally {
      this.#closeStreams();
      await this.#choice.reportDamage((node) => internalBlock(this.#policy, this.#choice.block, node));
    }
  }

  /** Chooses the blocks for the rest of the present stripe, and has a stream of each at the right offset. */
  async #planStripe(): Promise<StripePlan> {
    const choice = this.#choice;
    const wanted = wantedSpans(this.#policy, this.#position, this.#range.end);
    const located = choice.block;
    const { plan, nodes } = await choice.choose((usable) => {
      // A node that failed lately would most likely make this read wait too.
      const sound = usable.filter((node) => !this.#client.datanodes.isSuspect(node));
      return this.#planOn(sound, wanted) ?? this.#planOn(usable, wanted);
    }, this.#range);
    // Streams that were asked for with the old tokens would fail alike.
    if (choice.block !== located) this.#closeStreams();
    for (const span of plan.fetched) this.#openStream(span, nodes.get(span.index) as DatanodeInfo);
    return plan;
  }

  #planOn(
    usable: readonly DatanodeInfo[],
    wanted: Span[],
  ): { plan: StripePlan; nodes: Map<number | undefined, DatanodeInfo> } | undefined {
    // A block may be on two nodes, as while one is being decommissioned. The better comes first.
    const nodes = new Map(usable.toReversed().map((node) => [indexOn(this.#choice.block, node), node]));
    const plan = planStripe(this.#policy, this.#groupLength, wanted, (index) => nodes.has(index));
    return plan && { plan, nodes };
  }

  #openStream({ index, start, end }: Span, node: DatanodeInfo): void {
    const open = this.#streams.get(index);
    if (open?.node === node && open.position === start && open.end >= end) return;
    open?.close();
    const policy = this.#policy;
    const group = this.#choice.block;
    const stripeAt = (position: number): number =>
      Math.floor(position / (policy.dataUnits * policy.cellSize));
    const goesOn = stripeAt(this.#position) < stripeAt(this.#range.end - 1);
    const range = {
      ...this.#range,
      start,
      end: goesOn ? internalLength(policy, this.#range.end, index) : end,
    };
    const stream = new InternalBlockReader(this.#client, group, internalBlock(policy, group, node), range);
    if (this.#hasStalled) stream.bePatient();
    this.#streams.set(index, stream);
    this.#openedAt.set(index, this.#position);
  }

  async *#passThrough({ wanted }: StripePlan): AsyncGenerator<Buffer[]> {
    for (const { index, start, end } of wanted) {
      for (let at = start; at < end; ) {
        const pieces = await this.#take(index, end);
        for (const { length } of pieces) {
          at += length;
          this.#position += length;
        }
        yield pieces;
      }
    }
  }

  async *#decode({ wanted, fetched, lost, sources }: StripePlan): AsyncGenerator<Buffer[]> {
    const { cellSize } = this.#policy;
    const cells = new Map([...fetched, ...lost].map(({ index }) => [index, takeCell(cellSize)]));
    const bytesOf = ({ index, start, end }: Span): Buffer =>
      cells.get(index)?.subarray(start % cellSize, (start % cellSize) + end - start) ?? Buffer.alloc(0);
    for (const span of fetched) {
      const bytes = bytesOf(span);
      for (let filled = 0; filled < bytes.length; )
        for (const piece of await this.#take(span.index, span.end)) filled += piece.copy(bytes, filled);
    }
    this.#decoderFor(sources, lost)(sources.map(bytesOf), lost.map(bytesOf));
    const pieces = wanted.map(bytesOf);
    for (const { length } of pieces) this.#position += length;
    yield pieces;
    for (const [index, cell] of cells)
      if (this.#range.reuse || !wanted.some((span) => span.index === index)) releaseCell(cell);
  }

  #decoderFor(sources: readonly Span[], lost: readonly Span[]): Coder {
    const [from, to] = [sources.map(({ index }) => index), lost.map(({ index }) => index)];
    const key = `${from}>${to}`;
    if (this.#decoder?.key !== key)
      this.#decoder = { key, decode: createCoder(this.#policy as CodablePolicy, from, to) };
    return this.#decoder.decode;
  }

  async #take(index: number, until: number): Promise<Buffer[]> {
    const stream = this.#streams.get(index) as InternalBlockReader;
    try {
      return await stream.take(until);
    } catch (error) {
      this.#range.signal?.throwIfAborted();
      stream.close();
      this.#streams.delete(index);
      this.#hasStalled ||= error instanceof StalledTransferError;
      const wasOfUse = stream.hasGivenBytes && this.#openedAt.get(index) !== this.#position;
      this.#choice.failed(stream.node, error, wasOfUse);
      throw REPLAN;
    }
  }

  #closeStreams(): void {
    for (const stream of this.#streams.values()) stream.close();
    this.#streams.clear();
  }
}
