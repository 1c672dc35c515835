import { loadConfiguration } from "../../../hdfs/conf/load.ts";
import type { CheckContext } from "../../contracts/component.ts";
import type { DestinationPreview } from "../../contracts/preview.ts";
import { fileFor } from "../files/preview.ts";
import { formatsOf, isSerialized, wholeFormatOf } from "./formats.ts";
import type { HdfsSettings } from "./keys.ts";
import { layoutOf, routingOf } from "./layout.ts";
import { splitLocation } from "./location.ts";

export async function previewHdfs(
  settings: HdfsSettings,
  { hadoopConf: conf }: CheckContext,
): Promise<DestinationPreview> {
  const location = settings["hdfs.path"];
  const { scheme = "file", authority = "" } = location.scheme
    ? location
    : splitLocation((await loadConfiguration({ conf })).get("fs.defaultFS")?.trim() ?? "file:///");
  // Who the user is may be known only after a login.
  const routing = await routingOf(scheme === "file" ? process.cwd() : "/user/USER", settings);
  return async (event, report) => {
    const layout = { ...layoutOf(routing, settings, { report }), fileSystem: `${scheme}://${authority}` };
    const whole = await wholeFormatOf(settings, report);
    const formats = await formatsOf(settings, { connectOptions: { conf } }, report, whole);
    return fileFor(event, layout, formats, isSerialized(settings) ? settings : undefined);
  };
}
