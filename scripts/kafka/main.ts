import { once } from "node:events";
import { canStartBroker, startBroker } from "./broker.js";

// Usage: npm run kafka [-- PORT]

if (!canStartBroker()) {
  console.error("Kafka needs Java 25 or later and Maven on the PATH.");
  process.exit(2);
}
const broker = await startBroker(Number(process.argv[2] ?? 9092));
console.log(broker.address);
await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
await broker.stop();
