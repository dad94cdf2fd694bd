import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { onTestFinished, vi } from 'vitest';

const fromClient = createRequire(createRequire(import.meta.url).resolve('@google-cloud/pubsub'));
const { grpc, GrpcClient, protobuf } = fromClient('google-gax');
const api = new GrpcClient().loadProtoJSON(fromClient('../protos/protos.json')).google.pubsub.v1;

export const { status } = grpc;
export const subscription = 'projects/shop/subscriptions/orders';

/** The error of an exactly-once subscription: a `google.rpc.Status` whose one detail is an `ErrorInfo`. */
export function perIdFailure(code, causes) {
  const field = (number) => (number << 3) | 2;
  const info = protobuf.Writer.create().uint32(field(1)).string('EXACTLY_ONCE_ACKID_FAILURE');
  for (const [ackId, cause] of Object.entries(causes)) {
    info.uint32(field(3)).fork().uint32(field(1)).string(ackId).uint32(field(2)).string(cause).ldelim();
  }
  const details = protobuf.Writer.create().uint32(field(3)).fork();
  details.uint32(field(1)).string('type.googleapis.com/google.rpc.ErrorInfo').uint32(field(2)).bytes(info.finish());
  const metadata = new grpc.Metadata();
  metadata.set('grpc-status-details-bin', Buffer.from(details.ldelim().finish()));
  return { code, details: `Some ids failed: ${Object.keys(causes)}`, metadata };
}

export function received(ackId, orderingKey = '') {
  return { ackId, message: { data: Buffer.from(ackId), messageId: ackId, orderingKey } };
}

export const fails = (error) => () => Promise.reject(typeof error === 'number' ? { code: error } : error);

/**
 * A loopback gRPC server for the replies that Google's emulator cannot give: denials, quotas, transient failures of
 * single ids, and the service's own rules for requests. `script` can be changed while it runs.
 */
export async function scriptedPubsub(script = {}) {
  const calls = [];
  const unary = (method) => (call, reply) => {
    calls.push({ method, ...call.request });
    Promise.resolve(script[method]?.(call.request, call) ?? {}).then((answer) => reply(null, answer), reply);
  };
  const methods = (...names) => Object.fromEntries(names.map((name) => [name, unary(name)]));
  const server = new grpc.Server({ 'grpc.max_receive_message_length': -1 });
  server.addService(api.Subscriber.service, {
    ...methods('getSubscription', 'pull', 'acknowledge', 'modifyAckDeadline'),
    streamingPull(stream) {
      stream.on('end', () => stream.end());
      stream.once('data', (first) => {
        calls.push({ method: 'streamingPull', ...first, routing: stream.metadata.get('x-goog-request-params') });
        script.streamingPull(stream);
      });
    },
  });
  server.addService(api.Publisher.service, methods('publish'));
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', grpc.ServerCredentials.createInsecure());
  vi.stubEnv('PUBSUB_EMULATOR_HOST', `127.0.0.1:${port}`);
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.forceShutdown();
  });
  return { script, port, callsOf: (method) => calls.filter((call) => call.method === method) };
}
