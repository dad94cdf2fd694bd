import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { formatStorage } from '../servers/catalogue/kafka.ts';
import { loopback } from '../servers/definition.ts';
import { freePort, portsOf } from '../servers/free-port.ts';
import { type Instance, nativeServer } from '../servers/index.ts';

/** A cluster for the current test, in which node n has the id n. Each is a broker and a controller, so one may be away. */
export async function threeNodes(): Promise<Instance[]> {
  const controllers = [await freePort(), await freePort(), await freePort()];
  const voters = controllers.map((port, id) => `${id}@${loopback}:${port}`);
  // None is ready before a second one runs.
  const nodes = controllers.map((controller, id) =>
    nativeServer('kafka', async (directory) => {
      const [port] = await portsOf(dirname(directory));
      const settings = `
        process.roles=broker,controller
        node.id=${id}
        controller.quorum.voters=${voters}
        controller.listener.names=CONTROLLER
        listeners=PLAINTEXT://${loopback}:${port},CONTROLLER://${loopback}:${controller}
        advertised.listeners=PLAINTEXT://${loopback}:${port}
        log.dirs=${join(directory, 'log')}
        auto.create.topics.enable=false
        min.insync.replicas=2
        offsets.topic.replication.factor=3
        offsets.topic.num.partitions=1
        log.cleaner.dedupe.buffer.size=4194304

        # Leaders move only when a node dies, and soon after.
        auto.leader.rebalance.enable=false
        broker.session.timeout.ms=4000
        broker.heartbeat.interval.ms=500
        group.initial.rebalance.delay.ms=0
      `;
      await writeFile(join(directory, 'server.properties'), settings);
      await formatStorage(directory);
    }),
  );
  return Promise.all(nodes);
}
