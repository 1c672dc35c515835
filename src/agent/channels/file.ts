import { defineChannel } from "../contracts/channel.ts";
import { whereStateIs } from "../contracts/reporter.ts";
import { warnIfRelative } from "../keys/advice.ts";
import { integer, noEffect, notBuilt, text } from "../keys/keys.ts";
import { FileChannel } from "./file/file-channel.ts";
import { claimFolder, dataDirsOf, listedDirs, oldestSegmentTime } from "./file/folder.ts";
import { checkCapacities, sizeKeys } from "./rules.ts";

const MIB = 2 ** 20;
const alwaysSynced = noEffect("every commit is synced, and commits share their syncs");
const ownCheckpoints = noEffect("checkpoints follow the amount written, and are replaced atomically");

export default defineChannel({
  summary: "Holds events on disk. An event that it has accepted survives a crash or a power cut.",
  keys: {
    ...sizeKeys({ capacity: 1_000_000, transactionCapacity: 10_000 }),
    dataDirs: text(
      "Folders, separated by commas. It uses the one that holds its files, or else the first.",
    ).default("~/.flume/file-channel/data"),
    checkpointDir: text(
      "Not used for storage. The agent refuses to start if Flume's files are here.",
    ).default("~/.flume/file-channel/checkpoint"),
    maxFileSize: integer("The size in bytes at which it begins a new file; 32 MiB at most.", {
      min: 1,
    }).default(32 * MIB),
    minimumRequiredSpace: integer("It takes no events while the disk has fewer bytes free.").default(
      500 * MIB,
    ),
    fsyncPerTransaction: alwaysSynced,
    fsyncInterval: alwaysSynced,
    checkpointInterval: ownCheckpoints,
    checkpointOnClose: ownCheckpoints,
    useDualCheckpoints: ownCheckpoints,
    backupCheckpointDir: ownCheckpoints,
    compressBackupCheckpoint: ownCheckpoints,
    "use-fast-replay": noEffect("a start replays only what follows the last checkpoint"),
    "use-log-replay-v1": noEffect("it does not read Flume's files"),
    "encryption.*": notBuilt("encrypted channels"),
  },
  batchSizeKey: "transactionCapacity",
  check(settings, section): void {
    checkCapacities(settings, section);
    warnIfRelative(
      section,
      "dataDirs",
      listedDirs(settings),
      "leaves its events behind, and may send lines again",
    );
  },
  claims: (settings) => dataDirsOf(settings).map((what) => ({ key: "dataDirs", what })),
  async open(settings, { name, report }): Promise<FileChannel> {
    const { folder, lock, isNew } = await claimFolder(settings);
    report.info(whereStateIs("its events", folder, isNew));
    try {
      const undatedTime = await oldestSegmentTime(folder);
      return await FileChannel.open({
        ...settings,
        name,
        folder,
        report,
        undatedTime,
        onClose: () => lock.release(),
      });
    } catch (error) {
      await lock.release();
      throw error;
    }
  },
});
