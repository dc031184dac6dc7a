import { writeFile } from "node:fs/promises";
import { JSON_SCHEMAS } from "./json-schemas.js";

for (const [name, schema] of Object.entries(JSON_SCHEMAS)) {
  await writeFile(new URL(`../schemas/${name}`, import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
}
