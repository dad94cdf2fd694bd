import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, loopback, type ServerDefinition, type Site } from '../definition.ts';
import { program, run } from '../native/install.ts';
import { installJars } from '../native/maven.ts';

export const version = '4.2.1';
const artifacts = [`org.apache.kafka:kafka_2.13:${version}`, 'org.apache.logging.log4j:log4j-slf4j-impl:2.25.4'];
const needsJava = "Kafka needs Java 17 or later, such as Debian's default-jre-headless package.";
const quickStart = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

function install(): Promise<string> {
  return installJars(`kafka-${version}`, artifacts);
}

/** One node with two listeners: a plain one whose clients may do anything, and one with TLS, SASL and ACLs. */
function settings({ directory, ports: [plain, secure, controller] }: Site): string {
  const listeners = `PLAINTEXT://${loopback}:${plain},SECURE://${loopback}:${secure}`;
  return `
    process.roles=broker,controller
    node.id=1
    controller.quorum.voters=1@${loopback}:${controller}
    controller.listener.names=CONTROLLER
    listeners=${listeners},CONTROLLER://${loopback}:${controller}
    advertised.listeners=${listeners}
    listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
    log.dirs=${join(directory, 'log')}

    ssl.keystore.type=PKCS12
    ssl.keystore.location=${join(directory, 'keystore.p12')}
    ssl.keystore.password=test-only
    listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
    listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_test="test";
    listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
    listener.name.secure.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
    authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
    super.users=User:ANONYMOUS

    offsets.topic.replication.factor=1
    offsets.topic.num.partitions=1
    transaction.state.log.replication.factor=1
    transaction.state.log.min.isr=1
    transaction.state.log.num.partitions=1

    # Short waits: for a group to form, a session to end, a restart after a crash, and compaction.
    group.initial.rebalance.delay.ms=0
    group.min.session.timeout.ms=1000
    group.consumer.min.heartbeat.interval.ms=500
    group.consumer.heartbeat.interval.ms=500
    broker.session.timeout.ms=4000
    broker.heartbeat.interval.ms=500
    log.cleaner.backoff.ms=250
    log.cleaner.dedupe.buffer.size=4194304
  `;
}

async function java(...args: string[]): Promise<Command> {
  return {
    file: program('java', needsJava),
    args: [...quickStart, '-cp', join(await install(), 'libs', '*'), ...args],
  };
}

/** Prepares a node's first start, from the `server.properties` in its directory. */
export async function formatStorage(directory: string, ...more: string[]): Promise<void> {
  const format = ['format', '-t', 'AAAAAAAAAAAAAAAAAAAAAQ', '-c', 'server.properties', ...more];
  await run(await java('kafka.tools.StorageTool', ...format), directory);
}

export default {
  ports: 3,
  install,
  async command(site: Site): Promise<Command> {
    const { directory } = site;
    const config = join(directory, 'server.properties');
    if (!existsSync(config)) {
      await writeFile(config, settings(site));
      const certificate = ['-genkeypair', '-keyalg', 'EC', '-dname', 'CN=kafka', '-ext', `san=ip:${loopback}`];
      const keystore = ['-keystore', 'keystore.p12', '-storepass', 'test-only'];
      await run({ file: program('keytool', needsJava), args: [...certificate, ...keystore] }, directory);
      await formatStorage(directory, '--add-scram', 'SCRAM-SHA-512=[name=test,password=test]');
    }
    return java('-Dlog4j2.level=INFO', 'kafka.Kafka', config);
  },
  ready: /Kafka Server started/,
  url: (port: number): string => `${loopback}:${port}`,
} satisfies ServerDefinition;
