import type { Command } from "commander";
import { type Fault, InputError, quoteValue } from "../core/errors.js";
import { addKafkaOptions, type KafkaFlags, readKafkaSettings } from "./kafka-options.js";
import { createJsonOption } from "./options.js";

type ReplayFlags = KafkaFlags & { state?: string; site?: string; explain?: string; export?: boolean; json?: boolean };

export function registerReplayCommand(program: Command): void {
  const command = program
    .command("replay")
    .description("rebuild sites from a journal, explain one job or order, or export the sites as scenarios")
    .option("--state <dir>", "journal directory; required without --kafka")
    .option("--site <name>", "process only this site")
    .option("--explain <id>", "print the history of this job or order")
    .option("--export", "write each site as a scenario, one JSON line each")
    .addOption(createJsonOption());

  addKafkaOptions(command).action(async (flags: ReplayFlags) => {
    const [
      { openKafkaJournals, openLocalJournals },
      { explainWorkItem, replayEntries, summarizeReplay },
      { exportScenario },
      { formatTable, isOutputClosed, printLine },
      { formatSuggestion },
    ] = await Promise.all([
      import("../live/tools/journals.js"),
      import("../live/tools/replay.js"),
      import("../live/tools/export.js"),
      import("./output.js"),
      import("../core/suggestion.js"),
    ]);
    const { state: stateDirectory, site } = flags;
    const kafka = await readKafkaSettings(flags);
    if ((stateDirectory === undefined) === (kafka === undefined))
      throw new InputError("give either --state DIR or --kafka HOST:PORT");
    if (flags.export && flags.explain !== undefined) throw new InputError("give either --export or --explain");
    const journals = await (kafka === undefined
      ? openLocalJournals(stateDirectory as string)
      : openKafkaJournals(kafka, site));
    const siteNames = site === undefined ? journals.names : [site];
    const readSteps = (name: string) => replayEntries(journals.getEntries(name));
    const printRows = async (rows: readonly Record<string, string | number>[]) => {
      if (flags.json) for (const row of rows) await printLine(JSON.stringify(row));
      else if (rows.length > 0) await printLine(formatTable(Object.keys(rows[0]), rows.map(Object.values)));
    };
    const issues: Fault[] = [];
    /**
     * Maps each site with `readSite`. A site whose journal is corrupt is skipped and its errors are added to `issues`,
     * so that the other sites are still printed.
     */
    function* mapSites<Result>(readSite: (name: string) => Result): Generator<Result> {
      for (const name of siteNames) {
        try {
          yield readSite(name);
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          issues.push(...error.faults.map(({ message }) => ({ path: `site ${quoteValue(name)}`, message })));
        }
      }
    }

    try {
      if (siteNames.length === 0) throw new InputError("the journal holds no sites");
      if (site !== undefined && !journals.names.includes(site))
        throw new InputError(`the journal has no site ${quoteValue(site)}${formatSuggestion(site, journals.names)}`);
      if (flags.export) {
        for (const scenario of mapSites((name) => exportScenario(name, readSteps(name)))) {
          await printLine(JSON.stringify(scenario));
          if (isOutputClosed()) break;
        }
      } else if (flags.explain === undefined)
        await printRows([...mapSites((name) => ({ site: name, ...summarizeReplay(readSteps(name)) }))]);
      else if (siteNames.length === 1) await printRows(explainWorkItem(readSteps(siteNames[0]), flags.explain));
      else throw new InputError(`the journal holds ${siteNames.length} sites; name one with --site`);
      if (issues.length > 0) throw new InputError(issues);
    } finally {
      await journals.close();
    }
  });
}
