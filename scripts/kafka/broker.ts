import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const execFileAsync = promisify(execFile);
const POM_PATH = fileURLToPath(new URL("pom.xml", import.meta.url));
const CLASS_PATH_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath";
const JVM_OPTIONS = ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

type BrokerConfig = Record<string, string | number>;

export interface Broker {
  /** Comma-separated HOST:PORT of each node. */
  readonly address: string;
  /** Class path of Kafka's jars, including its Java clients. */
  readonly classPath: string;
  /** Sends SIGKILL to one node. Node 0 is the only controller. */
  killNode(nodeIndex: number): void;
  stop(): Promise<void>;
}

export function canStartBroker(): boolean {
  return ["java", "mvn"].every((program) => spawnSync(program, ["-version"]).status === 0);
}

export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/**
 * Downloads Apache Kafka with Maven, and starts one node on 127.0.0.1. `stop` deletes its data.
 * @param extraConfig broker settings. Its `listeners` are added to the PLAINTEXT listener.
 */
export async function startBroker(port?: number, extraConfig: BrokerConfig = {}): Promise<Broker> {
  return startCluster([port ?? (await findFreePort())], extraConfig);
}

/** Like `startBroker`, with one node for each of `ports`. */
export async function startCluster(ports: number[], { listeners, ...extraConfig }: BrokerConfig = {}): Promise<Broker> {
  const directory = await mkdtemp(join(tmpdir(), "sortie-kafka-"));
  const classPathFile = join(directory, "class-path");
  await execFileAsync("mvn", ["-q", "-B", "-f", POM_PATH, CLASS_PATH_GOAL, `-Dmdep.outputFile=${classPathFile}`]);
  const classPath = await readFile(classPathFile, "utf8");
  const javaArgs = [...JVM_OPTIONS, "-cp", classPath];
  const clusterId = `A${randomBytes(16).toString("base64url").slice(1)}`;
  const controllerAddress = `127.0.0.1:${await findFreePort()}`;
  const addresses = ports.map((port) => `127.0.0.1:${port}`);

  const children: ChildProcess[] = [];
  const exitPromises: Promise<unknown>[] = [];
  const killAllNodes = () => {
    for (const child of children) child.kill("SIGKILL");
  };
  process.on("exit", killAllNodes);

  const startNode = async (address: string, nodeIndex: number) => {
    const nodeDirectory = join(directory, String(nodeIndex));
    const [configFile, logFile] = [join(nodeDirectory, "server.properties"), join(nodeDirectory, "log")];
    const clientListeners = [`PLAINTEXT://${address}`, listeners].filter(Boolean).join();
    const config = {
      "process.roles": nodeIndex === 0 ? "broker,controller" : "broker",
      "node.id": nodeIndex,
      "controller.quorum.voters": `0@${controllerAddress}`,
      "controller.listener.names": "CONTROLLER",
      listeners: nodeIndex === 0 ? `${clientListeners},CONTROLLER://${controllerAddress}` : clientListeners,
      "advertised.listeners": clientListeners,
      "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
      "log.dirs": join(nodeDirectory, "data").replaceAll("\\", "/"),
      "log.cleaner.dedupe.buffer.size": 4 * 2 ** 20,
      "offsets.topic.replication.factor": ports.length,
      "offsets.topic.num.partitions": 2,
      "transaction.state.log.replication.factor": ports.length,
      "transaction.state.log.min.isr": 1,
      "transaction.state.log.num.partitions": 2,
      "group.initial.rebalance.delay.ms": 0,
      ...extraConfig,
    };
    await mkdir(nodeDirectory);
    await writeFile(
      configFile,
      Object.entries(config).map(([key, value]) => `${key}=${value}\n`),
    );
    await execFileAsync("java", [...javaArgs, "kafka.tools.StorageTool", "format", "-t", clusterId, "-c", configFile]);
    const child = spawn(
      "java",
      [...javaArgs, `-Dorg.slf4j.simpleLogger.logFile=${logFile}`, "kafka.Kafka", configFile],
      {
        stdio: "ignore",
      },
    );
    children[nodeIndex] = child;
    exitPromises.push(once(child, "exit"));
    for (let log = ""; !log.includes("Kafka Server started"); log = await readFile(logFile, "utf8").catch(() => "")) {
      if (child.exitCode !== null) throw new Error(`Kafka did not start:\n${log.slice(-4000)}`);
      await setTimeout(100);
    }
  };
  await Promise.all(addresses.map(startNode));
  return {
    address: addresses.join(),
    classPath,
    killNode: (nodeIndex) => void children[nodeIndex].kill("SIGKILL"),
    async stop() {
      killAllNodes();
      await Promise.all(exitPromises);
      await rm(directory, { recursive: true, force: true });
    },
  };
}
