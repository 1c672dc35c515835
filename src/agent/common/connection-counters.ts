/** Flume's counter for each change in a sink's connections. */
export const CONNECTION_COUNTERS = {
  opened: "ConnectionCreatedCount",
  closed: "ConnectionClosedCount",
  failed: "ConnectionFailedCount",
};
