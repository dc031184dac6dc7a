import type { MachinesRuleParameters } from "../problems/machines/rollout-rule.js";
import type { RoutingRuleParameters } from "../problems/routing/rollout-rule.js";

// The tensor names are part of the weights format, and must not change when a parameter is renamed.

const MACHINES_TENSOR_NAMES: Readonly<Record<keyof MachinesRuleParameters, string>> = {
  waitWeight: "rule.wait",
  waitExternality: "rule.waitDelaysOthers",
  queuePrice: "rule.queuePrice",
  scarcityPrice: "rule.scarcityPrice",
  familyWaitWeight: "rule.reach",
  bestMachineLoss: "rule.bestLost",
  secondMachineLoss: "rule.secondLost",
  durationLossScale: "rule.lostForLong",
  changeoverLossScale: "rule.lostForGood",
  expectedSetupDiscount: "rule.awkward",
  squaredWaitWeight: "rule.longWait",
  queueLossWeight: "rule.queueLost",
  firstSetupPenalty: "rule.unused",
  changeoverPenalty: "rule.changeover",
  expectedFamilyBonus: "rule.familyGained",
  waitingFamilyBonus: "rule.matesGain",
  priorityWaitWeight: "rule.waitAhead",
  prioritySetupWeight: "rule.setupAhead",
  backlogSetupWeight: "rule.setupInQueue",
  backlogDecay: "rule.backlogFades",
  batchFactor: "rule.batch",
  longQueueBatchFactor: "rule.batchOfPressing",
  batchDecay: "rule.batchFades",
  regretWeight: "rule.regret",
  arrivalSpan: "rule.arrivalSpan",
  closingSpan: "rule.closingSpan",
};

const ROUTING_TENSOR_NAMES: Readonly<Record<keyof RoutingRuleParameters, string>> = {
  shape: "rule.shape",
  asymmetry: "rule.lopsided",
  arrivalValueAtDepot: "rule.arrivalAtDepot",
  arrivalValueEnRoute: "rule.arrivalOnRoad",
  backlogDecay: "rule.backlogFades",
  arrivalSpan: "rule.arrivalSpan",
  legWeight: "rule.leg",
  slackWeight: "rule.slack",
  dueSlackWeight: "rule.dueSlack",
  maxSlack: "rule.mostSlack",
  depotDistanceWeight: "rule.outward",
  demandWeight: "rule.heavy",
  skillWeight: "rule.special",
};

/** Returns each parameter of the rollout rule for `kind`, with the name of the scalar tensor that stores it. */
export function getRuleTensorNames(kind: string): [parameter: string, tensorName: string][] {
  return Object.entries(kind === "machines" ? MACHINES_TENSOR_NAMES : ROUTING_TENSOR_NAMES);
}
