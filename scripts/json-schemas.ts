import { z } from "zod";
import { mapSchema } from "../src/formats/import/settings.js";
import { resultSchema, scenarioSchema } from "../src/problems/scenario.js";
import { ASYNC_API } from "./asyncapi.js";

/** The published schemas by file name. JSON Schema cannot express cross-field constraints such as unique ids. */
export const JSON_SCHEMAS = {
  "scenario.json": { title: "Sortie scenario, format 1", ...z.toJSONSchema(scenarioSchema, { io: "input" }) },
  "result.json": { title: "Sortie result, format 1", ...z.toJSONSchema(resultSchema, { io: "input" }) },
  "map.json": { title: "Sortie map file, for import", ...z.toJSONSchema(mapSchema, { io: "input" }) },
  "asyncapi.json": ASYNC_API,
};
