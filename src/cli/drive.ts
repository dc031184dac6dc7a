import { randomBytes } from "node:crypto";
import type { Command } from "commander";
import { InputError } from "../core/errors.js";
import { addKafkaOptions, type KafkaFlags, readKafkaSettings } from "./kafka-options.js";
import { addResultOptions, createTokenOption, FILE_HELP, parseDurationMs, type RunFlags } from "./options.js";

type DriveFlags = RunFlags & KafkaFlags & { url: string; site?: string; pace?: number; token?: string };

export function registerDriveCommand(program: Command): void {
  const command = program
    .command("drive")
    .description("simulate a scenario's site as a client of a service that runs with --clock events")
    .argument("<file>", FILE_HELP)
    .option("--url <address>", "URL of the service; ignored with --kafka", "http://127.0.0.1:8080")
    .option("--site <name>", "name of the site to open (default: a random name)")
    .option(
      "--pace <time>",
      "wall-clock duration of one scenario time unit, such as 200ms, for viewing on the dashboard",
      parseDurationMs,
    )
    .addOption(createTokenOption());

  addKafkaOptions(addResultOptions(command)).action(async (file: string, flags: DriveFlags) => {
    const [{ runSeries }, { driveSite }, { createKafkaLink, createSocketLink }, { requireOnlineScenario }] =
      await Promise.all([
        import("./runs.js"),
        import("../live/tools/drive.js"),
        import("../live/tools/links.js"),
        import("../problems/scenario.js"),
      ]);
    const kafka = await readKafkaSettings(flags);
    const { url, token, site: sitePrefix = `drive-${randomBytes(4).toString("hex")}` } = flags;
    if (sitePrefix === "") throw new InputError("--site must not be empty");
    let siteCount = 0;
    await runSeries({
      file,
      flags,
      role: "policy",
      async run(input, _, reportProgress) {
        const scenario = requireOnlineScenario(input.scenario, input.source);
        const site = ++siteCount === 1 ? sitePrefix : `${sitePrefix}-${siteCount}`;
        const link = kafka === undefined ? createSocketLink({ url, site, token }) : await createKafkaLink(kafka, site);
        const workItemCount = scenario.kind === "machines" ? scenario.jobs.length : scenario.orders.length;
        let dispatchedCount = 0;
        return driveSite(
          scenario,
          site,
          link,
          (dispatch) => {
            dispatchedCount += "job" in dispatch ? 1 : dispatch.orders.length;
            reportProgress(Math.min(1, dispatchedCount / workItemCount), () => site);
          },
          flags.pace,
        ).finally(link.close);
      },
    });
  });
}
