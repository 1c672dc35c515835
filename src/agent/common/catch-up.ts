/**
 * A batch costs a sync or a round trip whatever its size, and Flume's default of 100 events makes those most of a
 * flow's work. So while a backlog waits, components work in larger batches, wherever no peer can tell.
 */
export const CATCH_UP = {
  /** This many waiting events are a backlog. */
  from: 1000,
  /**
   * Beyond these, a larger batch to one file or peer saves little, and only holds more memory. A sink that asks for more
   * events is given more bytes in proportion.
   */
  events: 2000,
  bytes: 512 * 1024,
} as const;
