import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { canStartBroker, findFreePort, startBroker } from "../../scripts/kafka/broker.js";
import { range } from "../../src/core/lists.js";
import { generate } from "../../src/index.js";
import { createKafkaLink } from "../../src/live/tools/links.js";
import { buildMachinesScenario, buildRoutingScenario, createTempDirectory, runCli } from "../support/builders.js";
import {
  buildEvent,
  collectLiveRun,
  collectSimulatedRun,
  pickDecisionFields,
  startService,
  waitUntil,
} from "../support/service.js";
import { defineClientTests } from "./kafka/client.suite.js";
import { defineDataLossTests } from "./kafka/data-loss.suite.js";
import { definePlacementTests } from "./kafka/placement.suite.js";
import { KafkaFixture } from "./kafka/support.js";

const getTempPath = createTempDirectory();

describe.skipIf(!process.env.CI && !canStartBroker())(
  "with a real Kafka broker (requires Java and Maven)",
  { timeout: 120_000 },
  () => {
    const kafka = new KafkaFixture();
    let broker;
    let tlsAddress;

    beforeAll(async () => {
      const runKeytool = (...args) =>
        execFileSync(
          "keytool",
          [...args, "-keystore", getTempPath("broker.p12"), "-storepass", "changeit", "-alias", "broker"],
          { stdio: "ignore" },
        );
      runKeytool("-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1");
      runKeytool("-exportcert", "-rfc", "-file", getTempPath("ca.pem"));
      tlsAddress = `127.0.0.1:${await findFreePort()}`;
      broker = await startBroker(undefined, {
        listeners: `SASL_SSL://${tlsAddress}`,
        "ssl.keystore.location": getTempPath("broker.p12"),
        "ssl.keystore.password": "changeit",
        "log.cleaner.backoff.ms": 200,
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config":
          'org.apache.kafka.common.security.plain.PlainLoginModule required user_sortie="secret";',
      });
      await kafka.connect(broker);
    }, 400_000);
    afterAll(() => kafka.close());

    const getKafkaSettings = (topicPrefix) => ({ brokers: [broker.address], topicPrefix });
    const getServeArgs = (prefix, ...extraArgs) => kafka.getServeArgs(prefix, ...extraArgs);
    const openClient = (prefix) => kafka.openClient(prefix);

    defineClientTests(kafka);
    definePlacementTests(kafka);
    defineDataLossTests(kafka);

    test("live decisions equal the simulator's, and replay reads the journal", async () => {
      await startService(getServeArgs("parity", "--policy", "reopt", "--work", "200"));
      const scenario = generate("routing-varied-25", 4);
      const { decisions } = await collectLiveRun(
        scenario,
        "day",
        await createKafkaLink(getKafkaSettings("parity"), "day"),
      );
      expect(decisions).toEqual((await collectSimulatedRun(scenario, { policy: "reopt", work: 200 })).decisions);
      expect(runCli("replay", ...getServeArgs("parity").slice(0, 4), "--json").json()).toMatchObject([
        { site: "day", dispatches: decisions.length, completed: 25 },
      ]);
    });

    test("with two instances, SIGKILL and rebalances neither lose nor duplicate decisions", async () => {
      const args = getServeArgs("failover", "--policy", "wspt");
      const instances = [await startService(args)];
      const sites = ["a", "b", "c", "d"];
      const scenarios = sites.map((_, index) => ({ ...generate("machines-online-3", 2, index) }));
      const { getSitePayloads } = await openClient("failover");
      const links = await Promise.all(sites.map((site) => createKafkaLink(getKafkaSettings("failover"), site)));
      const getSiteCounts = async () =>
        Promise.all(instances.map(async (instance) => (await instance.get("/sites")).sites.length));
      // The sites keep sending while the second instance joins. Each blocks at its 40th message until the rebalance has
      // completed, so that both takeovers occur before the scenario ends.
      let joinPromise;
      let killPromise;
      for (const link of links) {
        const { send } = link;
        let sentCount = 0;
        link.send = async (...events) => {
          sentCount++;
          if (sentCount === 5)
            joinPromise ??= startService(args)
              .then((instance) => instances.push(instance))
              .then(() =>
                waitUntil(async () =>
                  expect(await getSiteCounts()).toSatisfy(
                    ([firstCount, secondCount]) => firstCount > 0 && firstCount + secondCount === 4 && secondCount > 0,
                  ),
                ),
              );
          if (sentCount === 40) await joinPromise;
          if (sentCount === 50)
            killPromise ??= new Promise((resolve) => setTimeout(resolve, 8)).then(() => instances[0].kill());
          return send(...events);
        };
      }
      await Promise.all(sites.map((site, index) => collectLiveRun(scenarios[index], site, links[index])));
      await killPromise;
      expect((await instances[1].get("/sites")).sites).toHaveLength(4);
      for (const [index, site] of sites.entries()) {
        const { decisions } = await collectSimulatedRun(scenarios[index], { policy: "wspt" });
        await waitUntil(() =>
          expect(getSitePayloads(site, "dispatch").length).toBeGreaterThanOrEqual(decisions.length),
        );
        expect(getSitePayloads(site, "dispatch").map(pickDecisionFields)).toEqual(decisions);
        expect(new Set(getSitePayloads(site, "accepted").map(({ id }) => id)).size).toBe(
          getSitePayloads(site, "accepted").length,
        );
      }
    });

    test("invalid records are rejected, and every codec of the Java client is decoded", async () => {
      await startService(getServeArgs("codecs", "--policy", "wspt"));
      const { messages, send, getSitePayloads } = await openClient("codecs");
      await send("a", "{", null, buildEvent("work.completed", { id: "x" }));
      await send(null, buildEvent("site.opened", { site: buildMachinesScenario() }));
      await send("a", buildEvent("site.opened", { site: buildMachinesScenario() }));
      const value = JSON.stringify(buildEvent("site.opened", { site: buildMachinesScenario() }));
      for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
        const producer = await kafka.createJavaProducer({ "compression.type": codec });
        // The padding makes the record larger than one block of each codec.
        await producer.send("codecs.events", codec, value, { paddingLength: 200_000 });
      }
      await waitUntil(() =>
        expect(
          messages
            .filter(({ type }) => type === "sortie.accepted")
            .map(({ subject }) => subject)
            .sort(),
        ).toEqual(["a", "gzip", "lz4", "snappy", "zstd"]),
      );
      expect(getSitePayloads("a", "rejected")).toMatchObject([
        { reason: expect.stringMatching(/not JSON/), record: { offset: expect.any(Number) } },
        {},
        { reason: expect.stringMatching(/not open/) },
      ]);
      await waitUntil(() =>
        expect(getSitePayloads("", "rejected")).toMatchObject([{ reason: expect.stringMatching(/record's key/) }]),
      );
    });

    test("existing topics are not modified, and a site is restored from a snapshot that spans several records", async () => {
      const { admin } = kafka;
      await admin.createTopics({
        waitForLeaders: false,
        topics: [
          { topic: "old.events", numPartitions: 3 },
          { topic: "old.journal", numPartitions: 1, configEntries: [{ name: "retention.ms", value: "-1" }] },
        ],
      });
      const firstService = await startService(getServeArgs("old", "--policy", "nearest"));
      const { send, getSitePayloads } = await openClient("old");
      const buildOrders = (startIndex) =>
        range(700).map((index) => ({
          id: `${startIndex + index}`.padEnd(1000, "."),
          x: 1,
          y: 0,
          release: 9e6 + startIndex + index,
        }));
      await send(
        "a",
        buildEvent("site.opened", { site: buildRoutingScenario() }),
        buildEvent("work.arrived", { orders: buildOrders(0) }),
      );
      await send("a", buildEvent("work.arrived", { orders: buildOrders(700) }));
      for (const _ of range(3))
        await send(
          "a",
          range(4000).map((time) => buildEvent("clock.advanced", { at: time })),
        );
      await waitUntil(() => expect(getSitePayloads("a", "settled")).toHaveLength(6));
      const expectedStatus = await firstService.get("/sites/a");
      expect(await firstService.kill("SIGTERM")).toBe(0);

      const secondService = await startService(getServeArgs("old", "--policy", "nearest"));
      await send("a", buildEvent("clock.advanced", { at: 0 }));
      await waitUntil(() => expect(getSitePayloads("a", "settled")).toHaveLength(7));
      expect(await secondService.get("/sites/a")).toEqual(expectedStatus);
      expect(getSitePayloads("a", "accepted").filter(({ duplicate }) => duplicate)).toEqual([]);
      expect(await admin.fetchTopicOffsets("old.events")).toHaveLength(3);
    });

    test("serve connects over TLS with SASL, and reports an authentication failure", async () => {
      const args = [
        "--kafka",
        tlsAddress,
        "--kafka-ca",
        getTempPath("ca.pem"),
        "--kafka-sasl",
        "plain",
        ...getServeArgs("secure", "--policy", "wspt").slice(2),
      ];
      const buildCredentials = (password) => ({
        env: { SORTIE_KAFKA_USERNAME: "sortie", SORTIE_KAFKA_PASSWORD: password },
      });
      await expect(startService(args, buildCredentials("wrong"))).rejects.toThrow(
        /exit 2: .*Kafka at .*Authentication failed/s,
      );
      await startService(args, buildCredentials("secret"));
      const { send, getSitePayloads } = await openClient("secure");
      await send("a", buildEvent("site.opened", { site: buildMachinesScenario() }));
      await waitUntil(() => expect(getSitePayloads("a", "accepted")).toHaveLength(1));
    });
  },
);
