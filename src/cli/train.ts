import { type Command, Option } from "commander";
import { DESIGN_NAMES } from "../nn/planning/architecture.js";
import { NEURAL_PLANNERS } from "../planners/neural/names.js";
import {
  TRAIN_DEFAULTS as DEFAULTS,
  PLANNER_DEFAULTS,
  TEACHERS,
  TRAINING_METHODS,
  TRAINING_MIXES,
} from "../train/options.js";
import {
  createBackendOption,
  createIntegerParser,
  createJsonOption,
  createReportOption,
  createSeedOption,
  parseDecimal,
  parseNameList,
} from "./options.js";
import type { TrainFlags } from "./train-action.js";

export function registerTrainCommand(program: Command): void {
  program
    .command("train")
    .description(
      "train the model of qnet and solo, or a planner's network; repeating the command resumes an interrupted run",
    )
    .argument(
      "<days...>",
      `presets of one kind, scenario files, or a standard mix: ${Object.keys(TRAINING_MIXES).join(", ")}`,
    )
    .requiredOption("--out <file>", "safetensors file for the best model so far")
    .option("--force", "restart training, and at the end replace --out if the new model is no worse")
    .option("--history <file>", "train on these past days, at the site of the given scenario")
    .option("--model <file>", "initial model (default: the bundled model with --history, otherwise random weights)")
    .option("--from-scratch", "with --history: start from random weights")
    .option(
      "--teachers <names>",
      `comma-separated sources of training examples: ${TEACHERS.join(", ")} (default: selected per scenario)`,
      parseNameList,
    )
    .option(
      "--generations <n>",
      `generations of the evolution strategy that fits the rollout rule (default: ${DEFAULTS.generations})`,
      createIntegerParser(0),
    )
    .option(
      "--steps <n>",
      `gradient descent steps (default: ${DEFAULTS.steps}; for a planner ${PLANNER_DEFAULTS.steps})`,
      createIntegerParser(0),
    )
    .addOption(createSeedOption())
    .option("--threads <n>", "number of worker threads (default: all cores, up to 8)", createIntegerParser(1, 256))
    .addOption(createBackendOption())
    .addOption(createReportOption())
    .addOption(createJsonOption())
    .optionsGroup("Network:")
    .option(
      "--width <n>",
      `embedding width of nodes and edges (default: ${DEFAULTS.width}; for a planner, its design's)`,
      createIntegerParser(1, 1024),
    )
    .option("--passes <n>", `rounds of message passing (default: ${DEFAULTS.passes})`, createIntegerParser(0, 16))
    .option("--dueling", "use a separate head for the state value (default)")
    .option("--no-dueling", "use no separate head for the state value")
    .optionsGroup("Learning:")
    .option(
      "--batch <n>",
      `examples per step (default: ${DEFAULTS.batch}; for a planner ${PLANNER_DEFAULTS.batch})`,
      createIntegerParser(1),
    )
    .option(
      "--rate <rate>",
      `peak learning rate (default: ${DEFAULTS.rate}; for a planner, depends on --method)`,
      parseDecimal,
    )
    .option(
      "--replay <n>",
      `capacity of the replay buffer, in examples (default: ${DEFAULTS.replay})`,
      createIntegerParser(1),
    )
    .option(
      "--reuse <times>",
      `mean number of times each example is sampled (default: ${DEFAULTS.reuse})`,
      parseDecimal,
    )
    .option(
      "--priority <exponent>",
      `exponent of prioritised replay, from 0 (uniform) to 1 (default: ${DEFAULTS.priority})`,
      parseDecimal,
    )
    .option(
      "--futures <n>",
      `futures sampled per decision that a teacher evaluates (default: ${DEFAULTS.futures})`,
      createIntegerParser(1),
    )
    .option(
      "--held-out-days <n>",
      `number of held-out scenarios for model selection (default: ${DEFAULTS.heldOutDays}; for a planner ${PLANNER_DEFAULTS.heldOutDays})`,
      createIntegerParser(1),
    )
    .optionsGroup("For the teacher dqn:")
    .option("--discount <share>", `discount factor, from 0 to 1 (default: ${DEFAULTS.discount})`, parseDecimal)
    .option(
      "--target-period <steps>",
      `steps between updates of the target network (default: ${DEFAULTS.targetPeriod})`,
      createIntegerParser(1),
    )
    .option("--no-double", "disable double DQN: the target network also selects the next action")
    .option("--no-shaping", "disable reward shaping: use the raw cost of each step, as in the SOLO paper")
    .optionsGroup("For a planner:")
    .addOption(
      new Option("--planner <name>", "train this planner's network, on routing or flowshop instances").choices(
        NEURAL_PLANNERS,
      ),
    )
    .addOption(
      new Option("--method <name>", "imitate search (the default), or REINFORCE with this baseline").choices(
        TRAINING_METHODS,
      ),
    )
    .addOption(
      new Option(
        "--design <name>",
        "network design (default: local for routing, matnet for a flow shop, repair for nlns)",
      ).choices(DESIGN_NAMES),
    )
    .option("--heads <n>", "number of attention heads; a multiple of 4", createIntegerParser(4))
    .option("--layers <n>", "number of encoder layers", createIntegerParser(1))
    .option("--hidden <n>", "hidden width of each layer's feed-forward network", createIntegerParser(1))
    .option(
      "--rollouts <n>",
      `for pomo: sampled plans per instance (default: ${PLANNER_DEFAULTS.rollouts})`,
      createIntegerParser(2),
    )
    .option("--leader <weight>", "for pomo: additional weight of the best sampled plan (default: 0)", parseDecimal)
    .option(
      "--labels <n>",
      `number of training instances that search labels (default: ${PLANNER_DEFAULTS.labels})`,
      createIntegerParser(1),
    )
    .option(
      "--label-work <n>",
      "work units of search per label (default: proportional to the instance size)",
      createIntegerParser(0),
    )
    .action(async (sources: string[], flags: TrainFlags) => {
      await (await import("./train-action.js")).runTrainCommand(sources, flags);
    });
}
