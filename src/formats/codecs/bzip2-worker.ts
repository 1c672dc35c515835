/** Compresses with libbzip2, which is slow and cannot yield. It also installs handlers on `process`, which stay in here. */
import loadBzip2 from "libbzip2-wasm";
import { serveJobs } from "../../base/job-thread.ts";

const LARGEST_BLOCKS = 9;
const DEFAULT_WORK_FACTOR = 30;

// The module has a `then` that passes itself on, so `await` would never end.
loadBzip2().then((library) =>
  serveJobs((bytes: Uint8Array): Uint8Array => {
    const { error, output } = library.compressBZ2(bytes, LARGEST_BLOCKS, DEFAULT_WORK_FACTOR);
    if (error !== 0) throw new Error(`libbzip2 gave error ${error}`);
    // A view would be sent with all of the library's memory.
    return output.slice();
  }),
);
